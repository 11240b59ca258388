"""A command in which some arguments are `NAME~distribution(...)`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from sweeplet.api.model import Json
from sweeplet.api.search import is_parameter_name
from sweeplet.convert.quick.distributions import (
    FORMS,
    BadArgument,
    guess_distribution,
    parse_distribution,
)
from sweeplet.workload.placeholders import escape_references

_SEARCHED = re.compile(r"(--?|\+{0,2})(\w[^\s=~]*)~(\s*(\w*)(.*))", re.DOTALL)
_LOOKALIKE = re.compile(rf"(?:^|[=~]\s*)(?:{'|'.join(FORMS)})\(.*,.*\)")
_EXAMPLE = "'--lr~loguniform(1e-5,1e-1)'"


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    parameters: list[Json] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    """The argument that each parameter came from."""
    warnings: list[str] = field(default_factory=list)


def parse_command(arguments: Sequence[str]) -> Command:
    command, lookalikes = Command(), []
    for argument in arguments:
        if (match := _SEARCHED.fullmatch(argument)) and _is_searched(match):
            try:
                _add_parameter(command, match)
            except BadArgument as error:
                raise BadArgument(f"{argument:.200}: {error}") from None
            continue
        command.words.append(escape_references(argument))
        if _LOOKALIKE.search(argument):
            lookalikes.append(
                f"{argument:.200} is only text. To search, join the name and the distribution "
                f"with ~ in an argument of their own, as in {_EXAMPLE}"
            )
    if not command.parameters:
        if lookalikes:
            raise BadArgument(lookalikes[0])
        command.warnings.append(
            f"the trials differ only in their seeds. To search, add an argument like {_EXAMPLE}"
        )
    command.warnings += lookalikes
    return command


def _is_searched(match: re.Match[str]) -> bool:
    """Whether an argument with ~ is a parameter, and not a file `a~b` or a formula `y~log(x)`."""
    prefix, _, _, word, rest = match.groups()
    if prefix.startswith("-") or (word in FORMS and rest[:1] in ("", "[", "{", ":")):
        return True
    return rest.lstrip().startswith("(") and guess_distribution(word) is not None


def _add_parameter(command: Command, match: re.Match[str]) -> None:
    prefix, name, distribution = match.group(1, 2, 3)
    if not is_parameter_name(name):
        raise BadArgument("a name is up to 63 letters, digits and _ . - /, with a letter first")
    if any(each["name"] == name for each in command.parameters):
        raise BadArgument(f"{name} is searched twice. Remove one")
    command.parameters.append({"name": name, **parse_distribution(distribution)})
    command.sources.append(match[0])
    value = f"${{params.{name}}}"
    # To getopt and click, the value of -b=32 is "=32".
    command.words += [f"-{name}", value] if prefix == "-" else [f"{prefix}{name}={value}"]
