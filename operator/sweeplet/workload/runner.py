"""How the runner gets into a pod."""

from collections.abc import Sequence
from importlib.resources import files

from sweeplet.api.attempt import Attempt
from sweeplet.api.experiment import Experiment
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.model import Json
from sweeplet.api.names import RUNNER_ANNOTATION
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Trial
from sweeplet.protocol.pod import (
    DIRECTORY,
    POD_UID_VARIABLE,
    POD_VARIABLE,
    RUNNER_COMMAND,
    VERSION,
)
from sweeplet.workload.config_maps import build_config_map
from sweeplet.workload.inputs import mount_params_dir
from sweeplet.workload.placeholders import escape_dollars
from sweeplet.workload.storage import LOGS_DIR, address_in_pod, mount

_VOLUME = "sweeplet-runner"

_PACKAGE = files("sweeplet")
_MODULES = sorted(
    f"{package}/{file.name}"
    for package in ("protocol", "runner")
    for file in (_PACKAGE / package).iterdir()
    if file.name.endswith(".py")
)
_SOURCES = {
    path.replace("/", "."): _PACKAGE.joinpath(path).read_text(encoding="utf-8")
    for path in ("__init__.py", "trial.py", *_MODULES)
}
_KEYS_BY_PATH = {
    "__main__.py": "runner.__main__.py",
    "sweeplet/__init__.py": "__init__.py",
    **{f"sweeplet/{path}": path.replace("/", ".") for path in _MODULES},
    # For the trial. With no `__init__.py` there, a sweeplet that the image has installed wins.
    "lib/sweeplet/trial.py": "trial.py",
}
_HASH = fingerprint(_SOURCES)


def uses_runner(spec: ExperimentSpec, attempt: Attempt) -> bool:
    return spec.needs_runner or (spec.allows_runner and not attempt.bare)


def build_runner_config_map(experiment: Experiment) -> Json:
    return build_config_map(experiment, _config_map_name(experiment), _SOURCES)


def with_runner(template: Json, experiment: Experiment, arguments: Sequence[str]) -> Json:
    """The pod template, whose first container now starts the runner with a subcommand.

    The container's own `command` and `args`, if it has any, follow the arguments. The Job needs
    `build_runner_config_map`.
    """
    pod = template["spec"]
    first, *others = pod["containers"]
    items = [{"key": key, "path": path} for path, key in _KEYS_BY_PATH.items()]
    volume = {"name": _VOLUME, "configMap": {"name": _config_map_name(experiment), "items": items}}
    mount = {"name": _VOLUME, "mountPath": DIRECTORY, "readOnly": True}
    first = first | {
        "command": [
            *RUNNER_COMMAND,
            *map(escape_dollars, arguments),
            *(first.get("command") or ()),
        ],
        "volumeMounts": [*(m for m in first.get("volumeMounts") or () if m != mount), mount],
    }
    volumes = [*(v for v in pod.get("volumes") or () if v != volume), volume]
    return template | {"spec": pod | {"containers": [first, *others], "volumes": volumes}}


def run_under_runner(template: Json, experiment: Experiment, trial: Trial) -> Json:
    """An attempt's pod template, with the trial's command as the runner's child."""
    logs, place, options = experiment.spec.logs, trial.status.logs, []
    if logs and logs.keep and place:
        options += [f"--logs={address_in_pod(place, LOGS_DIR)}"]
        options += [f"--max-log-bytes={logs.max_bytes}"]
    template = with_runner(template, experiment, ["run", *options, "--"])
    pod, container = template["spec"], template["spec"]["containers"][0]
    enable_marks(template)
    if experiment.spec.has_params_file:
        mount_params_dir(pod, container)
    if options and place:
        mount(pod, container, place, LOGS_DIR)
    return template


def enable_marks(template: Json) -> None:
    """Tell the runner which pod it is in, and the operator which marks to expect of it."""
    container = template["spec"]["containers"][0]
    container["env"] = container["env"] + [
        {"name": name, "valueFrom": {"fieldRef": {"fieldPath": f"metadata.{field}"}}}
        for name, field in ((POD_VARIABLE, "name"), (POD_UID_VARIABLE, "uid"))
    ]
    template["metadata"]["annotations"][RUNNER_ANNOTATION] = str(VERSION)


def find_trial_command(command: list[str]) -> list[str]:
    """A container's command without the runner, if it has one."""
    is_wrapped = command[: len(RUNNER_COMMAND)] == RUNNER_COMMAND
    return command[command.index("--") + 1 :] if is_wrapped else command


def _config_map_name(experiment: Experiment) -> str:
    return f"{experiment.metadata.name}-runner-{_HASH}"
