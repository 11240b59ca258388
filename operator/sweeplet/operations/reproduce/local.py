"""An attempt's command, made ready to run on the user's own machine."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from sweeplet.api.model import Json
from sweeplet.api.packages import find_packages
from sweeplet.api.trial import Checkpoint
from sweeplet.operations.caller import Caller
from sweeplet.operations.code.shipping import download
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.reproduce.original import Original
from sweeplet.protocol.pod import (
    PACKAGES_VARIABLE,
    PARAMS_DIR,
    POD_UID_VARIABLE,
    POD_VARIABLE,
    WANTED_VARIABLE,
)
from sweeplet.protocol.references import expand
from sweeplet.runner.child import CannotStart
from sweeplet.runner.params_file import write_params_file
from sweeplet.terminal_text import quote_for_shell
from sweeplet.workload.runner import find_trial_command, uses_runner

_ONLY_IN_THE_POD = (
    "PATH",
    "HOME",
    "SWEEPLET_TERMINATION_LOG",
    PACKAGES_VARIABLE,
    POD_VARIABLE,
    POD_UID_VARIABLE,
    WANTED_VARIABLE,
)
_SOURCES = {
    "secretKeyRef": "Secret",
    "secretRef": "Secret",
    "configMapKeyRef": "ConfigMap",
    "configMapRef": "ConfigMap",
}


@dataclass(frozen=True)
class LocalCommand:
    words: list[str]
    variables: dict[str, str]
    directory: Path
    differences: list[str]

    def format_for_shell(self) -> str:
        words = ["env", *(f"{name}={value}" for name, value in self.variables.items()), *self.words]
        line = " ".join(map(quote_for_shell, words))
        return f"(cd {quote_for_shell(str(self.directory))} && {line})"

    def run(self) -> int:
        environment = os.environ | self.variables | {"PWD": str(self.directory)}
        try:
            code = subprocess.call(self.words, cwd=self.directory, env=environment)
        except OSError as error:
            raise SweepletError(
                f"cannot run {self.words[0]} here: {error.strerror}. Install it or activate its "
                "environment, or edit the command that --dry-run prints"
            ) from None
        return code if code >= 0 else 128 - code


def prepare_command(
    caller: Caller,
    original: Original,
    scratch: Path,
    code: Path | None,
    *,
    exported: Mapping[str, str],
) -> LocalCommand:
    """Build the command, with its files in `scratch`. `exported` fills each `$(NAME)`."""
    attempt, spec = original.attempt, original.experiment.spec
    alone = replace(original, attempt=attempt.but(ranks=None))
    job = alone.build_job(Checkpoint(url=str(scratch), path="checkpoint"))
    pod = job["spec"]["template"]["spec"]
    container = pod["containers"][0]
    if not container.get("command"):
        raise SweepletError(
            "the template has no command, and only the image knows its entrypoint. "
            "Reproduce it in the cluster, with neither --local nor --dry-run"
        )
    variables: dict[str, str] = {}
    # The kubelet leaves any other name alone, such as that in a shell's `$(PWD)`.
    declared = {entry["name"] for entry in container["env"]}
    known = {n: v for n, v in exported.items() if n in declared or container.get("envFrom")}

    def localize(text: str | None) -> str:
        return expand(text or "", known).replace(f"{PARAMS_DIR}/", f"{scratch}/")

    for entry in container["env"]:
        name = entry["name"]
        if not (entry.get("valueFrom") or name in _ONLY_IN_THE_POD):
            variables[name] = known[name] = localize(entry.get("value"))
    words = [*find_trial_command(container["command"]), *(container.get("args") or ())]
    try:
        write_params_file(variables)
    except CannotStart as error:
        raise SweepletError(str(error)) from None
    if spec.checkpoints:
        (scratch / "checkpoint").mkdir()
    if uses_runner(spec, attempt):
        paths = (variables.get("PYTHONPATH", os.environ.get("PYTHONPATH")), _copy_library(scratch))
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    if code is None and attempt.code:
        with caller.progress() as progress:
            download(
                caller.source, original.search, attempt.code, code := scratch / "code", progress
            )
    differences = [*_list_missing_variables(container), *_list_missing_parts(original, code)]
    return LocalCommand([*map(localize, words)], variables, code or Path.cwd(), differences)


def _copy_library(scratch: Path) -> str:
    """Copy `sweeplet.trial` and return its path, so that it can be imported as in a pod."""
    package = scratch / "lib" / "sweeplet"
    package.mkdir(parents=True)
    (package / "trial.py").write_bytes((files("sweeplet") / "trial.py").read_bytes())
    return str(package.parent)


def _list_missing_variables(container: Json) -> list[str]:
    def describe(origin: Json) -> str:
        named = (f"{kind} {origin[key]['name']}" for key, kind in _SOURCES.items() if key in origin)
        return f"from the {next(named, 'pod')}"

    missing = [
        f"{entry['name']} {describe(entry['valueFrom'])}"
        for entry in container["env"]
        if entry.get("valueFrom") and entry["name"] not in _ONLY_IN_THE_POD
    ]
    missing += [f"all {describe(origin)}" for origin in container.get("envFrom") or ()]
    if not missing:
        return []
    return [f"these variables are not fetched, so export them: {', '.join(missing)}"]


def _list_missing_parts(original: Original, code: Path | None) -> list[str]:
    pod, parts = original.experiment.spec.template["spec"], []
    if code is None:
        parts.append("the attempt's code is in its image, so this runs in the current folder")
    if packages := find_packages(original.experiment):
        pins = " ".join(pin.partition("#")[0] for pin in packages.pins)
        parts.append(f"its requirements are not installed here. It had: {pins or 'none'}")
    if ranks := original.attempt.ranks:
        parts.append(f"the attempt had {len(ranks)} pods, and this runs as rank 0 of 1")
    if mounts := pod["containers"][0].get("volumeMounts"):
        parts.append(f"nothing is mounted at {', '.join(each['mountPath'] for each in mounts)}")
    if others := [*(pod.get("initContainers") or ()), *pod["containers"][1:]]:
        parts.append(f"these containers do not run: {', '.join(each['name'] for each in others)}")
    return parts
