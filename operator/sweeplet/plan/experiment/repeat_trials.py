"""Creates the Trials that train a point again, for a version check or a confirmation.

Whoever wants repeats lists those that are due and do not exist yet. They are created one in each
pass, under the next number, so a crash or a second operator can create none of them twice.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sweeplet.api.trial import RepeatPurpose
from sweeplet.plan.actions import CreateTrial
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.workload.new_trial import build_manifest, build_repeat, list_free_repeat_numbers


class DueRepeat(NamedTuple):
    original: int
    """The number of a Trial that exists."""
    purpose: RepeatPurpose
    seed: int | None = None
    fidelity: int | None = None
    fold: int | None = None


def count_repeats_left(snapshot: Snapshot) -> int:
    return len(_list_free_numbers(snapshot))


def create_next_repeat(snapshot: Snapshot, due: Sequence[DueRepeat]) -> CreateTrial | None:
    experiment = snapshot.experiment
    if not due or snapshot.last_repeat_number != experiment.status.last_repeat_number:
        return None
    original, purpose, seed, fidelity, fold = due[0]
    number = _list_free_numbers(snapshot).start
    trial = build_repeat(
        experiment,
        number,
        snapshot.trial(original),
        purpose,
        seed=seed,
        fidelity=fidelity,
        fold=fold,
    )
    return CreateTrial(build_manifest(experiment, trial))


def _list_free_numbers(snapshot: Snapshot) -> range:
    taken = (each.number for each in snapshot.index.repeats[-1:])
    return list_free_repeat_numbers(snapshot.experiment, taken)
