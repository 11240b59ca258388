"""The Trial object for a point: its name, its seed and what a restore needs to find on it."""

from collections import Counter
from collections.abc import Iterable

from sweeplet.api.experiment import Experiment
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.identity import find_identity
from sweeplet.api.model import Json, Metadata
from sweeplet.api.names import EXPERIMENT_LABEL, trial_name
from sweeplet.api.ownership import owner_reference
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import REPEAT_NUMBERS, Parent, RepeatPurpose, Trial, TrialSpec
from sweeplet.search import derive_seed
from sweeplet.search.repeats import NEW_POINT, NextTrial, seed_number


def build_trial(
    experiment: Experiment,
    number: int,
    point: Json,
    entry: str | None = None,
    parent: Parent | None = None,
    further: NextTrial = NEW_POINT,
) -> Trial:
    """Return the Trial with this number. `entry` is its id in `search.enqueue`, if it has one."""
    name, spec = experiment.metadata.name, experiment.spec
    draw = further.repeat + 1 if spec.halves_repeats else seed_number(number, spec.search.repeats)
    return Trial(
        metadata=_build_metadata(experiment, number),
        spec=TrialSpec(
            experiment=name,
            number=number,
            parameters=point,
            seed=derive_seed(experiment_seed(experiment), "trial", draw),
            enqueued=entry,
            parent=parent,
            first_trial=further.point,
            repeat=further.repeat or None,
        ),
    )


def list_free_repeat_numbers(experiment: Experiment, taken: Iterable[int]) -> range:
    """Return the numbers left for repeats. A deleted one's stays spent, by the status."""
    last = max([experiment.status.last_repeat_number or 0, *taken])
    return range(max(REPEAT_NUMBERS.start, last + 1), REPEAT_NUMBERS.stop)


def build_repeat(
    experiment: Experiment,
    number: int,
    original: Trial,
    purpose: RepeatPurpose,
    *,
    seed: int | None = None,
    fidelity: int | None = None,
    fold: int | None = None,
) -> Trial:
    """Return a Trial that trains the original's point again, by default fully and with its seed.

    `fold` is for one of `search.repeats` that ASHA never gave the point.
    """
    spec, attempts = original.spec, original.status.attempts
    return Trial(
        metadata=_build_metadata(experiment, number),
        spec=TrialSpec(
            experiment=spec.experiment,
            number=number,
            parameters=spec.parameters,
            seed=(attempts[-1].seed if attempts else spec.seed) if seed is None else seed,
            parent=spec.parent,
            first_trial=spec.locate(1)[0] if fold else spec.first_trial,
            repeat=fold or spec.repeat,
            repeat_of=spec.repeat_of or spec.number,
            repeat_for=purpose,
            repeat_fidelity=fidelity,
        ),
    )


def _build_metadata(experiment: Experiment, number: int) -> Metadata:
    name = experiment.metadata.name
    return Metadata(
        name=trial_name(name, number),
        namespace=experiment.metadata.namespace,
        labels={EXPERIMENT_LABEL: name},
    )


def build_manifest(experiment: Experiment, trial: Trial) -> Json:
    """Return what creates the Trial as one of the Experiment's own."""
    metadata = trial.metadata.but(annotations=build_trial_annotations(experiment))
    manifest = trial.but(metadata=metadata).to_json()
    del manifest["status"]
    manifest["metadata"]["ownerReferences"] = [owner_reference(experiment)]
    return manifest


def experiment_seed(experiment: Experiment) -> int:
    seeds = (experiment.spec.search.seed, find_identity(experiment).seed)
    return next((seed for seed in seeds if seed is not None), derive_seed(experiment.metadata.uid))


def build_trial_annotations(experiment: Experiment) -> dict[str, str]:
    identity = find_identity(experiment).but(uid="", restored=False)
    seed, sampler = experiment_seed(experiment), experiment.sampler.value
    return identity.but(seed=seed, sampler=sampler).to_annotations()


def list_entries_by_id(spec: ExperimentSpec) -> dict[str, Json]:
    """Return the entries of `search.enqueue` by a hash of each, so that they can be reordered."""
    seen: Counter[str] = Counter()
    entries = {}
    for point in spec.search.enqueue:
        content = fingerprint(point)
        seen[content] += 1
        entries[f"{content}-{seen[content]}"] = point
    return entries
