"""The Experiment's ranked results, and the selections of them that the plots show."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import Phase, Trial
from sweeplet.formatting import format_parameter
from sweeplet.report.labels import shorten_apart
from sweeplet.results.contenders import Ties, find_ties
from sweeplet.results.explored_space import widen_parameters
from sweeplet.results.ranking import Result, rank_observed, rank_results
from sweeplet.results.trial_index import TrialIndex
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.search import Point, TrialState
from sweeplet.search.repeats import first_trial
from sweeplet.search_space import build_space

_MAX_LABEL = 32


class Results:
    def __init__(self, experiment: Experiment, trials: Sequence[Trial]) -> None:
        self.experiment, self.spec = experiment, widen_parameters(experiment.spec, trials)
        self.space = build_space(experiment.spec)
        self.trials = sorted(trials, key=lambda trial: trial.spec.number)
        self._by_number = {trial.spec.number: trial for trial in self.trials}
        self._index = TrialIndex(
            self.spec, (TrialSummary.of(t, self.spec, b"") for t in self.trials)
        )

    @cached_property
    def ranked(self) -> list[Result]:
        """The results, best first, as the operator ranks them."""
        return rank_results(self.experiment, self._index.summaries)

    @cached_property
    def observed(self) -> list[Result]:
        """The same by the search's own values, which the plots show even after a confirmation."""
        if not self.experiment.status.confirmed:
            return self.ranked
        return rank_observed(self.experiment, self._index.summaries)

    @cached_property
    def winner(self) -> Result | None:
        """The search's own result for the point of `status.best`."""
        return next((r for r in self.observed if r.number in self.ranked[0].trials), None)

    @cached_property
    def ties(self) -> Ties | None:
        return find_ties(self.experiment, self._index)

    @cached_property
    def plotted(self) -> list[Result]:
        """The finite results with as many seeds as the best. A mean of fewer is not comparable."""
        whole = (result for result in self.observed if all(map(math.isfinite, result.losses)))
        return [result for result in whole if result.seeds == self.observed[0].seeds]

    def comparable(self, enough: int) -> list[Result]:
        """Return the results at one rung, best first.

        It is the highest rung that has `enough` results, or else the one that has the most.
        """
        if not self.spec.scheduler:
            return self.plotted
        rungs: dict[int, list[Result]] = defaultdict(list)
        for result in self.observed:
            summary = self._index.get(result.number)
            if summary is None:
                continue
            for rung in summary.observation.rungs:
                losses = summary.observation.score_at(rung).losses
                if all(map(math.isfinite, losses)):
                    rungs[rung].append(result._replace(losses=losses, fidelity=rung, step=rung))
        chosen = max(rungs, key=lambda r: (min(len(rungs[r]), enough), r), default=0)
        return sorted(rungs[chosen], key=lambda each: each.losses)

    @cached_property
    def front(self) -> list[Result]:
        if len(self.spec.objectives) < 2:
            return []
        points = self._index.whole_front
        return [each for each in self.ranked if self._index.points.find(each.number) in points]

    @cached_property
    def failed(self) -> list[tuple[int, Point]]:
        """The points that failed by their own fault, each with the number of its trial."""
        failed = (each for each in self._index.history if each.state is TrialState.FAILED)
        repeats = self.spec.first_repeats
        return [(first_trial(t.number, repeats), self.space.complete(t.point)) for t in failed]

    @cached_property
    def _labels(self) -> dict[str, dict[str, str]]:
        return {
            parameter.name: shorten_apart(map(format_parameter, parameter.values or ()), _MAX_LABEL)
            for parameter in self.spec.parameters
        }

    def label(self, name: str, value: object) -> str:
        """Return a short label for a parameter's value. No two values of a Choice share one."""
        text = format_parameter(value)
        return self._labels[name].get(text, text)

    def list_seeds(self, number: int) -> set[int]:
        """Return the numbers of the search's own trials of this one's point."""
        return {
            each.number for each in self._index.points.list_seeds(self._index.points.find(number))
        }

    def find_place(self, result: Result) -> int:
        """Return the number of its last trial. A repeat has that of the trial that it repeats."""
        return max(self._by_number[n].spec.repeat_of or n for n in result.trials)

    def phase(self, number: int) -> Phase:
        return self._by_number[number].status.phase

    def is_pruned(self, result: Result) -> bool:
        return self.phase(result.number) is Phase.PRUNED

    def value(self, result: Result, index: int = 0) -> float:
        return self.spec.objectives[index].loss(result.losses[index])

    def point(self, result: Result) -> Point:
        return self.space.complete(self._by_number[result.number].spec.parameters)

    def finished_at(self, result: Result) -> datetime | None:
        attempts = (a for n in result.trials for a in self._by_number[n].status.attempts)
        return max((a.finished_at for a in attempts if a.finished_at), default=None)

    def at_shared_fidelity(self, compared: Sequence[Result]) -> str:
        """Return `at_fidelity` for the best result's rung, if all results there have one step."""
        steps = {each.step for each in compared if each.fidelity == compared[0].fidelity}
        return self.at_fidelity(steps.pop()) if len(steps) == 1 else ""

    def at_fidelity(self, fidelity: int) -> str:
        """Return words such as ` at epoch 9`, or nothing if there is no scheduler."""
        if self.spec.scheduler and self.spec.fidelity and fidelity:
            return f" at {self.spec.fidelity.name} {fidelity}"
        return ""
