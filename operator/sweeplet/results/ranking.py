"""How trials are ranked, for `status.best`, the results table, the report and `keep`.

A higher fidelity comes first, then more seeds, and then a better loss. A tie goes to the earlier
trial. A result that breaks a constraint has no rank. Points that were confirmed come before all.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from statistics import stdev
from typing import NamedTuple

from sweeplet.api.experiment import Best, Experiment, FrontMember
from sweeplet.api.names import INVALIDATE_ANNOTATION
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Phase, Trial
from sweeplet.results.stand_ins import select_counted
from sweeplet.results.trial_summary import TrialSummary, group_points, select_summaries
from sweeplet.results.versions import Versions
from sweeplet.search import Score, TrialState, sum_violations
from sweeplet.search.repeats import average_losses, sibling_trials

_FIDELITY = attrgetter("fidelity")


class Result(NamedTuple):
    """What one point achieved. With repeats, it is the mean over the seeds that have a value."""

    trials: tuple[int, ...]
    """The numbers of the trials behind it. It goes by the first one's name."""
    losses: tuple[float, ...]
    """One for each objective. Lower is better, whatever the objective's direction."""
    fidelity: int
    """The fidelity that it is ranked at. It is 0 with no `spec.fidelity`."""
    seeds: int = 1
    step: int = 0
    """How far it had really trained for those losses, or 0 in that case and with repeats."""
    violation: float = 0.0
    """How far it is from meeting the constraints. With repeats, that of its worst seed."""
    deviation: float | None = None
    """The sample standard deviation of the first objective over the seeds."""
    is_confirmed: bool = False
    """It is the mean over fresh seeds, and `trials` also has the repeats that trained them."""

    @property
    def number(self) -> int:
        return self.trials[0]


def rank_key(result: Result) -> tuple[int, int, float, int]:
    """Return a sort key that is lower for the better result."""
    return -result.fidelity, -result.seeds, result.losses[0], result.trials[0]


def has_means(experiment: Experiment) -> bool:
    """Whether any of its results is a mean over seeds."""
    spec = experiment.spec
    return bool(experiment.status.confirmed or (spec.search.repeats > 1 and spec.objectives))


def is_mean(spec: ExperimentSpec, result: Result) -> bool:
    return result.is_confirmed or spec.search.repeats > 1


def find_results(spec: ExperimentSpec, summaries: Iterable[TrialSummary]) -> Iterator[Result]:
    """Yield the results that can be ranked. The summaries are those of `select_counted`."""
    return (result for result in _find_all_results(spec, summaries) if not result.violation)


def find_infeasible(spec: ExperimentSpec, summaries: Iterable[TrialSummary]) -> list[Result]:
    """Return the results that break a constraint, the closest to meeting it first."""
    results = _find_all_results(spec, summaries) if spec.constraints else ()
    broken = (result for result in results if result.violation)
    return sorted(broken, key=lambda each: (-each.fidelity, each.violation, rank_key(each)))


def _find_all_results(spec: ExperimentSpec, summaries: Iterable[TrialSummary]) -> Iterator[Result]:
    if spec.search.repeats > 1:
        results = _mean_results(summaries)
    else:
        results = _single_results(summaries, pauses=spec.pauses)
    return (result for result in results if result.losses and result.losses[0] < math.inf)


def rank_results(experiment: Experiment, summaries: Sequence[TrialSummary]) -> list[Result]:
    """Return the results, best first. The confirmed points lead, with their fresh seeds' means."""
    confirmed = list_confirmed(experiment, summaries)
    taken = {number for result in confirmed for number in result.trials}
    return confirmed + [r for r in rank_observed(experiment, summaries) if r.number not in taken]


def list_confirmed(experiment: Experiment, summaries: Sequence[TrialSummary]) -> list[Result]:
    """Return the results of a confirmation, as its stored verdict has them."""
    spec, status, results = experiment.spec, experiment.status, []
    top = spec.fidelity.max if spec.fidelity else 0
    named = status.best and parse_trial_number(status.best.trial)
    for each in status.confirmed:
        numbers = [n for n in each.trials + each.repeats if select_summaries(summaries, n, n)]
        if numbers and each.mean is not None:
            trials = tuple(sorted(numbers, key=lambda number: number != named))
            losses, spread = (spec.objectives[0].loss(each.mean),), each.standard_deviation
            results.append(Result(trials, losses, top, each.seeds, 0, 0, spread, is_confirmed=True))
    return results


def rank_observed(experiment: Experiment, summaries: Sequence[TrialSummary]) -> list[Result]:
    """Rank the search's own results. The best point keeps its stored mean if a seed is deleted."""
    results = list(find_results(experiment.spec, select_counted(summaries)))
    if kept := find_deleted_best(experiment, summaries):
        siblings = {each.number for each in _select_seeds(experiment, summaries, kept.number)}
        for index, result in enumerate(results):
            if result.number in siblings and rank_key(kept) <= rank_key(result):
                losses = kept.losses + result.losses[1:]
                results[index] = kept._replace(trials=result.trials, losses=losses)
    return sorted(results, key=rank_key)


def rank_trials(experiment: Experiment, trials: Sequence[Trial]) -> list[Result]:
    """Rank whole Trials, given in order of number. Imported results have no rank."""
    trials = [trial for trial in trials if not trial.is_imported]
    return rank_results(experiment, [TrialSummary.of(t, experiment.spec, b"") for t in trials])


