"""Print each measurement as a row of a Markdown table, and exit non-zero if a target is missed."""

import argparse
import sys

from benchmarks.cost.archives import opening
from benchmarks.cost.index import index_views
from benchmarks.cost.passes import quiet_pass
from benchmarks.cost.schedulers import scheduler_calls

PARTS = {
    "passes": quiet_pass,
    "schedulers": scheduler_calls,
    "index": index_views,
    "archives": opening,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.cost", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
chosen = parser.parse_args().parts or list(PARTS)
if unknown := set(chosen) - PARTS.keys():
    parser.error(f"there is no part named {min(unknown)}")
print("| Work | Measured | Baseline | Target | Met |\n|---|---|---|---|---|", flush=True)
all_met = True
for part in chosen:
    for *cells, met in PARTS[part]():
        print(f"| {' | '.join(cells)} | {'yes' if met else '**no**'} |", flush=True)
        all_met &= met
sys.exit(0 if all_met else 1)
