"""`rerun`: train one point with new seeds, in an Experiment of its own."""

import shlex

from sweeplet.api.experiment import Experiment
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.model import Json
from sweeplet.api.names import API_VERSION
from sweeplet.api.packages import find_packages, record_packages
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Overrides, Trial
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment, find_trial
from sweeplet.operations.code.shipping import apply_with_code, read_bundle
from sweeplet.operations.errors import SweepletError
from sweeplet.results.explored_space import widen_parameters
from sweeplet.search import derive_seed
from sweeplet.search_space import build_space
from sweeplet.workload.code import with_code
from sweeplet.workload.manifest import override_template
from sweeplet.workload.new_trial import experiment_seed

MAX_SEEDS = 100
_MAX_NAME = 48


def rerun(caller: Caller, name: str, trial: str, *, seeds: int) -> tuple[Experiment, Trial]:
    """Start the runs, or find them again. Return their Experiment, and the original trial."""
    session = caller.session
    search, original = find_experiment(session, name), find_trial(session, trial, name)
    if (owner := original.spec.experiment) != name:
        raise SweepletError(f"{original.metadata.name} is a trial of {owner}, not of {name}")
    if original.spec.parent:
        why = "began from another trial's checkpoint, and the runs use only its own values"
        caller.warn(f"{original.metadata.name} {why}")
    # It gets a copy, since the search's own goes when the search is deleted.
    bundle = read_bundle(session, search.spec.code_name) if search.spec.code_name else None
    manifest = build_rerun(search, original, seeds)
    if bundle and (packages := find_packages(search)):
        copy = Experiment.from_api(manifest)
        copy = with_code(copy, bundle.config_map_name(copy.metadata.name))
        manifest["metadata"]["annotations"] = record_packages(copy, packages)
    experiment, applied = apply_with_code(caller, manifest, bundle, origin=search)
    caller.say(f"experiment.sweeplet.dev/{experiment.metadata.name} {applied}")
    return experiment, original


def format_copy_command(caller: Caller, spec: ExperimentSpec, name: str, folder: str) -> str:
    """Return the command that copies the files of the rerun with this name."""
    which = "best" if spec.objectives else "all"
    return f"sweeplet cp {which} {shlex.quote(folder)} -e {name}{caller.cluster_flags}"


def build_rerun(experiment: Experiment, trial: Trial, seeds: int) -> Json:
    """Return the manifest. It is named by its content, so that asking again finds the same."""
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
