"""The searches that are compared on the real tasks, and one run of one of them."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from random import Random

from benchmarks.search.peers import HEBO, SMAC
from benchmarks.search.searchers import Optuna, Result, Searcher, Sweeplet
from benchmarks.search.tasks import Task
from sweeplet.search import Choice, Dimension, Point, Space

WORKERS = 4
EARLIER = 30


@dataclass(frozen=True)
class Method:
    searcher: Searcher
    budgets: tuple[int, ...]
    """In full trainings."""
    scheduled: bool = False
    warm: bool = False
    """It starts with the results of its own search of a narrower range."""
    needs: str | None = None
    """A package that the project does not install."""

    def fits(self, task: Task) -> bool:
        if self.warm and all(isinstance(d, Choice) for d in task.space().dimensions):
            return False
        return bool(task.entry.get("fidelity" if self.scheduled else "plain"))


METHODS = {
    "Random": Method(Sweeplet("Random"), (30, 100)),
    "Optuna-TPE": Method(Optuna(hyperband=False), (30, 100)),
    "Optuna-GP": Method(Optuna(hyperband=False, sampler="GPSampler"), (30, 100), needs="torch"),
    "HEBO": Method(HEBO(), (30, 100), needs="hebo"),
    "SMAC": Method(SMAC(), (30, 100), needs="smac"),
    "TPE": Method(Sweeplet("TPE"), (30, 100)),
    "GP": Method(Sweeplet("GP"), (30, 100)),
    "TPE-warm": Method(Sweeplet("TPE"), (30,), warm=True),
    "GP-warm": Method(Sweeplet("GP"), (30,), warm=True),
    "Optuna-TPE+Hyperband": Method(Optuna(hyperband=True), (12, 30), scheduled=True),
    **{
        f"ASHA+{name}": Method(Sweeplet(name, "ASHA"), (12, 30), scheduled=True)
        for name in ("Random", "TPE", "PriorBand", "GP")
    },
}


@dataclass(frozen=True, kw_only=True)
class Run:
    method: str
    budget: int
    task: str
    family: str
    seed: int
    regrets: list[float]
    """Of the best trial so far. With no scheduler after each result, and otherwise at the end."""
    cpu_per_trial: float

    @property
    def key(self) -> tuple[str, int, str, int]:
        return self.method, self.budget, self.task, self.seed

    @property
    def regret(self) -> float:
        return self.regrets[-1]


def run(name: str, task: Task, *, budget: int, seed: int) -> Run:
    method = METHODS[name]
    searcher = method.searcher
    # Tasks that have one space would otherwise share their luck.
    stream = Random(f"{task.name}/{seed}").getrandbits(31)
    if method.warm:
        assert isinstance(searcher, Sweeplet)
        narrow = _Narrowed(task.folder, task.entry)
        earlier = searcher.search(narrow, evaluations=EARLIER, workers=WORKERS, seed=stream ^ 1)
        searcher = replace(searcher, earlier=list(earlier))
    began = time.process_time()
    results = list(searcher.search(task, evaluations=budget, workers=WORKERS, seed=stream))
    cpu = time.process_time() - began
    counts = [len(results)] if method.scheduled else range(1, len(results) + 1)
    return Run(
        method=name,
        budget=budget,
        task=task.name,
        family=task.entry["family"],
        seed=seed,
        regrets=[round(task.regret(_best(results[:count])), 5) for count in counts],
        cpu_per_trial=cpu / len({repr(result.point) for result in results}),
    )


def _best(results: Iterable[Result]) -> Point:
    """As `status.best` has it: the lowest loss at the highest fidelity."""
    return min(results, key=lambda result: (-result.fidelity, result.loss)).point


class _Narrowed(Task):
    """Each range of numbers is cut to its middle half, so the best point often lies outside."""

    def space(self, prior: str | None = None) -> Space:
        return Space([_middle_half(dimension) for dimension in super().space().dimensions])

    def loss(self, point: Point, fidelity: int, seed: int) -> float:
        return Task(self.folder, self.entry).loss(point, fidelity, seed)


def _middle_half(dimension: Dimension) -> Dimension:
    if isinstance(dimension, Choice):
        return dimension
    return replace(dimension, low=dimension.from_unit(0.25), high=dimension.from_unit(0.75))
