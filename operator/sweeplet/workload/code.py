"""Shipped code in a pod: an empty volume at the working directory, which the runner fills."""

import posixpath
from collections.abc import Iterator
from pathlib import PurePosixPath

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import FieldError, Json
from sweeplet.api.spec import Code, ExperimentSpec
from sweeplet.protocol.code_bundle import KEY, name_code_folder, read_stored_digest
from sweeplet.protocol.pod import RUNNER_COMMAND
from sweeplet.workload.placeholders import escape_dollars
from sweeplet.workload.storage import address_in_pod, locate, mount

_OURS = PurePosixPath("/sweeplet")
_DEFAULT_DIR, _ARCHIVE_DIR = _OURS / "code", _OURS / "code-archive"
_VOLUME, _ARCHIVE_VOLUME = "sweeplet-code", "sweeplet-code-archive"


def with_code(experiment: Experiment, config_map: str | None) -> Experiment:
    """Return the Experiment with the shipped code that an attempt recorded."""
    if experiment.spec.code_name == config_map:
        return experiment
    requirements = experiment.spec.requirements
    code = Code(config_map=config_map, requirements=requirements) if config_map else None
    return experiment.but(spec=experiment.spec.but(code=code))


def add_code(template: Json, spec: ExperimentSpec) -> None:
    """Unpack the shipped code before the command. The container must already start the runner."""
    if not (spec.code and spec.code.config_map):
        return
    pod, container = template["spec"], template["spec"]["containers"][0]
    directory = _read_path(container.get("workingDir") or _DEFAULT_DIR)
    # Unpacking into one of the user's volumes would leave files there.
    inside = [path for path in _list_mounts(container) if path.is_relative_to(directory)]
    options = _reach_archive(pod, container, spec)
    options += [f"--mounted={path.relative_to(directory)}" for path in inside]
    subcommand = container["command"][len(RUNNER_COMMAND) :]
    container["command"] = [*RUNNER_COMMAND, "unpack", *map(escape_dollars, options), *subcommand]
    container["workingDir"] = str(directory)
    container["volumeMounts"].insert(0, {"name": _VOLUME, "mountPath": str(directory)})


def _reach_archive(pod: Json, container: Json, spec: ExperimentSpec) -> list[str]:
    """Mount the archive, unless it is at a URL, and return the options that lead to it."""
    directory = str(_ARCHIVE_DIR)
    pod["volumes"] += [{"name": _VOLUME, "emptyDir": {}}]
    if spec.checkpoints and (digest := read_stored_digest(spec.code_name)):
        place = locate(spec.checkpoints, name_code_folder(digest))
        mount(pod, container, place, directory, volume_name=_ARCHIVE_VOLUME, read_only=True)
        return [f"--stored={address_in_pod(place, directory)}", f"--digest={digest}"]
    container["volumeMounts"] += [
        {"name": _ARCHIVE_VOLUME, "mountPath": directory, "readOnly": True}
    ]
    pod["volumes"] += [{"name": _ARCHIVE_VOLUME, "configMap": {"name": spec.code_name}}]
    return [f"--archive={_ARCHIVE_DIR / KEY}"]


def find_code_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    if read_stored_digest(spec.code_name) and not spec.checkpoints:
        yield FieldError(
            "spec.checkpoints",
            "the shipped code is kept in the store, as it is over 1 MiB. Name that store again, "
            "or send less code",
        )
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
    return [_read_path(each.get("mountPath")) for each in container.get("volumeMounts") or ()]


def _read_path(path: object) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(str(path)))
