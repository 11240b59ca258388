"""The `install` subcommand: the requirements, in a virtual environment that sees the image's own.

It runs in a container of its own, so nothing that pip prints can pass for a trial's output. It
writes only to an empty volume, so it needs neither root nor a writable image.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import Any

from sweeplet.protocol.packages import MAX_MESSAGE_BYTES, Packages, parse_packages
from sweeplet.protocol.pod import PACKAGES_VARIABLE, TERMINATED_CODE, find_message_file
from sweeplet.runner.package_cache import PackageCache, provide_driver
from sweeplet.runner.pip_process import InstallError, run_pip, run_step, say
from sweeplet.runner.requirements_file import prepare_requirements, read_variables

_DESCRIBE_PYTHON = """
import importlib.util, json, os, platform, site, sys
sites = [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages()
sites = [each for each in sites if os.path.isdir(each)]
print(json.dumps({
    "build": [sys.version, sys.executable, sys.platform, platform.machine(), platform.libc_ver()],
    "sites": sites,
    "installed": [sorted(n for n in os.listdir(each) if n.endswith("-info")) for each in sites],
    "standard": sorted(os.listdir(os.path.dirname(os.__file__))),
    "pip": bool(importlib.util.find_spec("pip")),
}))
"""


def install(arguments: list[str], dispatch: Callable[..., int]) -> int:
    """`install OPTION... -- unpack OPTION...`. The code is unpacked only if pip has to run."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(TERMINATED_CODE))
    parser = argparse.ArgumentParser()
    for name in ("file", "code", "python", "image", "cache"):
        parser.add_argument(f"--{name}", default="")
    for name in ("exactly", "prefer"):
        parser.add_argument(f"--{name}", type=parse_packages)
    end = arguments.index("--")
    options = parser.parse_args(arguments[:end])
    try:
        # The code may be in a store of its own.
        if urls := [word for word in (*arguments[end:], options.cache) if "://" in word]:
            provide_driver(urls[0].rpartition("=")[2], Path(os.environ[PACKAGES_VARIABLE]).parent)
        installer = _Installer(options, lambda: dispatch(*arguments[end + 1 :]))
        packages = installer.repeat(options.exactly) if options.exactly else installer.resolve()
        installer.tidy()
        if len(message := packages.to_message()) > MAX_MESSAGE_BYTES:
            count = len(packages.pins)
            raise InstallError(f"{count} packages are too many to record. Put some in the image")
    except (InstallError, OSError) as error:
        Path(find_message_file()).write_bytes(str(error).encode(errors="replace"))
        return 1
    Path(find_message_file()).write_text(message, encoding="ascii")
    return 0


def borrow(arguments: list[str], dispatch: Callable[..., int]) -> int:
    """`borrow FOLDER SUBCOMMAND URL...`: install the URL's driver if it is missing, and go on."""
    provide_driver(arguments[2], Path(arguments[0]))
    return dispatch(*arguments[1:])


class _Installer:
    def __init__(self, options: argparse.Namespace, unpack: Callable[[], int]) -> None:
        self._options, self._unpack = options, unpack
        self._target = Path(os.environ[PACKAGES_VARIABLE])
        self._scratch = self._target.with_name("scratch")
        self._scratch.mkdir(exist_ok=True)
        if not (program := shutil.which(options.python)):
            raise InstallError(f"there is no {options.python} to install for")
        self._program = str(Path(program).absolute())
        self._python = _describe_python(self._program)
        self._cache = PackageCache(options.cache) if options.cache else None

    def resolve(self) -> Packages:
        """Let pip choose the versions. The earlier ones stay, if they all still fit."""
        recipe = self._read_requirements()
        earlier: Packages | None = self._options.prefer
        if earlier and self._load(same := earlier._replace(recipe=recipe)):
            return same
        try:
            pins = self._run_pip(earlier.pins if earlier else ())
        except InstallError:
            if not earlier:
                raise
            say("Trying again without the versions that were installed before")
            pins = self._run_pip(())
        return self._save(Packages(recipe, pins))

    def repeat(self, packages: Packages) -> Packages:
        """Install the versions that are on record."""
        if self._load(packages):
            return packages
        self._read_requirements()
        recorded = {pin.partition("==")[0]: pin for pin in packages.pins}
        for pin in self._run_pip(packages.pins):
            if (was := recorded.get(pin.partition("==")[0], pin)) != pin:
                raise InstallError(
                    f"earlier trials had {was}, and its URL now gives {pin}. "
                    f"Name a commit or a fixed file in {self._options.file}"
                )
        return self._save(packages)

    def tidy(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _read_requirements(self) -> str:
        # Without a cluster, the two folders above the code are filled with links.
        (folder := self._scratch / "code/code/code").mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        if self._unpack():
            raise InstallError(Path(find_message_file()).read_text(errors="replace"))
        if not (file := Path(self._options.file)).is_file():
            raise InstallError(f"{file} is not in the code that was sent")
        return prepare_requirements(file, self._options.code)

    def _run_pip(self, pins: tuple[str, ...]) -> tuple[str, ...]:
        """Install into a new environment, and return what it then holds."""
        target, python = self._target, self._python
        shutil.rmtree(target, ignore_errors=True)
        options = ["--without-pip"] if python["pip"] else []
        run_step([self._program, "-I", "-m", "venv", *options, str(target)], self._scratch)
        (site,) = target.glob("lib/*/site-packages")
        # The image's Python may be a virtual environment, which --system-site-packages looks past.
        lines = (f"import site; site.addsitedir({each!a})\n" for each in python["sites"])
        (site / "zz-image.pth").write_text("".join(lines))
        constraints = self._scratch / "earlier-versions.txt"
        constraints.write_text("".join(f"{pin.partition('#')[0]}\n" for pin in pins))
        files = ["-r", self._options.file, *(["-c", str(constraints)] if pins else [])]
        run_pip(str(target / "bin/python"), files, self._scratch)
        _remove_backports(site, python["standard"])
        return tuple(sorted(filter(None, map(_pin, distributions(path=[str(site)])))))

    def _load(self, packages: Packages) -> bool:
        return bool(self._cache and self._cache.load(self._key(packages), self._target))

    def _save(self, packages: Packages) -> Packages:
        if self._cache:
            self._cache.save(self._key(packages), self._target, self._scratch)
        return packages

    def _key(self, packages: Packages) -> str:
        image = self._options.image, self._python | {"standard": None}
        parts = [packages, read_variables(packages.recipe), image]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


def _describe_python(python: str) -> dict[str, Any]:
    """Ask the trial's Python, which need not be the runner's, about itself."""
    found = subprocess.run(
        [python, "-c", _DESCRIBE_PYTHON], capture_output=True, cwd="/", check=False
    )
    if found.returncode:
        raise InstallError(
            f"{python} does not work: {found.stderr.decode(errors='replace')[-300:]}"
        )
    described: dict[str, Any] = json.loads(found.stdout.splitlines()[-1])
    return described


def _remove_backports(site: Path, standard: list[str]) -> None:
    """Remove modules such as an old `argparse`, which on PYTHONPATH would hide Python's own."""
    for name in {each.removesuffix(".py") for each in standard} - {"__pycache__"}:
        (site / f"{name}.py").unlink(missing_ok=True)
        shutil.rmtree(site / name, ignore_errors=True)


def _pin(package: Distribution) -> str | None:
    """Return `name==version`, or None for a project that is part of the shipped code."""
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if "dir_info" in origin:
        return None
    content = origin.get("archive_info", {}).get("hash", "").partition("=")[2]
    content = origin.get("vcs_info", {}).get("commit_id") or content
    name = re.sub(r"[-_.]+", "-", package.metadata["Name"]).lower()
    return f"{name}=={package.version}" + (f"#{content[:12]}" if content else "")