def find_deleted_best(experiment: Experiment, summaries: Sequence[TrialSummary]) -> Result | None:
    """Return `status.best` as a result, if its Trial or another of its seeds has been deleted."""
    spec, best = experiment.spec, experiment.status.observed_best
    if best is None or not has_deleted_seed(experiment, summaries, parse_trial_number(best.trial)):
        return None
    if Versions(experiment.status.versions).is_outdated(best.version):
        return None
    return Result(
        trials=(parse_trial_number(best.trial),),
        losses=(spec.objectives[0].loss(best.value),),
        fidelity=best.rung or best.fidelity or 0,
        step=0 if best.repeats else best.fidelity or 0,
        seeds=best.repeats or 1,
        deviation=best.standard_deviation,
    )


def has_deleted_seed(experiment: Experiment, summaries: Sequence[TrialSummary], trial: int) -> bool:
    """Whether a Trial of this one's point has been deleted, and none has been withdrawn."""
    spec, status = experiment.spec, experiment.status
    if trial in list_given_up(experiment):
        return False
    left = _select_seeds(experiment, summaries, trial)
    first = sibling_trials(trial, spec.first_repeats)
    had = min(first[-1], status.last_trial_number) - first[0] + 1
    if spec.halves_repeats and status.observed_best and had > 0:
        had = status.observed_best.repeats or 1
    return len(left) < had and not any(each.withdrawn for each in left)


def list_leaders(experiment: Experiment) -> dict[int, str | None]:
    """Return the trials whose results the status keeps through a deletion, with their versions."""
    status = experiment.status
    named: list[Best | FrontMember | None] = [status.best, status.observed_best]
    return {parse_trial_number(e.trial): e.version for e in [*named, *status.pareto_front] if e}


def list_given_up(experiment: Experiment) -> set[int]:
    """Return the leaders that the Experiment's annotation withdraws, for want of their Trials."""
    if not (text := (experiment.metadata.annotations or {}).get(INVALIDATE_ANNOTATION)):
        return set()
    words = set(map(str.strip, text.split(",")))
    return {number for number in list_leaders(experiment) if str(number) in words}


def _select_seeds(
    experiment: Experiment, summaries: Sequence[TrialSummary], trial: int
) -> Sequence[TrialSummary]:
    """Return the search's own trials of this one's point, as far as the status has counted them."""
    spec, last = experiment.spec, experiment.status.last_trial_number
    if not spec.halves_repeats:
        siblings = sibling_trials(trial, spec.first_repeats)
        return select_summaries(summaries, siblings[0], min(siblings[-1], last))
    point = next((each.point for each in select_summaries(summaries, trial, trial)), trial)
    return [each for each in select_summaries(summaries, point, last) if each.point == point]


def parse_trial_number(name: str) -> int:
    return int(name.rpartition("-")[2])


def _list_results(summary: TrialSummary, *, pauses: bool) -> Iterator[Result]:
    """Yield a trial's results, the latest last. One that trains on keeps that of its last rung."""
    each, step = summary.observation, summary.reached_fidelity

    def build(score: Score, fidelity: int, step: int) -> Result:
        miss = sum_violations(score.violations)
        return Result((each.number,), score.losses, fidelity, step=step, violation=miss)

    for final in summary.finals:
        yield build(final.score, final.fidelity, final.step)
    if not pauses or summary.phase is Phase.SUCCEEDED:
        if each.losses:
            yield build(Score(each.losses, each.violations), summary.ranked_fidelity, step)
    elif each.rungs and each.state in (TrialState.DONE, TrialState.RUNNING):
        yield build(each.score_at(max(each.rungs)), max(each.rungs), step)


def _single_results(summaries: Iterable[TrialSummary], *, pauses: bool) -> Iterator[Result]:
    for summary in summaries:
        results = _list_results(summary, pauses=pauses)
        yield from [max(results, key=_FIDELITY)] if summary.finals else results


def _mean_results(summaries: Iterable[TrialSummary]) -> Iterator[Result]:
    """Yield each point's mean, at the highest fidelity that most of its seeds have reached."""
    for seeds in group_points(summaries).values():
        levels: dict[int, dict[int, Result]] = defaultdict(dict)
        for seed in seeds:
            for level, result in {r.fidelity: r for r in _list_results(seed, pauses=False)}.items():
                # A repeat has two trials if the first was withdrawn for a while.
                levels[level].setdefault(seed.repeat, result)
        if levels:
            level, found = max(levels.items(), key=lambda each: (len(each[1]), each[0]))
            losses = average_losses(each.losses for each in found.values())
            miss = max(each.violation for each in found.values())
            spread = measure_deviation([each.losses[0] for each in found.values()])
            trials = tuple(found[repeat].number for repeat in sorted(found))
            yield Result(trials, losses, level, len(found), violation=miss, deviation=spread)


def measure_deviation(values: Sequence[float]) -> float | None:
    """Return the sample standard deviation, or None for one value or if it is not finite."""
    if len(values) < 2 or not all(map(math.isfinite, values)):
        return None
    try:
        return stdev(values)
    except OverflowError:
        return None
