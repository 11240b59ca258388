"""What one attempt is given, through placeholders and through its environment."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sweeplet.api.attempt import Attempt, Trigger
from sweeplet.api.model import Json
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Trial
from sweeplet.protocol.metric_summary import Wanted
from sweeplet.protocol.pod import (
    INHERITS_VARIABLE,
    METRICS_RANK_VARIABLE,
    PARAMS_DIR,
    PARAMS_FILE_VARIABLE,
    WANTED_VARIABLE,
)
from sweeplet.search_space import build_space
from sweeplet.workload.peers import find_peers
from sweeplet.workload.placeholders import Placeholders
from sweeplet.workload.storage import CHECKPOINT_DIR, address_in_pod

SAMPLE_ATTEMPT = Attempt(
    number=1,
    trigger=Trigger.NEW,
    job="",
    seed=0,
    template_hash="",
    opened_at=datetime.fromtimestamp(0, UTC),
)
"""Stands in for an attempt where a template must be filled and none has been opened."""
_VOLUME = "sweeplet-params"


@dataclass(frozen=True)
class Inputs:
    placeholders: Placeholders
    variables: Json


def build_inputs(spec: ExperimentSpec, trial: Trial, attempt: Attempt) -> Inputs:
    parameters = build_space(spec).complete(trial.spec.parameters)
    checkpoint, overrides = trial.status.checkpoint, trial.status.overrides
    directory = address_in_pod(checkpoint, CHECKPOINT_DIR) if checkpoint else None
    peers = find_peers(trial.spec.experiment, attempt)
    params_file = locate_params_file(trial.metadata.name, attempt.number)
    _, repeat = trial.spec.locate(spec.first_repeats)
    placeholders = Placeholders(
        parameters=parameters,
        conditional=[parameter.name for parameter in spec.parameters if parameter.when],
        trial={
            "name": trial.metadata.name,
            "number": trial.spec.number,
            "attempt": attempt.number,
            "seed": attempt.seed,
            "repeat": repeat,
            "fidelity": attempt.fidelity,
            "checkpointDir": directory,
            "paramsFile": params_file,
            **peers._asdict(),
        },
        parameter_format=spec.parameter_format,
    )
    variables: Json = {
        **((overrides and overrides.env) or {}),
        "SWEEPLET_PARAMS": parameters,
        "SWEEPLET_TRIAL": trial.metadata.name,
        "SWEEPLET_ATTEMPT": attempt.number,
        "SWEEPLET_SEED": attempt.seed,
        "SWEEPLET_REPEAT": repeat,
        "SWEEPLET_FIDELITY": attempt.fidelity,
        "SWEEPLET_CHECKPOINT_DIR": directory,
    }
    if spec.has_params_file:
        variables[PARAMS_FILE_VARIABLE] = params_file
    if spec.metrics.file:
        path = placeholders.fill(spec.metrics.file, "spec.metrics.file")
        variables[WANTED_VARIABLE] = describe_wanted(spec, path)
        variables[INHERITS_VARIABLE] = trial.spec.parent and 1
    if rank := attempt.find_reporter(spec.metrics.rank):
        variables[METRICS_RANK_VARIABLE] = rank
    if spec.pods_per_trial or attempt.ranks:
        container = placeholders.fill(spec.template)["spec"]["containers"][0]
        variables = peers.build_torch_defaults(container) | variables | peers.variables
    return Inputs(placeholders, variables)


def locate_params_file(trial: str, attempt: int) -> str:
    """Return the path of an attempt's parameter file.

    Each attempt has its own, so that a worker reloads a script that may have read the last one.
    """
    return f"{PARAMS_DIR}/params-{trial}-{attempt}.json"


def mount_params_dir(pod: Json, container: Json) -> None:
    """Mount an emptyDir for the parameter file, since the root file system may be read-only."""
    pod["volumes"].append({"name": _VOLUME, "emptyDir": {}})
    container["volumeMounts"].append({"name": _VOLUME, "mountPath": PARAMS_DIR})


def describe_wanted(spec: ExperimentSpec, path: str) -> Wanted:
    """Return what the runner is to read from `metrics.file`."""
    step = spec.fidelity.name if spec.fidelity else None
    return {"path": path, "metrics": list(spec.metric_names), "step": step}
