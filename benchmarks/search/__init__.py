"""Sweeplet's search against its peers. Run it with `python -m benchmarks.search`."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the operator does.
os.environ.setdefault("OMP_NUM_THREADS", "1")  # The same for torch, which a peer uses.
