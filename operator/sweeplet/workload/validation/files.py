"""Errors in the use of `${trial.paramsFile}` and `metrics.file`."""

import json
import posixpath
import re
from collections.abc import Iterator
from itertools import permutations
from pathlib import PurePosixPath

from sweeplet.api.model import FieldError, Json
from sweeplet.api.spec import ExperimentSpec
from sweeplet.search_space import build_scheduler, build_space
from sweeplet.workload.placeholders import REFERENCE, find_placeholders
from sweeplet.workload.storage import CHECKPOINT_DIR

_CONTAINER = "spec.template.spec.containers[0]"
_WITHIN_REACH = tuple(f"{_CONTAINER}.{field}[" for field in ("command", "args", "env"))
_OWN_VOLUMES = ("emptyDir", "ephemeral")
_CHECKPOINT_DIR = re.compile(r"\$\{trial\.checkpointDir(?::-([^}]*))?\}")
_PLACEHOLDER_NAME = re.compile(r"\$\{(.*?)(?::-.*|\.\.\.)?\}", re.DOTALL)
_OWN_NAMES = {"trial.name", "trial.number", "SWEEPLET_TRIAL", "metadata.name"}
_OWN_FIELD = re.compile(r"metadata\.(name|uid)\b|job-name|controller-uid|sweeplet\.dev/trial")


def find_file_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    if spec.metrics.file and not spec.metric_names:
        yield FieldError(
            "spec.metrics.file", "there is nothing to read. Add an objective or metrics.extra"
        )
    if not spec.has_params_file:
        return
    for path, placeholder in find_placeholders(spec.template):
        if placeholder.startswith("${trial.paramsFile") and not path.startswith(_WITHIN_REACH):
            yield FieldError(
                path,
                f"only the trial's container has {placeholder}. Use it in the first "
                "container's command, args or env values",
            )
    for outer, inner in permutations((each.name for each in spec.parameters), 2):
        if inner.startswith(f"{outer}."):
            yield FieldError(
                "spec.parameters",
                f"${{trial.paramsFile}} nests dotted names, so {outer} cannot "
                f"both be a value and hold {inner}. Rename one of them",
            )


def find_shared_file_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    """Refuse a `metrics.file` that trials which run at once would all write.

    Trials that run one at a time may share the file, since only what an attempt wrote is read.
    """
    if spec.metrics.file is None or spec.parallelism == 1 or spec.budget.trials == 1:
        return
    pod = spec.template["spec"]
    container = pod["containers"][0]
    file = _CHECKPOINT_DIR.sub(
        lambda match: CHECKPOINT_DIR if spec.checkpoints else match[1] or "", spec.metrics.file
    )
    path = _resolve(str(container.get("workingDir") or ""), file)
    if (mount := _find_mount(spec, container, path)) is None:
        return
    volume = next((v for v in pod.get("volumes") or () if v["name"] == mount.get("name")), None)
    if volume is None or len(volume) == 1 or any(kind in volume for kind in _OWN_VOLUMES):
        return
    inside = str(path.relative_to(_resolve(str(mount["mountPath"]))))
    names = _list_names([inside, volume, mount.get("subPath"), mount.get("subPathExpr")])
    names |= _follow_references(str(mount.get("subPathExpr")), container.get("env") or [])
    if not _tells_trials_apart(names, spec):
        yield FieldError(
            "spec.metrics.file",
            f"{spec.metrics.file} is on the volume {volume['name']}, where "
            "trials that run at once can read each other's results. Put ${trial.name} in the "
            "path, here and where the command writes it, or use a path outside the volume",
        )


def _resolve(*parts: str) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(posixpath.join(*parts)))


def _find_mount(spec: ExperimentSpec, container: Json, path: PurePosixPath) -> Json | None:
    """Return the innermost mount above the path. Sweeplet's own have no name here."""
    own = [CHECKPOINT_DIR, spec.code and container.get("workingDir")]
    mounts = [*(container.get("volumeMounts") or ()), *({"mountPath": each} for each in own)]
    places = {_resolve(str(each["mountPath"])): each for each in mounts if each.get("mountPath")}
    return next((places[place] for place in (path, *path.parents) if place in places), None)


def _list_names(node: object) -> set[str]:
    matches = (_PLACEHOLDER_NAME.match(text) for _, text in find_placeholders(node))
    return {match[1] for match in matches if match}


def _follow_references(text: str, env: list[Json]) -> set[str]:
    """Return the variables, placeholders and pod fields that the `$(NAME)` in a text stand for."""
    names = set(REFERENCE.findall(text))
    for entry in reversed(env):
        if entry["name"] in names:
            value = str(entry.get("value"))
            names |= {*REFERENCE.findall(value), *_list_names(value)}
            if _OWN_FIELD.search(json.dumps(entry.get("valueFrom"))):
                names.add("metadata.name")
    return names


def _tells_trials_apart(names: set[str], spec: ExperimentSpec) -> bool:
    """Whether a path made of these names differs for every trial.

    Under repeats, points share their seeds. Under PBT, several members may have one point.
    """
    varying = {f"params.{d.name}" for d in build_space(spec).dimensions if d.count != 1}
    has_point = (
        bool(spec.parameters) and varying <= names and not build_scheduler(spec).repeats_points
    )
    has_seed = not names.isdisjoint({"trial.seed", "SWEEPLET_SEED"})
    if names & _OWN_NAMES:
        return True
    if spec.search.repeats > 1:
        return has_point and (has_seed or not names.isdisjoint({"trial.repeat", "SWEEPLET_REPEAT"}))
    return has_point or has_seed
