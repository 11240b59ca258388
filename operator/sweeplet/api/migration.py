"""Reads what earlier releases stored, by working out the fields that they did not record.

All code that exists only for old objects belongs here. Stored objects are never rewritten. Each
function says which release needs it, and tests/stored holds objects from each release.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sweeplet.api.attempt import Attempt
from sweeplet.api.outcomes import WASTED
from sweeplet.api.search import SamplerName
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Phase, Trial, TrialStatus
from sweeplet.api.usage import HOUR, Usage, add_up, measure_container

if TYPE_CHECKING:
    from sweeplet.api.experiment import Experiment, ExperimentStatus


def infer_sampler(status: "ExperimentStatus") -> SamplerName | None:
    """Return TPE if the search began under 84d0c46, which recorded no sampler and preferred TPE."""
    return SamplerName.TPE if status.sampler is None and status.seed is not None else None


def infer_sampler_from_trial(first: Trial) -> SamplerName | None:
    """Do as `infer_sampler` for a restore with no status, in which no Trial records a sampler."""
    return SamplerName.TPE if first.status.attempts else None


def infer_folder(trial: Trial) -> str:
    """Return the folder in the Trial's checkpoint path. 84d0c46 wrote no identity annotation."""
    checkpoint = trial.status.checkpoint
    return checkpoint.path.partition("/")[0] if checkpoint else ""


def infer_grid_points_done(experiment: "Experiment") -> int:
    """Count a grid's points that have had a trial. 84d0c46 ran them in order, and kept no count."""
    status = experiment.status
    if status.observed_generation != experiment.metadata.generation:
        return 0  # The space may have been edited since.
    points = math.ceil(status.last_trial_number / experiment.spec.search.repeats)
    return points - (status.enqueued.count if status.enqueued else 0)


def infer_reached_fidelity(status: TrialStatus, spec: ExperimentSpec) -> int:
    """Return the step that a trial's result belongs to. 84d0c46 had no `reachedFidelity`."""
    if _was_stopped_early(status, spec):
        return status.spent_fidelity or 0
    if status.phase is Phase.SUCCEEDED:
        return status.fidelity or 0
    return max((rung.fidelity for rung in status.rungs), default=0) if spec.pauses else 0


def infer_refunded_fidelity(status: TrialStatus, spec: ExperimentSpec) -> int:
    """Return the part of its grant that a trial did not use. 84d0c46 had no `refundedFidelity`."""
    if _was_stopped_early(status, spec):
        return (status.fidelity or 0) - (status.spent_fidelity or 0)
    return 0


def _was_stopped_early(status: TrialStatus, spec: ExperimentSpec) -> bool:
    return status.phase is Phase.PRUNED and not spec.pauses


def find_usage(status: TrialStatus) -> Usage | None:
    """Return a trial's hours. Up to 693249f there were none, so its listed attempts give them."""
    if status.usage:
        return status.usage
    spent = [
        (a.outcome, measure_container(a.resources).times(len(a.pod_names) * seconds / HOUR))
        for a in status.attempts
        if a.resources and a.started_at and a.finished_at
        if (seconds := (a.finished_at - a.started_at).total_seconds()) > 0
    ]
    total = add_up(hours for _, hours in spent)
    lost = add_up(hours for outcome, hours in spent if outcome in WASTED)
    return Usage().with_amounts(total, lost) if total else None


def had_other_objectives(recorded_hash: str | None, current_hash: str) -> bool:
    """Compare an attempt's `objectivesHash` with today's. Up to 693249f, attempts had none."""
    return recorded_hash not in (None, current_hash)


def infer_resumes(attempts: Sequence[Attempt]) -> bool:
    """Whether the last attempt resumed. Up to 693249f none said so, nor had an `objectivesHash`."""
    *earlier, last = attempts
    if last.objectives_hash is None:
        return any(each.may_have_run for each in earlier)
    return bool(last.resumes)


def infer_version(experiment: "Experiment", current: str, *, was_checked: bool) -> str:
    """Return the version of the trials that record none, as up to 693249f.

    It is the current one, so that an upgrade checks nothing, unless an edit is known to have come
    since they ran.
    """
    seen = experiment.status.observed_generation
    is_edited = was_checked or 0 < seen < (experiment.metadata.generation or 0)
    return "unknown" if is_edited else current
