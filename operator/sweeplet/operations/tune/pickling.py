"""A function as a pickle, with a digest that is the same in any kernel, and what it refers to."""

import dis
import functools
import hashlib
import inspect
import linecache
import marshal
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
from cloudpickle.cloudpickle import _DYNAMIC_CLASS_TRACKER_BY_ID

from sweeplet.operations.code.secrets import SecretScan
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.tune.modules import is_own

_PROTOCOL = 5
_CACHED = type(functools.cache(print))
_MEANING = (
    *("co_name", "co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_exceptiontable", "co_flags"),
)
"""What a piece of code does, as opposed to where it was written."""
_CATCHES_IMPORTS = {"ImportError", "ModuleNotFoundError", "Exception"}
_SECRET_VARIABLE = re.compile(r"(?i)(?:TOKEN|SECRET|PASSW(?:OR)?D|(?:API|ACCESS|SECRET)_?KEY)$")
_LEAST_SECRET, _MOST_SECRET = 8, 2**14


@dataclass
class Contents:
    """What a pickle holds and needs."""

    digest: str = ""
    modules: set[str] = field(default_factory=set)
    """Those that it refers to or may import."""
    imports: set[str] = field(default_factory=set)
    """Those that its functions import as they run, with no fallback."""
    sources: dict[str, dict[int, str]] = field(default_factory=dict)
    """The lines of its functions, by file and number."""
    variables: dict[str, Any] = field(default_factory=dict)
    """The globals and closures that its functions use."""
    texts: dict[str | bytes, str | bytes] = field(default_factory=dict)
    """Each string, as the one object that stands for all that equal it."""
    settings: list[str] = field(default_factory=list)
    """The strings in small dicts, each after its key."""


def write_pickle(value: object, path: Path) -> Contents:
    contents = Contents()
    try:
        with path.open("wb") as file:
            _Pickler(file, contents).dump(value)
        contents.digest = _digest(value, contents)
    except OSError as error:
        raise SweepletError(f"cannot write the function to {path}: {error}") from None
    except Exception as error:  # An object's own methods may raise anything.
        raise SweepletError(
            f"{_find_unpicklable(contents)} cannot be pickled ({error}). Create or open it inside "
            "the function"
        ) from error
    return contents


