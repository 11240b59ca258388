"""A point as arguments, spelt as an Experiment's own command spells them."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from sweeplet.api.spec import ExperimentSpec
from sweeplet.formatting import as_text
from sweeplet.workload.placeholders import format_argument

_OPTION = re.compile(r"--?[A-Za-z_][-\w./]*")
_PARAMETER = re.compile(r"([-+\w./]+=)?\$\{params\.([^}:]+?)(\.\.\.|:-[^}]*)?\}")


def list_arguments(spec: ExperimentSpec, parameters: Mapping[str, object]) -> Iterator[str]:
    """Yield the words that pass these values to the command that the trials ran.

    A parameter that has no option of its own there is written as `${params}` writes it.
    """
    container = spec.template["spec"]["containers"][0]
    words = [str(word) for key in ("command", "args") for word in container.get(key) or ()]
    spellings: dict[str, tuple[list[str], str, bool]] = {}
    for before, word in () if "${params}" in words else pairwise(["", *words]):
        if (match := _PARAMETER.fullmatch(word)) and (match[1] or _OPTION.fullmatch(before)):
            spelling = [] if match[1] else [before], match[1] or "", match[3] == "..."
            # In `--name=${params.lr} --lr=${params.lr}`, the second is its own.
            if match[2] not in spellings or (match[1] or before).strip("-+=") == match[2]:
                spellings[match[2]] = spelling
    for name, value in parameters.items():
        if name not in spellings:
            yield format_argument(spec.parameter_format, name, value)
            continue
        option, prefix, is_spread = spellings[name]
        values = value if is_spread and isinstance(value, list) else [value]
        yield from (*option, *(prefix + as_text(each) for each in values))
