"""The `cmaes` library on the unit cube, made safe for points that it did not propose itself."""

import math
from collections.abc import Sequence

import numpy as np
from cmaes import CMA


class CMAOptimizer:
    def __init__(self, mean: Sequence[float], widths: Sequence[float]) -> None:
        self._widths = np.array(widths)
        self._cma = self._start(mean)
        self.population: int = self._cma.population_size

    def _start(self, mean: Sequence[float]) -> CMA:
        return CMA(
            mean=np.clip(mean, 0.0, 1.0),
            sigma=1.0,
            cov=np.diag(self._widths**2),
            bounds=np.array([[0.0, 1.0]] * len(mean)),
            seed=0,
        )

    def ask(self, seed: int) -> list[float]:
        self._cma.reseed_rng(seed)
        return [float(unit) for unit in self._cma.ask()]

    def tell(self, generation: Sequence[Sequence[float]]) -> None:
        """Learn from a population's points, best first. Once it has converged, widen it again."""
        cma = self._cma
        # An enqueued, retried or long-running point may lie any number of deviations from the
        # mean, and would blow up the step size. It counts as a long step in its direction.
        axes, scales = cma._eigen_decomposition()
        steps = np.array(generation) - cma.mean
        lengths = np.linalg.norm(steps @ axes / scales, axis=1) / cma._sigma
        longest = math.sqrt(cma.dim) + 2
        points = cma.mean + steps * (longest / np.maximum(lengths, longest))[:, None]
        cma.tell([(point, float(rank)) for rank, point in enumerate(points)])
        if cma.should_stop():
            self._cma = self._start(generation[0])
