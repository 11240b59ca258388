"""What the runner is told of `${trial.paramsFile}` and `metrics.file`."""

from sweeplet.api.model import Json
from sweeplet.api.spec import ExperimentSpec
from sweeplet.protocol.metric_summary import Wanted
from sweeplet.protocol.pod import PARAMS_DIR

_VOLUME = "sweeplet-params"


def locate_params_file(trial: str, attempt: int) -> str:
    """Each attempt has its own name, so a worker reloads a script that may have read the last."""
    return f"{PARAMS_DIR}/params-{trial}-{attempt}.json"


def mount_params_dir(pod: Json, container: Json) -> None:
    """The root file system may be read-only."""
    pod["volumes"].append({"name": _VOLUME, "emptyDir": {}})
    container["volumeMounts"].append({"name": _VOLUME, "mountPath": PARAMS_DIR})


def describe_wanted(spec: ExperimentSpec, path: str) -> Wanted:
    step = spec.fidelity.name if spec.fidelity else None
    return {"path": path, "metrics": list(spec.metric_names), "step": step}
