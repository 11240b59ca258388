"""Regret of `repeats` with and without ASHA, at equal trainings, on the tables with several seeds.

Exits non-zero if ASHA's regret is above 0.7 of the other's.
"""

import argparse
import sys
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import product, starmap
from pathlib import Path
from random import Random
from statistics import fmean, stdev

import numpy as np

from benchmarks.search.tasks import Task, load_tasks
from sweeplet.search import Observation, Point, Slot, TrialState, make_sampler
from sweeplet.search.repeats import NextTrial
from sweeplet.search.schedulers.repeat_halving import Entrant, RepeatHalving

TARGET, WORKERS, ETA = 0.7, 4, 3


def count_seeds(task: Task) -> int:
    with np.load(task.folder / task.entry["file"]) as arrays:
        return int(arrays["loss"].shape[-1])


def search(
    task: Task, repeats: int, *, sampler: str, trials: int, seed: int, halves: bool
) -> Point:
    """Return the point that would be `status.best`. Every training takes equally long."""
    points: dict[int, dict[int, Observation]] = {}
    running: deque[tuple[int, int]] = deque()
    columns, space = Random(seed).sample(range(repeats), repeats), task.space()
    while True:
        race = RepeatHalving(starmap(Entrant, points.items()), repeats=repeats, eta=ETA)
        if len(running) == WORKERS or not trials:
            chosen = []
        elif halves:
            chosen = race.choose(slots=1, trials=trials, new_points=trials)
        else:
            begun = len(points[len(points)]) % repeats if points else 0
            chosen = [NextTrial(len(points), begun) if begun else NextTrial()]
        for number, repeat in chosen:
            if number is None:
                number, history = len(points) + 1, _observe(race, needs=1 if halves else repeats)
                slot = Slot(number=number, index=number - 1)
                [point] = make_sampler(sampler, space=space, seed=seed).suggest(history, [slot])
            else:
                point = points[number][0].point
            trial = Observation(number=number, point=point, state=TrialState.RUNNING)
            points.setdefault(number, {})[repeat] = trial
            running.append((number, repeat))
            trials -= 1
        if not running:
            best = min(points, key=lambda n: (-len(points[n]), race.estimates[n].losses))
            return points[best][0].point
        if not chosen:
            number, repeat = running.popleft()
            trial = points[number][repeat]
            losses = task.list_losses(trial.point, 1)
            loss = losses[columns[repeat] % len(losses)]
            points[number][repeat] = replace(trial, state=TrialState.DONE, losses=(loss,))


def _observe(race: RepeatHalving, *, needs: int) -> list[Observation]:
    """Return what the sampler sees. A point is still running until it has so many results."""
    return [
        replace(seeds[0], state=TrialState.DONE, losses=race.estimates[number].losses)
        if sum(each.state is TrialState.DONE for each in seeds.values()) >= needs
        else replace(seeds[0], state=TrialState.RUNNING, losses=())
        for number, seeds in ((each.number, each.seeds) for each in race.entrants)
    ]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.search.repeats", description=__doc__
    )
    add = parser.add_argument
    add("folder", type=Path, help="holds tasks.json and the files that it names")
    add("--sampler", default="GP")
    add("--trials", type=int, nargs="+", default=[60], help="multiples of each table's seeds")
    add("--seeds", type=int, default=10, help="how many searches on each table")
    add("--first-seed", type=int, default=0, help="tune on others than you report")
    args = parser.parse_args(argv)
    tables = [task for task in load_tasks(args.folder) if task.entry["file"].endswith(".npz")]
    seeds, ratios = range(args.first_seed, args.first_seed + args.seeds), []
    print("| Table | Trainings | `repeats` | With ASHA | Ratio |\n|---|---|---|---|---|")
    for trials in args.trials:
        pairs: dict[str, list[list[float]]] = {}
        for (task, repeats), seed in product([(t, count_seeds(t)) for t in tables], seeds):
            found = (
                search(task, repeats, sampler=args.sampler, trials=trials, seed=seed, halves=halves)
                for halves in (False, True)
            )
            pairs.setdefault(task.name, []).append(list(map(task.regret, found)))
        pairs["all"] = [pair for each in pairs.values() for pair in each]
        for name, each in pairs.items():
            plain, halved = map(fmean, zip(*each, strict=True))
            ratio = halved / plain if plain else float("nan")
            spread = stdev(b - ratio * a for a, b in each) if plain and each[1:] else 0.0
            error = spread / len(each) ** 0.5 / (plain or 1)
            print(f"| {name} | {trials} | {plain:.3f} | {halved:.3f} | {ratio:.2f} ± {error:.2f} |")
        ratios.append(ratio)
    return 0 if all(ratio <= TARGET for ratio in ratios) else 1


if __name__ == "__main__":
    sys.exit(main())