def find_secret(contents: Contents) -> str | None:
    """Say where the pickle or its source seems to hold a secret, without quoting it."""
    for name, value in os.environ.items():
        is_secret = _SECRET_VARIABLE.search(name) and len(value) >= _LEAST_SECRET
        if is_secret and any(value in text for text in contents.texts if isinstance(text, str)):
            return f"the function has captured the value of ${name}"
    places = {
        f"the variable {name}": [f"{name} = {value!r}"]
        for name, value in contents.variables.items()
        if isinstance(value, str) and len(value) <= _MOST_SECRET
    }
    places["the function's source"] = [
        line for lines in contents.sources.values() for line in lines.values()
    ]
    texts = (t if isinstance(t, str) else t.decode("latin-1") for t in contents.texts)
    places["what the function has captured"] = [*contents.settings, *texts]
    for place, lines in places.items():
        scan = SecretScan()
        for line in lines:
            scan.feed(f"{line}\n".encode(errors="replace"))
        scan.finish()
        if scan.token or scan.has_private_key:
            return f"{place} seems to hold {scan.token[1] if scan.token else 'a private key'}"
    return None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles as cloudpickle does, and notes what it meets."""

    def __init__(self, file: Any, contents: Contents) -> None:
        super().__init__(file, protocol=_PROTOCOL)
        self._contents = contents

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # Cloudpickle would drop the name of its file.
            if is_own(Path(value.co_filename)):
                self._note_code(value)
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, _CACHED) and value.__module__ == "__main__":
            return functools.lru_cache(**value.cache_parameters()), (value.__wrapped__,)
        if reference := _find_shared_state(value):
            return getattr, reference
        reduced = super().reducer_override(value)
        if isinstance(value, ModuleType):
            self._contents.modules.add(value.__name__)
        elif isinstance(value, FunctionType) and reduced is not NotImplemented:
            self._contents.variables.update(_list_variables(value))
        elif callable(value) and isinstance(name := getattr(value, "__module__", None), str):
            self._contents.modules.add(name)
        return reduced

    def _note_code(self, code: CodeType) -> None:
        for each in _walk(code):
            steps = list(dis.get_instructions(each))
            # Two steps before an import comes its level, which is 0 unless it is relative.
            pairs = zip(steps, steps[2:], strict=False)
            names = {
                s.argval for level, s in pairs if s.opname == "IMPORT_NAME" and not level.argval
            }
            self._contents.modules |= names
            self._contents.imports |= set() if _CATCHES_IMPORTS & {*each.co_names} else names
            for number in filter(None, (number for _, _, number in each.co_lines())):
                if line := linecache.getline(each.co_filename, number):
                    self._contents.sources.setdefault(each.co_filename, {})[number] = line


class _Digester(_Pickler):
    """Pickles without what differs between two runs of a cell. Nothing could load the result.

    That is the cell's name and lines, the order of sets, the ids that cloudpickle and torch make
    up, and which equal strings are one object.
    """

    def persistent_id(self, value: Any) -> Any:
        kind = type(value)
        if kind is str or kind is bytes:
            if value in _DYNAMIC_CLASS_TRACKER_BY_ID:
                return "class"
            if kind is bytes and len(value) > _MOST_SECRET:
                return None
            return self._contents.texts.setdefault(value, value)
        if (kind is set or kind is frozenset) and all(map(_is_plain, value)):
            return [kind.__name__, *sorted(value, key=repr)]
        if kind is dict and len(value) <= 256:
            pairs = ((k, v) for k, v in value.items() if type(k) is str and type(v) is str)
            self._contents.settings += [f"{k}: {v!r}" for k, v in pairs if len(v) <= 256]
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return tuple, ([getattr(value, name) for name in _MEANING],)
        if type(value).__module__ == "torch.storage" and not isinstance(value, type):
            storage = getattr(value, "_untyped_storage", value)  # `untyped()` would warn.
            data = sys.modules["torch"].ByteTensor().set_(storage.cpu())
            return tuple, ([str(getattr(value, "dtype", "")), data.numpy()],)
        reduced = super().reducer_override(value)
        if isinstance(value, FunctionType) and reduced is not NotImplemented:
            reduced[1][1].pop("__file__", None)
            reduced[2][1].pop("_cloudpickle_submodules", None)  # It goes by what is imported.
        elif isinstance(value, type) and isinstance(reduced, tuple) and reduced[2:]:
            for name in ("__firstlineno__", "__slotnames__"):
                reduced[2][0].pop(name, None)
        return reduced


def _digest(value: object, contents: Contents) -> str:
    digest = hashlib.sha256()
    _Digester(SimpleNamespace(write=digest.update), contents).dump(value)
    return digest.hexdigest()


def _is_plain(value: object) -> bool:
    """Whether its `repr` is the same in any process."""
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | bytes | int | float | Enum | PurePath | type | None)


def _find_shared_state(value: Any) -> tuple[ModuleType, str] | None:
    """Find what `from random import gauss` gives. A copy would bring this process's state along."""
    if value is os.environ:
        return os, "environ"
    name = getattr(value, "__name__", "") if inspect.isroutine(value) else ""
    for module in filter(None, map(sys.modules.get, ("random", "numpy.random"))):
        if name and vars(module).get(name) is value and hasattr(value, "__self__"):
            return module, name
    return None


def _walk(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk(constant)


def _list_variables(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for step in (step for code in _walk(function.__code__) for step in dis.get_instructions(code)):
        if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
            yield step.argval, function.__globals__[step.argval]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is empty.
            yield name, cell.cell_contents


def _find_unpicklable(contents: Contents) -> str:
    """Name the innermost variable that fails, since a function fails with all that it uses."""
    for name, value in reversed(contents.variables.items()):
        try:
            _Pickler(SimpleNamespace(write=id), Contents()).dump(value)
        except Exception:
            return f"the function uses {name}, which"
    return "the function holds something that"
