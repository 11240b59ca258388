"""The command that a W&B agent would have run."""

import re

from sweeplet.api.model import Json
from sweeplet.convert.fields import Fields
from sweeplet.workload.placeholders import escape_placeholders

_DEFAULT = ["${env}", "${interpreter}", "${program}", "${args}"]
_VARIABLE = re.compile(r"\$\{envvar:([^}]*)\}")
_PLAIN = ("${args}", "${args_no_hyphens}", "${args_no_equals}", "${args_no_boolean_flags}")


def convert_command(root: Fields, spec: Json, originals: dict[str, str]) -> list[str]:
    """Return the command, and change the spec's values and `parameterFormat` to match it.

    `originals` has the sweep's name for each parameter, which is the one that the program expects.
    """
    words = [str(word) for word in root.get("command", list, []) or _DEFAULT]
    styles = {word for word in words if word.startswith("${args")}
    if len(styles) > 1:
        root.refuse("command", f"{' and '.join(sorted(styles))} do not combine. Keep one")
    # The container's runtime searches PATH itself, so env is needed only to set something.
    if words[0] == "${env}" and words[1:] and not re.match("-|.*=", words[1]):
        del words[0]
    command = [each for word in words for each in _expand_macro(word, root, spec, originals)]
    for parameter in spec["parameters"]:
        if styles & {*_PLAIN} and "values" in parameter:
            flags = "${args_no_boolean_flags}" in styles
            parameter["values"] = _format_as_python(
                parameter, originals[parameter["name"]], root, flags=flags
            )
    return command


def _expand_macro(word: str, root: Fields, spec: Json, originals: dict[str, str]) -> list[str]:
    if word in _PLAIN:
        return _expand_arguments(word, spec, originals)
    match word:
        case "${env}":
            return ["/usr/bin/env"]
        case "${interpreter}":
            return ["python"]
        case "${program}":
            if "program" not in root:
                raise root.error(
                    "program",
                    "is not set, as when wandb.agent calls a function. Name a script here, or "
                    "give the whole command, as in command: [python, train.py, '${args}']",
                )
            return [escape_placeholders(root.get("program", str))]
        case "${args_json}":
            return ["$(SWEEPLET_PARAMS)"]
        case _ if word.startswith("${args"):
            root.refuse(
                "command",
                f"{word} has no equivalent. Use ${{args}} or ${{args_json}}. For a file of "
                "parameters, then put ${trial.paramsFile} in its place in the result",
            )
    for name in _VARIABLE.findall(word):
        root.warn("command", f"{name} was the agent's variable. Add it to the container's env")
    return [_VARIABLE.sub(r"$(\1)", _escape(word))]


def _expand_arguments(style: str, spec: Json, originals: dict[str, str]) -> list[str]:
    is_renamed = any(name != original for name, original in originals.items())
    if style in ("${args}", "${args_no_hyphens}") and not is_renamed:
        if style == "${args_no_hyphens}":
            spec["parameterFormat"] = "{name}={value}"
        return ["${params}"]
    words = []
    for parameter in spec["parameters"]:
        name, value = _escape(originals[parameter["name"]]), _format_placeholder(parameter)
        if style == "${args_no_boolean_flags}" and _has_flag(parameter):
            words.append(_format_placeholder(parameter, "..."))
        elif style == "${args_no_equals}":
            words += [f"--{name}", value]
        else:
            words.append(
                f"{name}={value}" if style == "${args_no_hyphens}" else f"--{name}={value}"
            )
    return words


def _escape(word: str) -> str:
    """Escape `$$` and `$(NAME)`, which the kubelet would expand and an agent does not."""
    return escape_placeholders(re.sub(r"\$(?=[$(])", "$$", word))


def _format_placeholder(parameter: Json, suffix: str = "") -> str:
    return f"${{params.{parameter['name']}{suffix}}}"


def _has_flag(parameter: Json) -> bool:
    return any(isinstance(value, bool) for value in parameter.get("values", ()))


def _format_as_python(parameter: Json, name: str, root: Fields, *, flags: bool) -> list[object]:
    """Return a Choice's values as an agent writes them, such as `True`, and not as JSON."""
    values = parameter["values"]
    if flags and _has_flag(parameter):
        root.warn("parameters", f"each value of {name} is now the list of arguments that it gives")
        return [
            [] if v is False else [f"--{name}" if v is True else f"--{name}={v}"] for v in values
        ]
    if any(isinstance(value, float) and value.is_integer() for value in values):
        root.warn("parameters", f"whole values of {name} are passed as 1, not 1.0")
    printed = [v if type(v) in (str, int, float) else str(v) for v in values]
    if printed != values:
        root.warn("parameters", f"values of {name} are now text, to be passed as Python wrote them")
    return printed
