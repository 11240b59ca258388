"""python -m benchmarks.versions: the version check's decisions on simulated searches.

A search has accuracies that fall away from 0.762 by `spread` times an exponential draw. With no
spread all points are equal, so the best is pure luck, which is the hardest case.
"""

import sys
from itertools import product
from random import Random

from sweeplet.search.shift import STAGES, Shift, detect_shift

BEST, SEARCHES, MOST_FALSE = 0.762, 1000, 0.02


def check(
    rng: Random, size: int, spread: float, noise: float, shift: float, step: float
) -> tuple[bool, int]:
    """Return whether the results are outdated, and how many runs that took to decide."""

    def train(accuracy: float) -> float:
        seen = rng.gauss(accuracy, noise)
        return -round(seen / step) * step if step else -seen

    points = [BEST, *(BEST - spread * rng.expovariate(1) for _ in range(size - 1))]
    results = list(map(train, points))
    old, point = min(zip(results, points, strict=True), key=lambda each: each[0])
    new: list[float] = []
    for stage in STAGES:
        new += [train(point + shift) for _ in range(stage - len(new))]
        if (found := detect_shift(old, new, results)) is not Shift.UNSURE:
            break
    return found is Shift.FOUND, len(new)


def measure(
    size: int, spread: float, noise: float, shift: float, step: float = 0
) -> tuple[float, float]:
    rng = Random(1)
    checks = [check(rng, size, spread, noise, shift, step) for _ in range(SEARCHES)]
    outdated, runs = (sum(column) / SEARCHES for column in zip(*checks, strict=True))
    return outdated, runs


def main() -> int:
    titles = ["Trials", "Noise", "Unchanged", "All equal", "Rounded", "-0.07", "+0.07", "-0.02"]
    lines, worst = [titles, ["---"] * len(titles)], 0.0
    for size, noise in product((8, 50, 200), (0, 0.002, 0.005, 0.01, 0.02)):
        same = [measure(size, spread, noise, 0) for spread in (0.05, 0)]
        same.append(measure(size, 0.05, noise, 0, step=0.005))
        shifted = [measure(size, 0.05, noise, shift) for shift in (-0.07, 0.07, -0.02)]
        cells = (f"{outdated:.1%} ({runs:.1f})" for outdated, runs in same + shifted)
        lines.append([str(size), str(noise), *cells])
        worst = max(worst, *(outdated for outdated, _ in same))
    sys.stdout.writelines(f"| {' | '.join(line)} |\n" for line in lines)
    return int(worst >= MOST_FALSE)


if __name__ == "__main__":
    sys.exit(main())
