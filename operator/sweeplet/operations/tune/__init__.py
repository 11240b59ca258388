"""`tune`: search over the arguments of a Python function, which is pickled and runs on workers."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sweeplet.api.experiment import Experiment, ExperimentPhase
from sweeplet.api.model import Json
from sweeplet.convert.quick import BadArgument, Flags, name_by_content
from sweeplet.convert.quick.command import Command
from sweeplet.convert.quick.manifest import assemble_manifest
from sweeplet.operations.arguments import read_flags, read_optional_count
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment
from sweeplet.operations.cluster.requests import TrialChoice
from sweeplet.operations.code.requirements import STOCK_IMAGE
from sweeplet.operations.code.shipping import read_bundle
from sweeplet.operations.delete import delete
from sweeplet.operations.errors import ExperimentFailed, Missing, SweepletError, UsageError
from sweeplet.operations.locally import add_local_defaults
from sweeplet.operations.retry import retry
from sweeplet.operations.run import start
from sweeplet.operations.status import wait
from sweeplet.operations.tune.package import PYTHON, gather
from sweeplet.operations.tune.space import list_declared_choices, read_space, takes_dict
from sweeplet.results.missing_file import advise_on_missing_file

_BROKEN = (ExperimentPhase.HALTED, ExperimentPhase.FAILED)
_VERSION_IN_TAG = re.compile(r"(?:.*/)?python:(\d+\.\d+)\b")
_CANNOT_LOAD = re.compile(r"CannotLoad: (.*?)(?: \([^ ]+:\d+\))?$")


def read_options(options: Mapping[str, Any]) -> Flags:
    """Return the flags that `run`'s keyword arguments stand for. Here `trials` may be 0."""
    known = [name for name in vars(Flags()) if name != "workers"]
    if unknown := [name for name in options if name not in known]:
        raise UsageError(f"tune has no option {unknown[0]}. It takes {', '.join(known)}")
    flags = read_flags(**{**options, "trials": None})
    return replace(flags, trials=read_optional_count(options.get("trials"), "trials"))


def tune(
    caller: Caller,
    function: Callable[..., object],
    space: Any,
    flags: Flags,
    *,
    code: str | None,
    requirements: str | None,
    keep_results: bool,
    allow_secrets: bool,
    waits: bool,
    progress: bool,
) -> Experiment:
    """Start the search, or go on with it if the function and all that it uses are unchanged."""
    parameters, flags = read_space(space), _complete(caller, flags)
    _build_manifest(flags, ["python3"], parameters, function)  # Before the slow part.
    call = {
        "function": function,
        "takes_dict": takes_dict(function, parameters),
        "objective": [*(flags.minimize or ()), *(flags.maximize or ())][0],
        "floats": [each["name"] for each in parameters if each["type"] == "Float"],
        "choices": list_declared_choices(space),
    }
    with gather(
        caller, call, code=code, requirements=requirements, allow_secrets=allow_secrets
    ) as package:
        manifest = _build_manifest(flags, package.command, parameters, function)
        earlier = _find(caller, name := manifest["metadata"]["name"])
        is_edited = earlier is not None and _get_command(earlier) != package.command
        if earlier and is_edited and earlier.status.best and not keep_results:
            raise SweepletError(
                f"{name} has the results of another function, or of other data. Give another "
                "name, or none. To go on with those results, pass keep_results=True"
            )
        # Another pickle of the same function would be a new version.
        is_sent = earlier is not None and not is_edited and _has_code(caller, earlier)
        experiment = start(caller, manifest, None if is_sent else package.pack())[0]
    # To run the cell again after an error is to try again.
    if earlier and earlier.status.trials.failed and (is_edited or earlier.status.phase in _BROKEN):
        everything = TrialChoice(name, None, None, None)
        retry(caller, everything, overrides={}, parameters={}, code=None, dry_run=False)
    if not waits or flags.trials == 0:
        return experiment
    return _await(caller, name, is_new=earlier is None, progress=progress)


def _complete(caller: Caller, flags: Flags) -> Flags:
    if not (flags.minimize or flags.maximize):
        raise UsageError(
            'name what the function returns, as in minimize="loss" or maximize="score"'
        )
    flags = add_local_defaults(caller, flags)
    image = flags.image or STOCK_IMAGE
    stock = None if caller.local_folder else _VERSION_IN_TAG.match(image)
    if stock and stock[1] != PYTHON:
        raise SweepletError(
            f"the function comes from Python {PYTHON}, and {image} has Python {stock[1]}. Use an "
            f"image with the same version, such as {STOCK_IMAGE}"
        )
    return replace(flags, image=image, workers=True)


def _build_manifest(flags: Flags, words: list[str], parameters: list[Json], function: Any) -> Json:
    named = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    stem = re.sub("[^a-z0-9]+", "-", named.lower())[:30].strip("-") or "search"
    command = Command(words, parameters, [f"space[{each['name']!r}]" for each in parameters])
    try:
        manifest = assemble_manifest(flags, command, stem)
    except BadArgument as error:
        raise UsageError(str(error)) from None
    if flags.name is None:
        manifest["metadata"]["name"] = name_by_content(manifest, None)
    if flags.trials == 0:
        manifest["spec"]["budget"] = {"trials": 0}
    return manifest


def _find(caller: Caller, name: str) -> Experiment | None:
    with suppress(Missing):
        return find_experiment(caller.session, name)
    return None


def _get_command(experiment: Experiment) -> object:
    return experiment.spec.template["spec"]["containers"][0].get("command")


def _has_code(caller: Caller, experiment: Experiment) -> bool:
    with suppress(Missing):
        return bool((name := experiment.spec.code_name) and read_bundle(caller.session, name))
    return False


def _await(caller: Caller, name: str, *, is_new: bool, progress: bool) -> Experiment:
    """Wait for the search. A new one whose function cannot be loaded is deleted again."""
    try:
        return wait(caller, name, timeout=None, progress=progress)
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(
            f"The search {name} goes on. To follow it, call tune again. "
            f"To stop it: client.suspend({name!r})"
        )
        raise
    except ExperimentFailed as error:
        status, message = error.experiment.status, error.failure.message if error.failure else ""
        if is_new and not status.best and (found := _CANNOT_LOAD.search(message)):
            delete(caller, name)
            error.args = (found[1],)
        elif advice := advise_on_missing_file(error.experiment.spec, message):
            fix = 'To send the files that the function reads, pass code="."'
            error.args = (str(error).replace(advice, fix),)
        raise error from None
