"""Shipped code in a pod: an empty volume at the working directory, which the runner fills."""

import posixpath
from collections.abc import Iterator
from pathlib import PurePosixPath

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import FieldError, Json
from sweeplet.api.spec import Code, ExperimentSpec
from sweeplet.protocol.code_bundle import KEY
from sweeplet.protocol.pod import RUNNER_COMMAND
from sweeplet.workload.placeholders import escape_dollars

_OURS = PurePosixPath("/sweeplet")
_DEFAULT_DIR, _ARCHIVE_DIR = _OURS / "code", _OURS / "code-archive"
_VOLUME, _ARCHIVE_VOLUME = "sweeplet-code", "sweeplet-code-archive"


def with_code(experiment: Experiment, config_map: str | None) -> Experiment:
    """Return the Experiment with the shipped code that an attempt recorded."""
    if experiment.spec.code_name == config_map:
        return experiment
    code = Code(config_map=config_map) if config_map else None
    return experiment.but(spec=experiment.spec.but(code=code))


def add_code(template: Json, spec: ExperimentSpec) -> None:
    """Unpack the shipped code before the command. The container must already start the runner."""
    if spec.code is None:
        return
    pod, container = template["spec"], template["spec"]["containers"][0]
    directory = _read_path(container.get("workingDir") or _DEFAULT_DIR)
    # Unpacking into one of the user's volumes would leave files there.
    inside = [path for path in _list_mounts(container) if path.is_relative_to(directory)]
    options = [f"--archive={_ARCHIVE_DIR / KEY}"]
    options += [escape_dollars(f"--mounted={path.relative_to(directory)}") for path in inside]
    subcommand = container["command"][len(RUNNER_COMMAND) :]
    container["command"] = [*RUNNER_COMMAND, "unpack", *options, *subcommand]
    container["workingDir"] = str(directory)
    container["volumeMounts"] = [
        {"name": _VOLUME, "mountPath": str(directory)},
        *container["volumeMounts"],
        {"name": _ARCHIVE_VOLUME, "mountPath": str(_ARCHIVE_DIR), "readOnly": True},
    ]
    pod["volumes"] += [
        {"name": _VOLUME, "emptyDir": {}},
        {"name": _ARCHIVE_VOLUME, "configMap": {"name": spec.code.config_map}},
    ]


def find_code_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    container = spec.template["spec"]["containers"][0]
    if spec.code is None or not (given := container.get("workingDir")):
        return
    directory = _read_path(given)
    if "${" in str(given) or not directory.is_absolute():
        why = "it must be an absolute path with no placeholder"
    elif _OURS.is_relative_to(directory) or directory.is_relative_to(_OURS):
        why = f"it cannot be / or under {_OURS}"
    elif directory in _list_mounts(container):
        why = "no volume can be mounted just there"
    else:
        return
    yield FieldError(
        "spec.template.spec.containers[0].workingDir",
        f"the shipped code replaces this folder, so "
        f"{why}. Remove workingDir, or name another folder",
    )


def _list_mounts(container: Json) -> list[PurePosixPath]:
    return [_read_path(mount.get("mountPath")) for mount in container.get("volumeMounts") or ()]


def _read_path(path: object) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(str(path)))
