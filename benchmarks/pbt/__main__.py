"""python -m benchmarks.pbt: both searches start from the same points, and train as many epochs."""

import sys
from statistics import fmean, median, stdev

import numpy as np

from benchmarks.pbt.model import SPACE, Checkpoint, measure_loss, train
from sweeplet.search import (
    Observation,
    Point,
    RemainingBudget,
    Slot,
    TrialState,
    derive_seed,
    make_sampler,
    make_scheduler,
)

POPULATION, INTERVAL, EPOCHS, SEEDS = 8, 5, 30, 30


def draw_points(seed: int) -> list[Point]:
    slots = [Slot(number=index + 1, index=index) for index in range(POPULATION)]
    return list(make_sampler("Random", space=SPACE, seed=seed).suggest((), slots))


def search_randomly(seed: int) -> list[Checkpoint]:
    return [
        train(None, point, epochs=EPOCHS, seed=derive_seed(seed, number))
        for number, point in enumerate(draw_points(seed), start=1)
    ]


def search_by_pbt(seed: int) -> list[Checkpoint]:
    pbt = make_scheduler("PBT", low=1, high=EPOCHS, population=POPULATION, interval=INTERVAL)
    budget = RemainingBudget(trials=10**6, fidelity=None, resumes=True)
    history: list[Observation] = []
    models: dict[int | None, Checkpoint] = {}
    for start in range(0, EPOCHS, INTERVAL):
        members: list[tuple[int | None, Point]] = [(None, point) for point in draw_points(seed)]
        if children := pbt.propose_children(
            history, SPACE, last_number=len(history), budget=budget, seed=seed
        ):
            members = [(child.parent.number, child.point) for child in children]
        for number, (parent, point) in enumerate(members, start=len(history) + 1):
            epochs, own_seed = INTERVAL, derive_seed(seed, number)
            models[number] = train(models.get(parent), point, epochs=epochs, seed=own_seed)
            history.append(
                Observation(
                    number=number,
                    point=point,
                    state=TrialState.DONE,
                    rungs={start + INTERVAL: measure_loss(models[number], "validation")},
                    fidelity=start + INTERVAL,
                    parent=parent,
                    inherited=start,
                )
            )
    assert len(history) * INTERVAL == POPULATION * EPOCHS
    return [models[each.number] for each in history if each.fidelity == EPOCHS]


def score_winner(models: list[Checkpoint]) -> float:
    """On images that neither search has seen."""
    return measure_loss(min(models, key=lambda each: measure_loss(each, "validation")), "test")


def main() -> int:
    np.seterr(all="ignore")
    random = [score_winner(search_randomly(seed)) for seed in range(SEEDS)]
    pbt = [score_winner(search_by_pbt(seed)) for seed in range(SEEDS)]
    gains = [theirs - ours for theirs, ours in zip(random, pbt, strict=True)]
    error = stdev(gains) / SEEDS**0.5
    print("| Search | Mean test loss | Median |\n|---|---|---|")
    for name, losses in (("Random", random), ("PBT", pbt)):
        print(f"| {name} | {fmean(losses):.3f} | {median(losses):.3f} |")
    wins = sum(gain > 0 for gain in gains)
    print(f"\nPBT wins {wins} of {SEEDS} seeds, and gains {fmean(gains):.3f} ± {error:.3f}.")
    return 0 if fmean(gains) > 2 * error else 1


if __name__ == "__main__":
    sys.exit(main())
