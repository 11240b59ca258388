"""The fields in which several specs differ, with secrets masked because pages get shared."""

import re
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Any, NamedTuple

from sweeplet.api.spec import ExperimentSpec
from sweeplet.formatting import as_text
from sweeplet.masking import MASK, mask_secrets

_CONTEXT = 200
# Fields of a pod whose values are free text under names of the user's choosing.
_HIDDEN = {"env", "annotations", "httpHeaders", "options", "volumeAttributes"}
_SECRET_NAME = r"(?:key|token|secret|pass|passw(?:or)?d|passphrase|pwd?|auth|credentials?)"
_SECRET_FLAG = re.compile(rf"-[\w.-]{{0,60}}{_SECRET_NAME}", re.IGNORECASE)
_SECRET_IN_A_COMMAND = re.compile(
    rf"""({_SECRET_NAME}=|{_SECRET_FLAG.pattern} +)(?![$-])(?:'[^']*'|"[^"]*"|\S+)"""
    r"|(?<![a-z\d])(?=[a-z]{0,99}\d)[a-z\d]{32,}",
    re.IGNORECASE,
)


class _Field(NamedTuple):
    exact: str
    shown: str


def list_differences(specs: Sequence[ExperimentSpec]) -> list[tuple[str, list[str | None]]]:
    """Return each path that differs, with what each spec has there."""
    every = [dict(_flatten(spec.to_json(), ())) for spec in specs]
    paths = {path for fields in every for path in fields}
    # Where one has `budget: {}` and another `budget.trials`, the second row says it all.
    empty = {path for fields in every for path, field in fields.items() if field.exact == "{}"}
    paths -= empty & {path[:-1] for path in paths}
    rows = ((path, [fields.get(path) for fields in every]) for path in sorted(paths))
    return [(".".join(path), _show(row)) for path, row in rows if len(set(row)) > 1]


def _flatten(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], _Field]]:
    """Yield each leaf by its path. Named items are keyed by name, so an insertion shifts none."""
    if (
        value
        and isinstance(value, list)
        and all(isinstance(v, dict) and "name" in v for v in value)
    ):
        value = {item["name"]: {k: v for k, v in item.items() if k != "name"} for item in value}
    if path[:1] == ("parameters",) and path[1:]:
        text = " ".join(f"{key}={as_text(part)}" for key, part in value.items())
        yield path, _Field(text, mask_secrets(text))
    elif value and isinstance(value, dict):
        for key, part in value.items():
            yield from _flatten(part, (*path, str(key)))
    else:
        yield path, _Field(as_text(value), _mask(value, path))


def _mask(value: Any, path: tuple[str, ...]) -> str:
    if path[0] == "template" and _HIDDEN.intersection(path) and "valueFrom" not in path:
        return MASK
    if path[-1] in ("command", "args") and isinstance(value, list):
        words = [
            MASK if _SECRET_FLAG.fullmatch(str(before)) else _mask_word(str(word))
            for before, word in zip(["", *value], value, strict=False)
        ]
        return as_text(words)
    return mask_secrets(as_text(value))


def _mask_word(word: str) -> str:
    return _SECRET_IN_A_COMMAND.sub(rf"\1{MASK}", mask_secrets(word))


def _show(row: Sequence[_Field | None]) -> list[str | None]:
    """Return the texts of a row, without long shared ends. Values masked alike are numbered."""
    fields = list(dict.fromkeys(field for field in row if field))
    texts = [field.shown for field in fields]
    labels = _drop_shared_ends(texts) if len(set(texts)) > 1 else texts
    shown = {
        field: label + (f" (value {place})" if texts.count(field.shown) > 1 else "")
        for place, (field, label) in enumerate(zip(fields, labels, strict=True), 1)
    }
    return [shown[field] if field else None for field in row]


def _drop_shared_ends(texts: list[str]) -> list[str]:
    start = len(commonprefix(texts))  # noqa: RUF071 - these are no paths
    end = len(commonprefix([text[start:][::-1] for text in texts]))  # noqa: RUF071
    if start > 2 * _CONTEXT:
        texts = [f"{text[:_CONTEXT]}…{text[start - _CONTEXT :]}" for text in texts]
    if end > 2 * _CONTEXT:
        texts = [f"{text[: _CONTEXT - end]}…" for text in texts]
    return texts
