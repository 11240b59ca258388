"""The Experiment that a command and its flags describe."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.model import Json
from sweeplet.api.names import API_VERSION
from sweeplet.convert.quick.command import Command, parse_command
from sweeplet.convert.quick.distributions import BadArgument
from sweeplet.convert.quick.flags import Flags, build_spec
from sweeplet.manifests.schema import find_manifest_errors

_FLAGS_BY_FIELD = {
    "metadata.name": "--name",
    "spec.objectives": "--minimize or --maximize",
    "spec.metrics": "--metric",
    "spec.budget.trials": "--trials",
    "spec.parallelism": "--parallelism",
    "spec.search.sampler": "--sampler",
    "spec.search.scheduler": "--scheduler",
    "spec.fidelity": "--fidelity",
    "spec.notify": "--notify",
    "spec.timeouts": "--timeout",
    "spec.checkpoints.claimName": "--claim",
    "spec.checkpoints.url": "--url",
    "spec.template.spec.containers[0].image": "--image",
    "spec.template.spec.containers[0].command": "the command",
    "spec.template.spec.containers[0].args": "the command",
    "spec.template.spec.containers[0].env": "--env",
}
# How the messages of rules that span several fields read to someone who wrote no manifest.
_IN_FLAGS = {
    "spec.fidelity": "--fidelity",
    "spec.checkpoints": "--claim or --url",
    "checkpoints.claimName or url": "--claim or --url",
    "search.scheduler": "--scheduler",
    "fidelity.max must be at least eta times fidelity.min": "in --fidelity NAME=MIN..MAX, "
    "MAX must be at least 3 times MIN",
    "interval must be below fidelity.max": "in --fidelity NAME=MIN..MAX, MIN must be below MAX",
    "a Grid needs a step on every Float parameter": "--sampler Grid needs a step in every "
    "range that is not whole, as in uniform(0,1,0.25)",
    "CMAES takes": "--sampler CMAES takes",
    "PriorBand needs": "--sampler PriorBand needs",
    "this scheduler": "this --scheduler",
    "the sampler only draws": "--sampler only draws",
}


def build_manifest(flags: Flags, arguments: Sequence[str]) -> tuple[Json, list[str]]:
    """Return a valid manifest and its warnings, or raise BadArgument."""
    if not arguments:
        raise BadArgument("the command is missing. Put it last, as in: -- python train.py")
    if not flags.image:
        raise BadArgument("--image is missing. Put it before the command: --image python:3.12")
    if not (flags.minimize or flags.maximize):
        raise BadArgument("name the metric that the command prints, with --minimize or --maximize")
    if any(re.search("[\ud800-\udfff]", each) for each in (*arguments, *(flags.env or ()))):
        raise BadArgument("an argument is not UTF-8, which Kubernetes needs. Write it in UTF-8")
    command = parse_command(arguments)
    return assemble_manifest(flags, command, _name_after_script(arguments)), command.warnings


def assemble_manifest(flags: Flags, command: Command, default_name: str) -> Json:
    """Return the valid manifest for a command whose parameters are known, or raise BadArgument."""
    manifest = {
        "apiVersion": API_VERSION,
        "kind": "Experiment",
        "metadata": {"name": default_name if flags.name is None else flags.name},
        "spec": build_spec(flags, command.words, command.parameters),
    }
    _validate(manifest, command.sources)
    return manifest


def name_by_content(manifest: Json, code: str | None) -> str:
    """Return a name that ends in a hash of the search, so that the same command continues it.

    It covers what changes a trial's value, and what cannot be edited. The rest, such as the
    budget, the store or the most that a trial trains, is changed in the search that exists.
    """
    spec = manifest["spec"]
    container = spec["template"]["spec"]["containers"][0]
    search = (
        spec["objectives"],
        spec.get("parameters"),
        container["image"],
        container.get("command"),
    )
    optional = {
        "args": container.get("args"),
        "env": container.get("env"),
        "scheduler": spec.get("search", {}).get("scheduler"),
        "fidelity": spec.get("fidelity") and spec["fidelity"] | {"max": None},
    }
    # What is not given adds nothing, so a new flag renames no search.
    given = [[key, value] for key, value in optional.items() if value]
    return f"{manifest['metadata']['name']}-{fingerprint(*search, code, *given)[:5]}"


def _name_after_script(arguments: Sequence[str]) -> str:
    modules = (after for before, after in pairwise(arguments) if before == "-m")
    scripts = (each for each in arguments if re.fullmatch(r"[\w./-]+\.(py|sh|R|jl|js)", each))
    chosen = PurePosixPath(next(scripts, "")).stem or next(
        modules, PurePosixPath(arguments[0]).name
    )
    return re.sub("[^a-z0-9]+", "-", chosen.lower())[:30].strip("-") or "search"


def _validate(manifest: Json, sources: Sequence[str]) -> None:
    """Raise BadArgument for the first error, naming what the user typed in place of its field."""
    if errors := find_manifest_errors(manifest):
        path, problem = errors[0]
        for words, in_flags in _IN_FLAGS.items():
            problem = problem.replace(words, in_flags)
        typed = _FLAGS_BY_FIELD | {f"spec.parameters[{i}]": s for i, s in enumerate(sources)}
        place = next((text for field, text in typed.items() if path.startswith(field)), path)
        raise BadArgument(problem if place == "spec" else f"{place:.200}: {problem}")
