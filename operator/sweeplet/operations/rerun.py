"""Training one point again. That is an Experiment of its own, so the search is unchanged."""

from sweeplet.api.experiment import Experiment
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.model import Json
from sweeplet.api.names import API_VERSION
from sweeplet.api.trial import Overrides, Trial
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.code import apply_with_code, read_bundle
from sweeplet.operations.errors import SweepletError, Warn
from sweeplet.results.explored_space import widen_parameters
from sweeplet.search import derive_seed
from sweeplet.search_space import build_space
from sweeplet.workload.manifest import override_template
from sweeplet.workload.new_trial import experiment_seed

MAX_SEEDS = 100
_MAX_NAME = 48


def start_rerun(
    session: Session, search: Experiment, original: Trial, seeds: int, warn: Warn
) -> tuple[Experiment, str]:
    """Also says what happened, as `apply` does."""
    if (owner := original.spec.experiment) != (name := search.metadata.name):
        raise SweepletError(f"{original.metadata.name} is a trial of {owner}, not of {name}")
    if original.spec.parent:
        why = "began from another trial's checkpoint, and the runs use only its own values"
        warn(f"{original.metadata.name} {why}")
    # It gets a copy, since the search's own goes when the search is deleted.
    bundle = read_bundle(session, search.spec.code.config_map) if search.spec.code else None
    return apply_with_code(session, build_rerun(search, original, seeds), bundle)


def build_rerun(experiment: Experiment, trial: Trial, seeds: int) -> Json:
    """It is named by its content, so asking again finds it, unless the template has changed."""
    widened = widen_parameters(experiment.spec, [trial])
    point = build_space(widened).complete(trial.spec.parameters)
    # New seeds, since the winner's own was lucky. Every point gets the same, to be comparable.
    seed = derive_seed(experiment_seed(experiment), "rerun")
    overrides, timeouts = trial.status.overrides or Overrides(), widened.timeouts
    spec = widened.but(
        template=override_template(widened.template, overrides),
        timeouts=timeouts.but(run=overrides.timeout or timeouts.run),
        objectives=tuple(objective.but(target=None) for objective in widened.objectives),
        checkpoints=widened.checkpoints and widened.checkpoints.but(keep=None, copy_image=None),
        suspend=False,
    ).to_json()
    spec["budget"] = {"trials": seeds}
    spec["search"] = {"sampler": {"name": "Random"}, "seed": seed}
    if point:
        spec["search"] |= {"repeats": seeds, "enqueue": [point]}
    number = "" if trial.is_imported else f"-{trial.spec.number}"
    suffix = f"{number}-rerun-{fingerprint(spec)[:5]}"
    name = experiment.metadata.name[: _MAX_NAME - len(suffix)].rstrip("-") + suffix
    metadata = {"name": name}
    return {"apiVersion": API_VERSION, "kind": "Experiment", "metadata": metadata, "spec": spec}
