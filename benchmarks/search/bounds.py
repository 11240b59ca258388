"""How often the warning about a bound is given, on functions whose optimum is known."""

import argparse
import math
from collections import Counter
from collections.abc import Sequence
from itertools import product
from random import Random
from typing import cast

from sweeplet.search import Float, Observation, Point, Slot, Space, TrialState, make_sampler
from sweeplet.search.bounds import list_near_bounds, select_binding

KINDS = ("beyond", "inside", "idle")
"""Where a parameter's optimum is. An idle one has no effect."""
NAMES = ("beyond", "inside-1", "inside-2", "idle-1", "idle-2")
SPACE = Space([Float(name=name, low=10, high=11) for name in NAMES])


def search(sampler: str, trials: int, noise: float, seed: int) -> list[tuple[Point, float]]:
    """Search a random bowl, cone or well. The noise is a share of the spread of its values."""
    rng = Random(seed)
    centres = [rng.choice((-1, 1)) * rng.uniform(0.6, 1), *(rng.uniform(-0.4, 0.4) for _ in "ab")]
    weights = [math.exp(rng.uniform(-1, 1)) for _ in centres]
    shape = rng.choice([float, math.sqrt, lambda square: -math.exp(-square)])

    def compute_loss(point: Point) -> float:
        terms = zip(NAMES, centres, weights, strict=False)
        return shape(sum(w * (cast(float, point[name]) - 10.5 - c) ** 2 for name, c, w in terms))

    values = sorted(compute_loss(SPACE.draw(rng)) for _ in range(100))
    history: list[Observation] = []
    for n in range(trials):
        slot = Slot(number=n + 1, index=n)
        [point] = make_sampler(sampler, space=SPACE, seed=seed).suggest(history, [slot])
        loss = compute_loss(point) + rng.gauss(0, noise * (values[84] - values[15]) / 2)
        done = TrialState.DONE
        history.append(Observation(number=n + 1, point=point, state=done, losses=(loss,)))
    return sorted(((each.point, each.losses[0]) for each in history), key=lambda each: each[1])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search.bounds", description=__doc__)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=50, help="how many functions")
    parser.add_argument("--first-seed", type=int, default=0, help="tune on others than you report")
    args = parser.parse_args(argv)
    print("Each cell: parameters warned of / with their best value near a bound / in all.\n")
    print(f"| Sampler | Noise | {' | '.join(KINDS)} |\n|---|---|---|---|---|")
    for sampler, noise in product(("GP", "Random"), (0, 0.2)):
        warned, at_bound, total = Counter[str](), Counter[str](), Counter[str]()
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            results = search(sampler, args.trials, noise, seed)
            near = list(list_near_bounds(SPACE, results[0][0]))
            binding = select_binding(SPACE, near, results[0][0], results) if near else []
            total.update(name.partition("-")[0] for name in NAMES)
            at_bound.update(each.name.partition("-")[0] for each in near)
            warned.update(each.name.partition("-")[0] for each in binding)
        cells = " | ".join(f"{warned[k]} / {at_bound[k]} / {total[k]}" for k in KINDS)
        print(f"| {sampler} | {noise} | {cells} |")


if __name__ == "__main__":
    main()
