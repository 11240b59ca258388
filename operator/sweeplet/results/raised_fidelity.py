"""Which trials go on after `fidelity.max` was raised.

A raise strands trials at fidelities that are no rung: the old maximum, and the old rungs, since
rungs are counted down from the maximum. The best one in eta goes on from each of these.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Phase
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.search import Allocation, Scheduler, Score, TrialState, compute_sort_keys
from sweeplet.search.repeats import merge_seeds


def list_continuations(
    spec: ExperimentSpec, summaries: Sequence[TrialSummary], scheduler: Scheduler
) -> Iterator[Allocation]:
    """Yield the trials that are due, whatever the budget: the furthest first, and then the best."""
    awaited = {
        each.observation.fidelity
        for each in summaries
        if each.observation.state is TrialState.RUNNING
    }
    if spec.pauses:  # Trials never cease to arrive at a rung.
        awaited.difference_update(scheduler.rungs)
    levels = {each.stranded_at for each in summaries if each.stranded_at} - awaited
    for level in sorted(levels, reverse=True):
        above = [rung for rung in scheduler.rungs if rung > level]
        for summary in _select_best(spec, summaries, level, eta=scheduler.eta):
            is_pruned_repeat = summary.repeat_of and summary.phase is not Phase.SUCCEEDED
            if summary.stranded_at == level and not is_pruned_repeat:
                # No scheduler promotes a stand-in, so it goes all the way at once.
                fidelity = above[0] if spec.pauses and not summary.repeat_of else above[-1]
                has_files = summary.checkpoint_path and not summary.observation.restarts
                start = min(summary.reached_fidelity, level) if has_files else 0
                cost = fidelity - start if spec.checkpoints else fidelity
                yield Allocation(number=summary.number, fidelity=fidelity, cost=cost)


def _select_best(
    spec: ExperimentSpec, summaries: Sequence[TrialSummary], level: int, *, eta: int
) -> list[TrialSummary]:
    """Return the trials of the best one in eta of the points with a result at this fidelity."""
    found: dict[int, list[tuple[TrialSummary, Score]]] = defaultdict(list)
    for summary in summaries:
        score = next((final.score for final in summary.finals if final.fidelity == level), None)
        if score is None and spec.pauses and level in summary.observation.rungs:
            score = summary.observation.score_at(level)
        if score is not None and all(map(math.isfinite, score.losses)):
            found[summary.point].append((summary, score))
    points = list(found.values())
    if spec.objectives:
        keys = compute_sort_keys([merge_seeds(score for _, score in seeds) for seeds in points])
        order = sorted(range(len(points)), key=keys.__getitem__)
        points = [points[index] for index in order[: max(1, len(points) // eta)]]
    return [summary for seeds in points for summary, _ in seeds]
