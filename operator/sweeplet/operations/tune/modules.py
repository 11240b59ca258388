"""The modules that a function needs and that are not installed, such as those beside a notebook."""

import ast
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

_PROVIDED = {"__main__", "sweeplet", "cloudpickle", *sys.builtin_module_names}


class OwnModule(NamedTuple):
    file: Path
    base: Path
    """The folder that it is imported from."""
    tree: ast.Module

    @property
    def name(self) -> str:
        parts = self.file.relative_to(self.base).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")


def find_own_modules(names: Iterable[str]) -> list[OwnModule]:
    """Return those among these, and those that they import. A package comes whole."""
    found, seen, wanted = [], set(_PROVIDED), list(names)
    while wanted:
        if (top := wanted.pop().partition(".")[0]) in seen:
            continue
        seen.add(top)
        for file, base in _locate(top):
            tree = ast.Module([], [])
            with suppress(SyntaxError, ValueError):  # The trial will say so, if it imports it.
                tree = ast.parse(file.read_bytes())
            found.append(OwnModule(file, base, tree))
            wanted += _list_imports(tree)
    return sorted(found, key=lambda each: each.file)


def list_changed_constants(module: OwnModule) -> Iterator[str]:
    """Yield the constants that are not in this process what they are in the file."""
    names = (node for node in ast.walk(module.tree) if isinstance(node, ast.Name))
    stores = Counter(name.id for name in names if isinstance(name.ctx, ast.Store))
    loaded = getattr(sys.modules.get(module.name), "__dict__", {})
    for statement in module.tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(value)) if stores[name] == 1:
                now = loaded.get(name, value)
                if type(now) is not type(value) or now != value:
                    yield f"{module.name}.{name}"


def _locate(name: str) -> Iterator[tuple[Path, Path]]:
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):  # It was made in memory, and so is pickled whole.
        return
    if spec is None:
        return
    if spec.submodule_search_locations is None:
        file = Path(spec.origin or "").absolute()
        if file.suffix == ".py" and file.is_file() and is_own(file):
            yield file, file.parent
        return
    for folder in filter(is_own, (Path(p).absolute() for p in spec.submodule_search_locations)):
        files = [path for path in _list_package(folder) if path.is_file()]
        # What was compiled for this machine has to be installed for the trials' own.
        if not any(path.name.endswith(tuple(EXTENSION_SUFFIXES)) for path in files):
            yield from ((path, folder.parent) for path in files if path.suffix == ".py")


def _list_package(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir() if folder.is_dir() else ():
        if not path.is_dir():
            yield path
        elif path.name.isidentifier() and not path.is_symlink() and is_own(path):
            yield from _list_package(path)


def is_own(path: Path) -> bool:
    """Whether it is no part of Python or of an installed library."""
    is_standard = path.resolve().is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    return not is_standard and {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _list_imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
