"""Decides which trials' files may be deleted, for `checkpoints.keep` and `sweeplet clean`."""

import re
from itertools import islice

from sweeplet.api.experiment import ConfirmationPhase, Experiment, ExperimentPhase
from sweeplet.api.identity import find_identity
from sweeplet.api.trial import Checkpoint, Phase
from sweeplet.results.ranking import find_results, list_confirmed, parse_trial_number, rank_key
from sweeplet.results.trial_index import TrialIndex
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.search.repeats import sibling_trials
from sweeplet.workload.storage import CHECKPOINT_NAME, experiment_folder

# A failed trial waits for its user to retry or dismiss it, and a retry resumes from its files.
_SETTLED = frozenset({Phase.SUCCEEDED, Phase.PRUNED, Phase.CANCELLED})
MAX_GENERATIONS = 100


def find_unneeded(experiment: Experiment, index: TrialIndex, *, keep: int) -> list[TrialSummary]:
    """Return the ended trials that have files, except those of the `keep` best points.

    A withdrawn trial keeps its files, since the withdrawal can be undone.
    """
    spec, status, repeats = experiment.spec, experiment.status, experiment.spec.search.repeats
    granted = {grant.trial for grant in status.fidelity.grants} if status.fidelity else set()

    def is_settled(summary: TrialSummary) -> bool:
        is_asked = summary.packed is None
        return summary.phase in _SETTLED and not is_asked and summary.number not in granted

    def has_all_seeds(summary: TrialSummary) -> bool:
        seeds = index.points.list_seeds(summary.point)
        if spec.halves_repeats:  # Until the end, any point may get the rest and win.
            started = len(seeds) >= repeats or status.phase is ExperimentPhase.SUCCEEDED
        else:
            started = sibling_trials(summary.origin, repeats)[-1] <= status.last_trial_number
        return started and all(map(is_settled, seeds))

    find_point = index.points.find
    over = [s for s in index.with_files if is_settled(s) and has_all_seeds(s)]
    over = [each for each in over if not each.withdrawn]
    is_judged = status.confirmation and status.confirmation.phase is not ConfirmationPhase.RUNNING
    if spec.search.confirm and not is_judged:  # Any contender may yet win.
        over = [each for each in over if each.fresh_seed is None]
    rivals = [each for each in over if not each.repeat_of or each.number in index.stand_ins]
    rivals.sort(key=lambda each: each.origin)
    if spec.objectives:
        ranked = [result.number for result in sorted(find_results(spec, rivals), key=rank_key)]
    else:
        ranked = [each.number for each in reversed(rivals) if each.phase is Phase.SUCCEEDED]
    ranked = [each.number for each in list_confirmed(experiment, index.summaries)] + ranked
    spared = set(islice(dict.fromkeys(map(find_point, ranked)), keep))
    if index.best_result and not status.confirmed:
        spared.add(find_point(index.best_result.number))
    for member in filter(None, [status.best, *status.pareto_front]):
        spared.add(find_point(parse_trial_number(member.trial)))
    if len(spec.objectives) > 1:
        spared |= index.whole_front
    spared |= index.scheduler.find_needed_checkpoints(index.scheduler_history)
    return [each for each in over if find_point(each.number) not in spared]


def list_own_paths(experiment: Experiment, number: int, place: Checkpoint | None) -> list[str]:
    """Return this checkpoint directory, and those that the trial discarded before it.

    None are returned unless it is this trial's, in this Experiment's folder, because a restore lets
    a user write any status.
    """
    folder, _, name = place.path.partition("/") if place else ("", "", "")
    match = CHECKPOINT_NAME.fullmatch(name)
    is_ours = folder == experiment_folder(experiment) and is_experiment_folder(folder)
    if not (match and is_ours and int(match["number"]) == number):
        return []
    last = int(match["generation"])
    earlier = range(max(1, last - MAX_GENERATIONS + 1), last)
    # After a restore, the others of this number may be the original's, and in use.
    is_restored = find_identity(experiment).restored
    ending = f"-{experiment.metadata.uid[:8]}" if is_restored else ""
    discarded = (f"{folder}/{number}-{n}{ending}" for n in earlier)
    return [*discarded, f"{folder}/{name}"]


def is_experiment_folder(name: str) -> bool:
    return bool(re.fullmatch(r"[a-z0-9][-a-z0-9]{0,47}-[0-9a-f]{8}", name))


def is_checkpoint_folder(name: str) -> bool:
    return bool(CHECKPOINT_NAME.fullmatch(name))
