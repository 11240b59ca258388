"""A requirements file and those that it includes, made ready for pip."""

from __future__ import annotations

import codecs
import hashlib
import os
import re
from pathlib import Path

from sweeplet.runner.pip_process import mask_urls

_COMMENT = re.compile(r"(?m)(^|\s)#.*")
_INCLUDE = re.compile(r"""(?m)^\s*(?:-[rc]|--requirement|--constraint)[\s=]*["']?([^"'\n]+)""")
_EDITABLE = re.compile(r"(?m)^[ \t]*(?:-e|--editable)[ \t=]*")
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_SOURCES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS")
_PATH = re.compile(r"""(?:file:(?://)?)?([^\s=@"'\[\];]+)""")


def prepare_requirements(path: Path, code: str) -> str:
    """Rewrite the files in the working directory, and return their recipe.

    That is a hash of what they ask for, and the names of the variables that they use.

    They become UTF-8, and an editable install becomes a plain one, since the folder that it would
    point at is deleted. `code` names the shipped code, which counts if any of it is installed.
    """
    digest, pending, seen = hashlib.sha256(), [path], set()
    variables: set[str] = set()
    while pending:
        file = pending.pop()
        if (real := os.path.realpath(file)) in seen or not file.is_file():
            continue  # pip says which one is missing.
        seen.add(real)
        text = _EDITABLE.sub("", _decode(file.read_bytes()))
        if Path(real).is_relative_to(Path.cwd()):
            Path(real).write_text(text, encoding="utf-8")
        text = _COMMENT.sub("", text)
        pending += (file.parent / name.strip() for name in _INCLUDE.findall(text))
        variables.update(_VARIABLE.findall(mask_urls(text)))
        digest.update(" ".join(text.split()).encode() + b"\0")
        if _names_shipped_code(_INCLUDE.sub("", text), file.parent):
            digest.update(code.encode())
    return "+".join([digest.hexdigest()[:12], *sorted(variables)])


def read_variables(recipe: str) -> list[str]:
    """Return the values of the variables that can change what a recipe installs."""
    return [mask_urls(os.environ.get(name, "")) for name in (*_SOURCES, *recipe.split("+")[1:])]


def _decode(content: bytes) -> str:
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    return "\n".join(text.splitlines()) + "\n"


def _names_shipped_code(text: str, folder: Path) -> bool:
    """Whether any word is a path in the code. A wrong yes costs only an install."""
    words = (word for word in _PATH.findall(os.path.expandvars(text)) if not word.startswith("/"))
    paths = (base / word for word in words for base in (Path(), folder))
    return any(map(os.path.exists, paths))
