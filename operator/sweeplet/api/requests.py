"""The requests that users put in annotations: `sweeplet.dev/retry` and `sweeplet.dev/clean`."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from sweeplet.api.model import Model
from sweeplet.api.names import INVALIDATE_ANNOTATION, RETRY_ANNOTATION, STOP_ANNOTATION
from sweeplet.api.search import MAX_SEED
from sweeplet.api.trial import MAX_REQUEST_LENGTH, RequestAction
from sweeplet.api.units import is_duration, is_memory

YES = frozenset({"", "true", "yes", "y", "on", "1"})
NO = frozenset({"false", "no", "n", "off", "0"})
ANNOTATIONS = {
    RequestAction.RETRY: RETRY_ANNOTATION,
    RequestAction.STOP: STOP_ANNOTATION,
    RequestAction.INVALIDATE: INVALIDATE_ANNOTATION,
}
FORMS = (
    "true, or any of memory=2Gi, cpu=2, timeout=1h, image=NAME, seed=new, seed=123, "
    "checkpoint=discard and env.NAME=VALUE, joined by commas or as a JSON object"
)

_CHECKS: dict[str, tuple[Callable[[str], object], str]] = {
    "memory": (is_memory, "an amount such as 512Mi or 2Gi"),
    "cpu": (
        re.compile(r"(?=.*[1-9])([0-9]{1,4}(\.[0-9]{1,3})?|[0-9]{1,7}m)").fullmatch,
        "a number of cores such as 2 or 500m",
    ),
    "timeout": (is_duration, "a duration such as 90s, 15m or 2h"),
    "image": (re.compile(r"[!-~]{1,512}").fullmatch, "the name of an image"),
    "seed": (
        lambda v: v.lower() == "new" or (re.fullmatch("[0-9]{1,10}", v) and int(v) <= MAX_SEED),
        f"new, or a number from 0 to {MAX_SEED}",
    ),
    "checkpoint": (lambda value: value.lower() == "discard", "discard"),
}
_VARIABLE = re.compile(r"env\.(?!SWEEPLET_)[A-Za-z_][A-Za-z0-9_.-]{0,127}")
MAX_FOLDERS = 500


class BadRequest(Exception):
    """The request cannot be served. The message says why."""


def parse_overrides(text: str) -> dict[str, str]:
    """Return the validated overrides of a retry, under keys such as `memory` and `env.DEBUG`."""
    if len(text) > MAX_REQUEST_LENGTH:
        raise BadRequest(f"it is longer than {MAX_REQUEST_LENGTH} characters")
    text = text.strip().removeprefix("\ufeff")
    found: dict[str, str] = {}
    for written, value in _from_json(text) if text.startswith("{") else _from_list(text):
        head, dot, rest = written.partition(".")
        key = head.lower() + dot + rest
        _check(key, value)
        if key in found:
            raise BadRequest(f"{key} is given twice")
        found[key] = value
    return found


def _check(key: str, value: str) -> None:
    if key in _CHECKS:
        is_valid, form = _CHECKS[key]
        if not is_valid(value):
            raise BadRequest(f"{key} must be {form}, not {value[:40]!r}")
    elif key.startswith("env."):
        if (
            not _VARIABLE.fullmatch(key)
            or not value.replace("\n", "").replace("\t", "").isprintable()
        ):
            raise BadRequest(f"{key[:40]} is not a variable that a retry can set")
    else:
        raise BadRequest(
            f"{key[:40]!r} is not something that a retry can change "
            "(to run other parameters, add them to search.enqueue)"
        )


def _from_list(text: str) -> list[tuple[str, str]]:
    pairs = []
    for item in (item.strip() for item in text.split(",")):
        key, equals, value = item.partition("=")
        if equals:
            pairs.append((key.strip(), value.strip()))
        elif item.lower() not in YES:
            raise BadRequest(f"{item[:40]!r} is neither true nor NAME=VALUE")
    return pairs


def _from_json(text: str) -> list[tuple[str, str]]:
    try:
        pairs: tuple[tuple[str, Any], ...] = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"it is not valid JSON ({error})") from None
    flat: list[tuple[str, Any]] = []
    for key, value in pairs:
        nested = key == "env" and isinstance(value, tuple)
        flat += [(f"env.{name}", inner) for name, inner in value] if nested else [(key, value)]
    for key, value in flat:
        if not isinstance(value, str | int | float):
            raise BadRequest(f"{key[:40]} must be a string or a number")
    return [(key, value if isinstance(value, str) else json.dumps(value)) for key, value in flat]


class CleanRequest(Model):
    """The folders that `sweeplet clean` asks the operator to delete.

    Folder names are never reused, so a request that stays on the Experiment does no harm.
    """

    keep: Annotated[int, Field(ge=0)]
    paths: Annotated[frozenset[str], Field(max_length=MAX_FOLDERS)]
