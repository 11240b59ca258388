"""The code that is shipped for a function: its pickle, its own modules, and what loads them."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cloudpickle

from sweeplet.api.names import FUNCTION_FOLDER
from sweeplet.operations.arguments import expand_home
from sweeplet.operations.caller import Caller
from sweeplet.operations.code.bundle import Bundle, find_folder, format_names, pack_files
from sweeplet.operations.code.requirements import add_requirements, locate_requirements
from sweeplet.operations.code.selection import Verdict, select_files
from sweeplet.operations.code.unsent import list_unsent_files
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.tune.modules import find_own_modules, list_changed_constants
from sweeplet.operations.tune.pickling import Contents, find_secret, write_pickle

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True)
class Package:
    folder: Path
    verdicts: Mapping[str, Verdict]
    digest: str
    """Of all that can change a value. The bundle's own differs with each kernel."""
    requirements: str | None
    source: Path | None
    """The user's folder, from which a local trial gets the files that are not sent."""

    @property
    def command(self) -> list[str]:
        """It holds the digest, so that the Experiment's name and version do."""
        return ["python3", f"{FUNCTION_FOLDER}/main.py", self.digest]

    def pack(self) -> Bundle:
        bundle = replace(pack_files(self.folder, self.verdicts), folder=self.source)
        return add_requirements(bundle, self.requirements) if self.requirements else bundle


@contextmanager
def gather(
    caller: Caller, call: object, *, code: str | None, requirements: str | None, allow_secrets: bool
) -> Iterator[Package]:
    """Yield a temporary folder with all that trials need to make the call."""
    with TemporaryDirectory(prefix="sweeplet-") as temporary:
        folder = Path(temporary).resolve()
        (ours := folder / FUNCTION_FOLDER).mkdir()
        contents = write_pickle(call, ours / "function.pickle")
        if not allow_secrets and (secret := find_secret(contents)):
            raise SweepletError(
                f"{secret}. Nothing was sent, since others could read it where code is kept. Read "
                "it inside the function, from a variable or a file that trials have. If it may "
                "be sent, pass allow_secrets=True"
            )
        try:
            root = None if code is None else find_folder(code)
            verdicts, path = _gather_files(caller, folder, contents, root)
            if requirements is not None and code is not None:
                requirements = locate_requirements(requirements, code)
            elif requirements is not None:
                file = expand_home(requirements).resolve()
                _copy(file, folder / (requirements := file.name))
                verdicts[requirements] = Verdict.NAMED
            files = [[name, _hash_file(folder / name)] for name in sorted(verdicts)]
            if caller.local_folder and (seen := root or caller.local_folder):
                # Modules count only if the function imports them, and then they were sent.
                known = {*verdicts, *(each.name for each in seen.glob("*.py"))}
                files += map(list, list_unsent_files(seen, known).items())
            _add_launcher(ours, contents, path)
        except OSError as error:
            raise SweepletError(f"cannot copy {error.filename}: {error.strerror}") from None
        if allow_secrets:
            verdicts = dict.fromkeys(verdicts, Verdict.VOUCHED)
        verdicts |= {str(p.relative_to(folder)): Verdict.VOUCHED for p in ours.rglob("*.*")}
        digest = hashlib.sha256(json.dumps([PYTHON, contents.digest, files, requirements]).encode())
        verdicts = dict(sorted(verdicts.items()))
        yield Package(folder, verdicts, digest.hexdigest()[:16], requirements, root)


def _gather_files(
    caller: Caller, folder: Path, contents: Contents, root: Path | None
) -> tuple[dict[str, Verdict], list[str]]:
    """Copy the user's files. Return their verdicts, and the folders to import modules from."""
    verdicts = _gather_folder(caller, folder, root) if root else {}
    path = {".": None}
    for module in find_own_modules(contents.modules):
        # Within the folder it keeps its place, so that it finds the files beside it.
        base = module.base.resolve()
        place = base.relative_to(root) if root and base.is_relative_to(root) else Path()
        name = str(place / module.file.relative_to(module.base))
        path[str(place)] = None
        (folder / name).unlink(missing_ok=True)
        _copy(module.file.resolve(), folder / name)
        verdicts.setdefault(name, Verdict.NAMED)
        if changed := list(list_changed_constants(module)):
            caller.warn(
                f"trials import {module.file.name} as it is on disk, so they will not see the "
                f"value that {format_names(changed)} has here"
            )
    return verdicts, list(reversed(path))


def _gather_folder(caller: Caller, folder: Path, root: Path) -> dict[str, Verdict]:
    """Copy what `--code` would send, less the calling script and notebooks, which keep changing."""
    verdicts, script = select_files(root), getattr(sys.modules["__main__"], "__file__", "")
    sent = {}
    for name, verdict in verdicts.items():
        file = (root / name).resolve()
        is_caller = name.endswith(".ipynb") or file == Path(script).resolve()
        if verdict.is_sent and not is_caller and file.is_relative_to(root) and file.exists():
            _copy(root / name, folder / name)
            sent[name] = verdict
    left_out = Bundle(
        b"",
        "",
        secrets=tuple(name for name, each in verdicts.items() if each is Verdict.SECRET),
        ignored=tuple(name for name, each in verdicts.items() if each is Verdict.IGNORED_BY_GIT),
    )
    for line in () if caller.local_folder else left_out.describe_left_out():
        caller.warn(line)
    return sent


def _add_launcher(folder: Path, contents: Contents, path: list[str]) -> None:
    _copy(Path(__file__).with_name("launcher.py"), folder / "main.py")
    for file in Path(cloudpickle.__file__).parent.glob("*.py"):
        _copy(file.resolve(), folder / "cloudpickle" / file.name)
    facts = {
        "python": PYTHON,
        "path": path,
        "imports": sorted(contents.imports),
        "sources": contents.sources,
    }
    (folder / "facts.json").write_text(json.dumps(facts))


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target.symlink_to(os.path.relpath(source.resolve(), source.parent))
    else:
        shutil.copy(source, target)


def _hash_file(path: Path) -> str:
    if path.is_symlink():
        return str(path.readlink())
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
