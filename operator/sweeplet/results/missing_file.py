"""What to do about a trial that could not find a file that is probably on the user's machine."""

import re
from itertools import pairwise

from sweeplet.api.model import Json
from sweeplet.api.spec import ExperimentSpec

# As Python, NumPy, the shells, R and the container runtime print it.
_PATH = r"""(?P<path>[^\s'":]+)"""
_NOT_FOUND = [
    re.compile(pattern)
    for pattern in (
        r"""(?:can't|cannot) open (?:file )?'(?P<path>[^']+)'""",
        r"""No such file or directory: ['"](?P<path>[^'"]+)""",
        rf"""{_PATH}['"]?:? (?:[Nn]o such file|not found)""",
    )
]
_NO_MODULE = re.compile(r"No module named '?([\w.]+)")
_NOT_INSTALLED = re.compile(r'ImportError|exec: "[\w-]+": No such file|: command not found')


def advise_on_missing_file(spec: ExperimentSpec, error: str) -> str:
    """Return how to send the file or the package that the trial's error names, if it names one."""
    advice = _advise_on_code(spec, error), _advise_on_missing_package(spec, error)
    return ". ".join(filter(None, advice))


def _advise_on_code(spec: ExperimentSpec, error: str) -> str:
    if not (name := _find_missing(spec, error)):
        return ""
    if spec.code is None:
        return (
            f"{name} was not found in the image, and no code was sent. To send it from your "
            "machine, add --code . to sweeplet run or sweeplet retry"
        )
    return (
        f"{name} was not found in the code that was sent. If it was left out, add !{name} to "
        ".sweepletignore, and send the code again with --code"
    )


def _advise_on_missing_package(spec: ExperimentSpec, error: str) -> str:
    """Return how to install a module that is missing, or a program such as `torchrun`."""
    if not (_NO_MODULE.search(error) or _NOT_INSTALLED.search(error)):
        return ""
    if spec.requirements:
        return f"If a package is missing, add it to {spec.requirements}, and send the code again"
    if spec.code and spec.code.has_requirements_txt:
        return (
            "The folder has a requirements.txt, which is not installed. To install it, add "
            "--requirements requirements.txt to sweeplet run"
        )
    return ""


def _find_missing(spec: ExperimentSpec, error: str) -> str | None:
    """Return the missing file or module, if it belongs in the trial's working directory."""
    container: Json = next(iter(spec.template.get("spec", {}).get("containers", ())), {})
    words = " ".join(map(str, [*container.get("command", ()), *container.get("args", ())])).split()
    if match := _NO_MODULE.search(error):
        # Any module but the one that the command runs may as well be a library.
        run = next((word for flag, word in pairwise(words) if flag == "-m"), "")
        is_run = f"{run}.".startswith(f"{match[1]}.")
        return match[1].replace(".", "/") + (".py" if run == match[1] else "/") if is_run else None
    match = next(filter(None, (pattern.search(error) for pattern in _NOT_FOUND)), None)
    if not match:
        return None
    folder = str(container.get("workingDir") or "/sweeplet/code").rstrip("/")
    path = match["path"].removeprefix(f"{folder}/")
    # Python makes the path of its script absolute.
    path = next((word for word in words if "." in word and path.endswith(f"/{word}")), path)
    is_file_of_folder = re.search("[./]", path) and not path.startswith(("/", "..", "~"))
    return path.removeprefix("./") if is_file_of_folder else None
