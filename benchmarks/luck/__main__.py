"""Ties and confirmed winners on real tasks with added noise. Exits non-zero on a missed target."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from random import Random
from statistics import fmean, stdev
from typing import NamedTuple

from benchmarks.search.searchers import Sweeplet
from benchmarks.search.tasks import Task, load_tasks
from sweeplet.api.search import Confirm
from sweeplet.search import Point, Space, luck

NOISES = (0, 0.1, 0.25)
BUDGETS = (20, 40)
CONFIRMATIONS = 50
"""Fresh seeds cost nothing here, so each search is confirmed this many times over."""
LEAST_REMOVED, LEAST_COVERED = 2 / 3, 0.92


@dataclass(frozen=True)
class Noisy:
    """A task whose loss is its regret after full training, with normal noise."""

    task: Task
    noise: float
    rng: Random
    fidelities = (1, 1)

    def space(self, prior: str | None = None) -> Space:
        return self.task.space()

    def loss(self, point: Point, fidelity: int, seed: int) -> float:
        return self.rng.gauss(self.task.regret(point), self.noise)


class Outcome(NamedTuple):
    has_ties: bool
    regret: float
    optimism: float
    confirmed_regret: float
    confirmed_optimism: float
    covered: float
    """How often the winner's interval holds its true value."""
    wrongly_behind: float
    """How often a contender that is truly better than the winner is said to be behind it."""


def judge(problem: Noisy, results: Sequence[tuple[float, Point]]) -> Outcome:
    losses, points = zip(*sorted(results, key=lambda each: each[0]), strict=True)
    space, settings = problem.space(), Confirm()
    noise = luck.model_noise(space, points, losses)
    order = luck.order_by_mean(space, points, losses)
    distinct = {space.key(points[place]): points[place] for place in order}
    truths = [problem.task.regret(point) for point in list(distinct.values())[: settings.top]]
    verdicts = [confirm(problem, truths, settings.seeds) for _ in range(CONFIRMATIONS)]
    regret = problem.task.regret(points[0])
    has_ties = bool(noise and losses[1] - losses[0] <= luck.find_margin(noise))
    return Outcome(has_ties, regret, regret - losses[0], *map(fmean, zip(*verdicts, strict=True)))


def confirm(problem: Noisy, truths: Sequence[float], seeds: int) -> tuple[float, ...]:
    runs = [(t, [problem.rng.gauss(t, problem.noise) for _ in range(seeds)]) for t in truths]
    truth, values = min(runs, key=lambda each: fmean(each[1]))
    low, high = luck.estimate_interval(values) or (truth, truth)
    is_wrong = any(t < truth and not luck.are_tied(others, values) for t, others in runs)
    return truth, truth - fmean(values), low <= truth <= high, is_wrong


def measure(
    tasks: Sequence[Task], sampler: str, noise: float, seeds: int
) -> Iterator[tuple[int, Outcome]]:
    for task, seed in product(tasks, range(seeds)):
        problem = Noisy(task, noise, Random(f"{task.name}/{seed}"))
        stream = problem.rng.getrandbits(31)
        search = Sweeplet(sampler).search(problem, evaluations=BUDGETS[-1], workers=4, seed=stream)
        results = [(result.loss, result.point) for result in search]
        yield from ((budget, judge(problem, results[:budget])) for budget in BUDGETS)


def summarize(values: Iterable[float]) -> str:
    values = list(values)
    return f"{fmean(values):.3f} ± {stdev(values) / len(values) ** 0.5:.3f}"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.luck", description=__doc__)
    parser.add_argument("folder", type=Path, help="the tasks, as for benchmarks.search")
    parser.add_argument("--seeds", type=int, default=3, help="searches for each task")
    args = parser.parse_args(argv)
    tasks, met = load_tasks(args.folder), True
    print(
        "| Sampler | Trials | Noise | Ties named | Regret | Confirmed | Optimism | Confirmed "
        "| Removed | Covered | Wrongly behind |\n" + "|---" * 11 + "|"
    )
    for sampler, noise in product(("GP", "Random"), NOISES):
        measured = list(measure(tasks, sampler, noise, args.seeds))
        for budget in BUDGETS:
            runs = [outcome for trials, outcome in measured if trials == budget]
            mean = Outcome._make(map(fmean, zip(*runs, strict=True)))
            cells = [sampler, budget, noise, f"{mean.has_ties:.0%}", f"{mean.regret:.3f}"]
            cells += [f"{mean.confirmed_regret:.3f}"]
            if noise:
                removed = 1 - mean.confirmed_optimism / mean.optimism
                met &= removed >= LEAST_REMOVED and mean.covered >= LEAST_COVERED
                cells += [summarize(each.optimism for each in runs)]
                cells += [summarize(each.confirmed_optimism for each in runs)]
                cells += [f"{removed:.0%}", f"{mean.covered:.1%}", f"{mean.wrongly_behind:.1%}"]
            print(f"| {' | '.join(map(str, cells + [''] * (11 - len(cells))))} |", flush=True)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
