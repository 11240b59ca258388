"""The Experiment that a command and its flags describe."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.model import Json
from sweeplet.api.names import API_VERSION
from sweeplet.api.units import parse_quantity
from sweeplet.convert.common import DEFAULT_TRIALS
from sweeplet.convert.quick.command import parse_command
from sweeplet.convert.quick.distributions import BadArgument
from sweeplet.manifests.schema import find_manifest_errors

_LEAST_MEMORY = 4 * 2**20
_FLAGS_BY_FIELD = {
    "metadata.name": "--name",
    "spec.objectives": "--minimize or --maximize",
    "spec.budget.trials": "--trials",
    "spec.parallelism": "--parallelism",
    "spec.template.spec.containers[0].image": "--image",
    "spec.template.spec.containers[0].command": "the command",
}


@dataclass(frozen=True, kw_only=True)
class Flags:
    """The flags of `sweeplet run` that describe a search. Each is None unless it was given."""

    image: str | None
    minimize: Sequence[str] | None
    maximize: Sequence[str] | None
    trials: int | None
    name: str | None
    parallelism: int | None
    gpus: int | None
    memory: str | None
    cpu: str | None
    workers: bool | None

    @property
    def given(self) -> list[str]:
        return [f"--{name}" for name, value in vars(self).items() if value is not None]


def build_manifest(flags: Flags, arguments: Sequence[str]) -> tuple[Json, list[str]]:
    """Return a valid manifest and its warnings, or raise BadArgument."""
    if not arguments:
        raise BadArgument("the command is missing. Put it last, as in: -- python train.py")
    if not flags.image:
        raise BadArgument("--image is missing. Put it before the command: --image python:3.12")
    if not (flags.minimize or flags.maximize):
        raise BadArgument("name the metric that the command prints, with --minimize or --maximize")
    if any(re.search("[\ud800-\udfff]", each) for each in arguments):
        raise BadArgument("an argument is not UTF-8, which Kubernetes needs. Write it in UTF-8")
    command = parse_command(arguments)
    container: Json = {"name": "trial", "image": flags.image, "command": command.words}
    if resources := _build_resources(flags):
        container["resources"] = resources
    directions = {"Minimize": flags.minimize or (), "Maximize": flags.maximize or ()}
    spec = {
        "objectives": [{"metric": m, "direction": d} for d, ms in directions.items() for m in ms],
        "parameters": command.parameters or None,
        "budget": {"trials": flags.trials or DEFAULT_TRIALS},
        "parallelism": flags.parallelism,
        "workers": {} if flags.workers else None,
        "template": {"spec": {"containers": [container]}},
    }
    manifest = {
        "apiVersion": API_VERSION,
        "kind": "Experiment",
        "metadata": {"name": _name_after_script(arguments) if flags.name is None else flags.name},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }
    _validate(manifest, command.sources)
    return manifest, command.warnings


def name_by_content(manifest: Json, code: str | None) -> str:
    """Return a name that ends in a hash of the search, so that the same command continues it.

    The budget, the parallelism and the resources are not hashed, since they change no result.
    """
    spec = manifest["spec"]
    container = spec["template"]["spec"]["containers"][0]
    search = spec["objectives"], spec.get("parameters"), container["image"], container["command"]
    return f"{manifest['metadata']['name']}-{fingerprint(*search, code)[:5]}"


def _name_after_script(arguments: Sequence[str]) -> str:
    modules = (after for before, after in pairwise(arguments) if before == "-m")
    scripts = (each for each in arguments if re.fullmatch(r"[\w./-]+\.(py|sh|R|jl|js)", each))
    chosen = PurePosixPath(next(scripts, "")).stem or next(
        modules, PurePosixPath(arguments[0]).name
    )
    return re.sub("[^a-z0-9]+", "-", chosen.lower())[:30].strip("-") or "search"


def _build_resources(flags: Flags) -> Json:
    if flags.memory is not None and (parse_quantity(flags.memory) or 0) < _LEAST_MEMORY:
        raise BadArgument(f"--memory {flags.memory:.40}: write at least 4Mi, as in 512Mi or 8Gi")
    if flags.cpu is not None and (parse_quantity(flags.cpu) or 0) <= 0:
        raise BadArgument(f"--cpu {flags.cpu:.40}: write a number of cores, as in 2 or 500m")
    amounts: dict[str, Json] = {
        "requests": {"cpu": flags.cpu, "memory": flags.memory},
        "limits": {"memory": flags.memory, "nvidia.com/gpu": flags.gpus},
    }
    return {
        kind: {resource: amount for resource, amount in each.items() if amount}
        for kind, each in amounts.items()
        if any(each.values())
    }


def _validate(manifest: Json, sources: Sequence[str]) -> None:
    """Raise BadArgument for the first error, naming what the user typed in place of its field."""
    if errors := find_manifest_errors(manifest):
        path, problem = errors[0]
        typed = _FLAGS_BY_FIELD | {f"spec.parameters[{i}]": s for i, s in enumerate(sources)}
        place = next((text for field, text in typed.items() if path.startswith(field)), path)
        raise BadArgument(f"{place:.200}: {problem}")
