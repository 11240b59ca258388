"""One search by Sweeplet or by Optuna, on simulated workers where a unit of fidelity takes a tick.

Both pay only the increment when a trial goes on, and neither may overspend.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol

import optuna

from sweeplet.search import (
    Choice,
    Dimension,
    Int,
    JsonValue,
    Observation,
    Point,
    RemainingBudget,
    Slot,
    Space,
    TrialState,
    make_sampler,
    make_scheduler,
)

ETA = 3


class Searchable(Protocol):
    @property
    def fidelities(self) -> tuple[int, int]: ...

    def space(self, prior: str | None = None) -> Space: ...

    def loss(self, point: Point, fidelity: int, seed: int) -> float: ...


class Result(NamedTuple):
    point: Point
    fidelity: int
    loss: float


class Searcher(Protocol):
    def search(
        self, problem: Searchable, *, evaluations: int, workers: int, seed: int
    ) -> Iterator[Result]:
        """Results in the order in which they come, for the cost of so many full trainings."""
        ...


@dataclass(frozen=True)
class Sweeplet:
    """Builds the sampler anew for every trial, as if the operator had just restarted."""

    sampler: str
    scheduler: str | None = None
    prior: str | None = None
    earlier: Sequence[Result] = ()
    """Imported results, which only the sampler sees."""

    def search(
        self, problem: Searchable, *, evaluations: int, workers: int, seed: int
    ) -> Iterator[Result]:
        (low, high), space = problem.fidelities, problem.space(self.prior)
        modelled = space if self.sampler == "GP" else None
        scheduler = make_scheduler(self.scheduler, low=low, high=high, eta=ETA, modelled=modelled)
        imported = [
            Observation(number=number, point=point, state=TrialState.DONE, losses=(loss,))
            for number, (point, _, loss) in enumerate(self.earlier, start=1)
        ]
        history: list[Observation] = []
        ends: list[tuple[int, int, int]] = []
        left, now = evaluations * high, 0
        while True:
            budget = RemainingBudget(trials=left, fidelity=left, resumes=True)
            free = workers - len(ends)
            for move in scheduler.allocate(
                history, last_number=len(history), slots=free, budget=budget
            ):
                number, state = move.number, TrialState.RUNNING
                if number > len(history):
                    sampler = make_sampler(
                        self.sampler, space=space, seed=seed, scheduler=scheduler
                    )
                    known = imported + [
                        replace(trial, number=len(imported) + trial.number) for trial in history
                    ]
                    slot = Slot(number=len(known) + 1, index=number - 1)
                    [point] = sampler.suggest(known, [slot])
                    history.append(Observation(number=number, point=point, state=state))
                history[number - 1] = replace(
                    history[number - 1], state=state, fidelity=move.fidelity, losses=()
                )
                heapq.heappush(ends, (now + move.cost, number, move.fidelity))
                left -= move.cost
            if not ends:
                return
            now, number, fidelity = heapq.heappop(ends)
            trial = history[number - 1]
            loss = problem.loss(trial.point, fidelity, seed)
            yield Result(trial.point, fidelity, loss)
            # Only the model reads a curve, and only the points that it reads are worked out.
            read = scheduler.thin_curve((step, 0) for step in range(1, fidelity + 1) if modelled)
            history[number - 1] = replace(
                trial,
                state=TrialState.DONE,
                losses=(loss,),
                rungs={**trial.rungs, fidelity: loss},
                curve=[(step, problem.loss(trial.point, step, seed)) for step, _ in read],
            )


@dataclass(frozen=True)
class Optuna:
    """One study that is never restarted, with its sampler's defaults."""

    hyperband: bool
    sampler: str = "TPESampler"

    def search(
        self, problem: Searchable, *, evaluations: int, workers: int, seed: int
    ) -> Iterator[Result]:
        low, high = problem.fidelities
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(
            study_name=f"seed-{seed}",  # The pruner deals out its brackets by a hash of this.
            sampler=getattr(optuna.samplers, self.sampler)(seed=seed),
            pruner=optuna.pruners.HyperbandPruner(low, high, ETA) if self.hyperband else None,
        )
        # A trial reports wherever the pruner can act, and at the end.
        rungs = [step for k in range(high) if (step := low * ETA**k) < high and self.hyperband]
        steps = [*rungs, high]
        ends: list[tuple[int, int, int, optuna.Trial, Point]] = []
        left, now = evaluations * high, 0
        while True:
            while len(ends) < workers and left >= steps[0]:
                trial = study.ask()
                point = problem.space().build(partial(_suggest, trial))
                heapq.heappush(ends, (now + steps[0], trial.number, 0, trial, point))
                left -= steps[0]
            if not ends:
                return
            now, number, index, trial, point = heapq.heappop(ends)
            loss = problem.loss(point, steps[index], seed)
            yield Result(point, steps[index], loss)
            trial.report(loss, steps[index])
            if steps[index] == high:
                study.tell(trial, loss)
            elif trial.should_prune() or (cost := steps[index + 1] - steps[index]) > left:
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            else:
                heapq.heappush(ends, (now + cost, number, index + 1, trial, point))
                left -= cost


def _suggest(trial: optuna.Trial, dimension: Dimension) -> JsonValue:
    if isinstance(dimension, Choice):
        return dimension.at(trial.suggest_categorical(dimension.name, range(dimension.count)))
    if isinstance(dimension, Int):
        return trial.suggest_int(dimension.name, dimension.low, dimension.high, log=dimension.log)
    return trial.suggest_float(dimension.name, dimension.low, dimension.high, log=dimension.log)
