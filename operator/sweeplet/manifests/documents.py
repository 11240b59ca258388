"""The objects in a YAML or JSON file."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from sweeplet.api.names import GROUP
from sweeplet.manifests.loader import MAX_DEPTH, KubectlLoader
from sweeplet.manifests.scalars import normalize_number
from sweeplet.manifests.source import ManifestError, Source

# In our own kinds these hold any JSON, so a null inside them is a value.
_ANY_JSON = ("values", "prior", "enqueue")
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Document:
    body: dict[str, Any]
    line: int
    warnings: tuple[str, ...] = ()
    """Values that YAML reads in a way that may surprise, such as `no` for false."""


def parse_documents(source: Source, *, as_python: bool = False) -> list[Document]:
    """Return the objects in a file, with each List unpacked.

    `as_python` is for the files of Python tools, where `y` is text and `1.0` is not `1`.
    """
    try:
        parsed = _parse_json_stream(source.text) or list(
            KubectlLoader(source, as_python=as_python).load_documents()
        )
    except yaml.YAMLError as error:
        raise _explain_syntax_error(source, error) from None
    documents = []
    for value, line, warnings in parsed:
        for index, written in enumerate(_flatten_lists(value, source, line)):
            # What a null means in other kinds is for their own schemas to say.
            is_ours = str(written.get("apiVersion")).startswith(f"{GROUP}/")
            body = _copy(written, drop_nulls=is_ours, as_python=as_python)
            own = _warn_of_whole_floats(written) if is_ours else ()
            documents.append(Document(body, line, (*(() if index else warnings), *own)))
    if not documents:
        raise source.error("it holds no objects. Name a file with a manifest in it")
    return documents


def _flatten_lists(value: Any, source: Source, line: int) -> Iterator[dict[str, Any]]:
    if value is None:
        return
    if not isinstance(value, dict):
        found = "a list" if isinstance(value, list) else "plain text"
        raise source.error(
            f"expected an object, made of `key: value` lines, and found {found}. "
            "Put --- between objects",
            line=line,
        )
    if str(value.get("kind")).endswith("List") and isinstance(value.get("items"), list):
        for item in value["items"]:
            yield from _flatten_lists(item, source, line)
    else:
        yield value


def _copy(value: Any, *, drop_nulls: bool, as_python: bool) -> Any:
    """Return a deep copy, so that editing an alias does not change its anchor."""
    if isinstance(value, list):
        return [_copy(item, drop_nulls=drop_nulls, as_python=as_python) for item in value]
    if isinstance(value, dict):
        return {
            key: _copy(item, drop_nulls=drop_nulls and key not in _ANY_JSON, as_python=as_python)
            for key, item in value.items()
            if item is not None or not drop_nulls
        }
    return value if as_python else normalize_number(value)


def _parse_json_stream(text: str) -> list[tuple[Any, int, list[str]]]:
    """Parse JSON objects in a row, as jq prints them. Return none if the text is not JSON."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_reject_duplicate_keys,
        parse_float=_parse_number,
        parse_int=_parse_number,
        parse_constant=_parse_number,
    )
    found: list[tuple[Any, int, list[str]]] = []
    end, counted, line = 0, 0, 1
    try:
        while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
            line, counted = line + text.count("\n", counted, start), start
            value, end = decoder.raw_decode(text, start)
            _check_depth_and_text(value, depth=0)
            found.append((value, line, []))
    except (ValueError, RecursionError):
        return []
    return found


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return mapping


def _parse_number(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError("not a finite number")
    return int(text) if text.lstrip("-").isdigit() else float(text)


def _check_depth_and_text(value: Any, *, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError("too deep")
    if isinstance(value, str):
        value.encode()  # fails on half a surrogate pair
    elif isinstance(value, dict | list):
        for child in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_depth_and_text(child, depth=depth + 1)


def _explain_syntax_error(source: Source, error: yaml.YAMLError) -> ManifestError:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        control = re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", source.text)
        line = source.text.count("\n", 0, control.start()) + 1 if control else None
        return source.error(
            "there is a control character here. Remove it, or save the file as UTF-8", line=line
        )
    lines = source.text.split("\n")
    at = min(error.problem_mark.line, len(lines) - 1)
    if "\t" in lines[at][: error.problem_mark.column + 1]:
        fix = "Indent with spaces, not tabs"
    elif lines[at].startswith("```"):
        fix = "Remove the ``` lines, which are Markdown"
    elif spaced := [n for n, line in enumerate(lines[: at + 1], start=1) if "\xa0" in line]:
        fix = f"Replace the no-break space on line {spaced[-1]} with a plain one"
    elif "${" in lines[at] and "flow" in (error.context or ""):
        fix = 'Inside [ ] or { }, quote each placeholder: "${params}"'
    else:
        fix = "Check the indentation, quotes and brackets here and just above"
    return source.error(f"not valid YAML: {error.problem}. {fix}", line=at + 1)


def _warn_of_whole_floats(written: dict[str, Any]) -> Iterator[str]:
    """Warn of each Choice that lists a float such as 1.0, which Kubernetes stores as 1.

    Only the file shows that a float was meant. The manifest has not been validated yet.
    """
    match written:
        case {"spec": {"parameters": [*parameters]}}:
            for index, parameter in enumerate(parameters):
                values = parameter.get("values") if isinstance(parameter, dict) else None
                if (number := next(_find_whole_floats(values), None)) is not None:
                    yield (
                        f"spec.parameters[{index}].values: the trial gets {number:.1f} as "
                        f"{int(number)}, since Kubernetes stores it so. If it needs the point, "
                        f'write "{number:.1f}" in quotes, or use a Float with a step'
                    )


def _find_whole_floats(value: Any) -> Iterator[float]:
    if isinstance(value, float) and isinstance(normalize_number(value), int):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_whole_floats(item)
