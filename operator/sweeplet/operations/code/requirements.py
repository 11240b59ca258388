"""`--requirements`: which folder is sent with the file, and how a failed install is tried again."""

import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sweeplet.api.experiment import Experiment, ExperimentReason
from sweeplet.api.model import Json
from sweeplet.api.version import hash_version
from sweeplet.operations.arguments import expand_home
from sweeplet.operations.cluster.editing import edit
from sweeplet.operations.cluster.lookup import find_experiment
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.code.bundle import Bundle, find_folder
from sweeplet.operations.code.selection import IGNORE_FILE
from sweeplet.operations.errors import Missing, SweepletError

STOCK_IMAGE = f"python:{sys.version_info.major}.{sys.version_info.minor}"
"""The user's own version, for which the file was likely written. It has git and a compiler."""


def locate_requirements(file: str, folder: str | os.PathLike[str]) -> str:
    """Return the file's path in the folder. It is looked for from here, and then from there."""
    root, given = find_folder(folder), expand_home(file)
    found = [each.parent.resolve() / each.name for each in (given, root / given) if each.is_file()]
    if not found:
        raise SweepletError(f"there is no requirements file {file}")
    if inside := next((each for each in found if each.is_relative_to(root)), None):
        return inside.relative_to(root).as_posix()
    both = os.path.relpath(os.path.commonpath([root, found[0]]))
    raise SweepletError(
        f"{file} is outside {root}, the folder that is sent. Copy it there, or use --code {both}"
    )


def add_requirements(bundle: Bundle, path: str) -> Bundle:
    if Path(path).as_posix() not in bundle.files:
        raise SweepletError(
            f"{path} is not among the files that are sent. If it is left out, add !{path} to "
            f"{IGNORE_FILE}"
        )
    return replace(bundle, requirements=path)


def lacks_its_requirements(session: Session, manifest: Json) -> bool:
    """Whether the manifest names a requirements file, and no code has been sent that holds it."""
    match manifest:
        case {"metadata": {"name": str(name)}, "spec": {"code": {"requirements": str()} as code}}:
            with suppress(Missing):
                return not (code.get("configMap") or find_experiment(session, name).spec.code_name)
            return True
    return False


def retry_install(session: Session, experiment: Experiment) -> Experiment:
    """Have a failed install tried again, since its cause may have been the index."""
    code = experiment.spec.code
    if not (code and experiment.status.reason == ExperimentReason.INSTALL_FAILED):
        return experiment
    if any(
        last.spec_hash != hash_version(experiment.spec) for last in experiment.status.versions[-1:]
    ):
        return experiment  # It has been corrected, which starts another install by itself.
    patch = {"code": {"installRetries": (code.install_retries or 0) + 1}}
    return edit(session, experiment.metadata.name, lambda _: patch)
