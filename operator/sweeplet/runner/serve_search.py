"""Whether a command that never reached `trial.serve` was going to. A wrong yes halts the search."""

from __future__ import annotations

import re
import tokenize
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_CALL = ["trial", ".", "serve", "("]
_LARGEST_SCRIPT = 1 << 20


def mentions_serve(command: Sequence[str]) -> bool:
    text = " ".join(re.sub(r"#.*", "", word) for word in command)
    files = re.findall(r"(?<![^\s'\"])[^\s'\"]+\.py\b", text)
    for module in re.findall(r"\s-m\s*([\w.]+)", text):
        files += [module.replace(".", "/") + ending for ending in (".py", "/__main__.py")]
    return bool(re.search(r"\btrial\.serve\(", text)) or any(map(_calls_serve, map(Path, files)))


def _calls_serve(script: Path) -> bool:
    last: list[str] = []
    with suppress(OSError, ValueError, SyntaxError, tokenize.TokenError):
        if script.is_file() and script.stat().st_size <= _LARGEST_SCRIPT:
            with script.open("rb") as file:
                for token in tokenize.tokenize(file.readline):
                    if (last := [*last[-3:], token.string]) == _CALL:
                        return True
    return False
