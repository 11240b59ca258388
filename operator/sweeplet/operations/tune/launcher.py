"""The command of a tuned function's trials. It is shipped beside the pickle, and never imported.

It stays with its Experiment through upgrades, so it uses only what `sweeplet.trial` makes public.
It must parse in Python 3.9, to say that the versions differ.
"""

from __future__ import annotations

import gc
import importlib
import json
import linecache
import os
import pickle
import random
import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

HERE = Path(__file__).resolve().parent


class CannotLoad(Exception):
    """The client knows this error by its name."""


def main() -> None:
    # Python's own hook reads only files, and a notebook's cell is none. The helper wraps this one.
    sys.excepthook = traceback.print_exception
    from sweeplet import trial

    facts = json.loads((HERE / "facts.json").read_bytes())
    sys.path[1:1] = [str(HERE.parent / folder) for folder in facts["path"]]
    check(facts)
    unload()
    gc.collect()
    gc.freeze()  # Later collections pass over the libraries, and so take no time.
    steps: dict[str, int] = {}
    report = trial.report

    def report_and_note(step: int, **metrics: Any) -> None:
        report(step, **metrics)
        steps.update(dict.fromkeys(metrics, int(step)))

    def attempt() -> None:
        steps.clear()
        unload()
        gc.collect()
        seed(trial.seed())
        call = load(facts)
        point = restore_types(json.loads(os.environ["SWEEPLET_PARAMS"]), call)
        result = call["function"](point) if call["takes_dict"] else call["function"](**point)
        if result is not None and not trial.should_stop():
            objective = call["objective"]
            metrics = read_result(result, objective)
            last = steps.get(objective)
            report(trial.fidelity(max([1, *steps.values()])) if last is None else last, **metrics)

    trial.report = report_and_note
    trial.serve(attempt)


def check(facts: dict[str, Any]) -> None:
    """Fail before `trial.serve` if no trial could run, which halts the search at once."""
    python = ".".join(map(str, sys.version_info[:2]))
    if python != facts["python"]:
        raise CannotLoad(
            f"the function comes from Python {facts['python']}, and the image has Python {python}. "
            f"Use an image with the same version, such as python:{facts['python']}"
        )
    try:
        load(facts)
        for name in facts["imports"]:
            importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise CannotLoad(
            f"the function needs the module {error.name}, which is not installed where trials "
            "run. List its package in requirements=, or use an image that has it"
        ) from None  # The operator would name the cause instead.
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise CannotLoad(
            f"the function cannot be loaded where trials run. In {Path(frame.filename).name}, "
            f"line {frame.lineno}: {type(error).__name__}: {error}"
        ) from None


def load(facts: dict[str, Any]) -> dict[str, Any]:
    """Return a new copy of the function and of all that it has captured."""
    for file, numbered in facts["sources"].items():
        lines = [numbered.get(str(n), "\n") for n in range(1, max(map(int, numbered)) + 1)]
        linecache.cache[file] = 0, None, lines, file
    notebook = sys.modules["__main__"] = ModuleType("__main__")
    with (HERE / "function.pickle").open("rb") as file:
        call = dict(pickle.load(file))
    # `pickle` looks for a notebook's classes there, as when the function saves a checkpoint.
    classes = get_loaded_classes().values()
    vars(notebook).update({c.__name__: c for c in classes if c.__module__ == "__main__"})
    return call


def unload() -> None:
    """Forget the shipped modules and classes, so that no trial sees what another did to them."""
    get_loaded_classes().clear()
    root, own = f"{HERE.parent}{os.sep}", f"{HERE}{os.sep}"
    shipped = set()
    for name, module in list(sys.modules.items()):
        with suppress(AttributeError, TypeError):  # A lazy module would load on `getattr`.
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if file.startswith(root) and file.endswith(".py") and not file.startswith(own):
                shipped.add(name.partition(".")[0])
    for name in [name for name in sys.modules if name.partition(".")[0] in shipped]:
        del sys.modules[name]


def get_loaded_classes() -> Any:
    """Return the table by which cloudpickle gives the same class when it loads one again."""
    return importlib.import_module("cloudpickle.cloudpickle")._DYNAMIC_CLASS_TRACKER_BY_ID


def seed(number: int) -> None:
    """Seed the global generators, whose state would otherwise come from the trial before."""
    random.seed(number)
    if "numpy" in sys.modules:
        importlib.import_module("numpy.random").seed(number)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(number)


def restore_types(point: dict[str, Any], call: dict[str, Any]) -> dict[str, Any]:
    """Return the values as they were declared. JSON has no tuples, and may write 1.0 as 1."""
    for name, value in point.items():
        if name in call["floats"]:
            point[name] = float(value)
        for plain, declared in call["choices"].get(name, ()):
            if plain == value and isinstance(plain, bool) == isinstance(value, bool):
                point[name] = declared
    return point


def read_result(result: Any, objective: str) -> dict[str, float]:
    """Return the numbers in what the function returned, the objective first."""
    given = result if isinstance(result, Mapping) else {objective: result}
    metrics = {}
    for name in sorted(given, key=lambda name: name != objective):
        with suppress(TypeError, ValueError, RuntimeError):
            value = given[name].item() if hasattr(given[name], "item") else given[name]
            if isinstance(name, str) and not isinstance(value, (bool, str, bytes)):
                metrics[name] = float(value)
    if objective in given and objective not in metrics:
        raise TypeError(
            f"the function returned a {type(given[objective]).__name__} for {objective}. "
            "Return one number, or a dict of numbers by metric"
        )
    return {name: value for name, value in metrics.items() if name not in ("step", "sweeplet")}


if __name__ == "__main__":
    main()
