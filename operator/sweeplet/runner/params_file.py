"""`${trial.paramsFile}`: the parameters as JSON that a reader of YAML 1.1 takes the same way."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sweeplet.protocol.pod import PARAMS_FILE_VARIABLE
from sweeplet.runner.child import CannotStart

_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*"|[\d.]+(?:e[-+]\d+)?')
# YAML refuses or folds some of these. It would read a later character's escapes as two characters.
_TO_ESCAPE = re.compile("[\x7f-\uffff]")


def format_parameters(parameters: Mapping[str, object]) -> str:
    nested: dict[str, Any] = {}
    for name, value in parameters.items():
        *parents, leaf = name.split(".")
        level = nested
        for parent in parents:
            level = level.setdefault(parent, {})
        level[leaf] = value
    return _STRING_OR_NUMBER.sub(_respell, json.dumps(nested, indent=2, ensure_ascii=False)) + "\n"


def _respell(match: re.Match[str]) -> str:
    if match[0].startswith('"'):
        return _TO_ESCAPE.sub(lambda each: f"\\u{ord(each[0]):04x}", match[0])
    # With no point, 1e-05 is a string in YAML 1.1.
    return match[0] if "." in match[0] else match[0].replace("e", ".0e")


def write_params_file(variables: Mapping[str, str]) -> None:
    """Write it if this attempt is to have one, in place of the last attempt's."""
    if PARAMS_FILE_VARIABLE not in variables:
        return
    path = Path(variables[PARAMS_FILE_VARIABLE])
    try:
        path.parent.mkdir(exist_ok=True)
        for old in path.parent.glob("params-*.json"):
            old.unlink()
        path.write_bytes(format_parameters(json.loads(variables["SWEEPLET_PARAMS"])).encode())
    except OSError as error:
        raise CannotStart(f"cannot write the parameters to {path}: {error.strerror}") from None
