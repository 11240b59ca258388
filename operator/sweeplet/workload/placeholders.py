"""Fills placeholders such as `${params.lr}` into a pod template."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sweeplet.api.model import FieldError
from sweeplet.formatting import as_text

REFERENCE = re.compile(r"\$\$|\$\(([^)]+)\)")
"""What the kubelet looks for in command, args and env values."""
_PLACEHOLDER = re.compile(r"(\$?)\$\{(params(?=[.}])[^}]*|trial\.[^}]*)(\}?)")
_SPREAD = re.compile(r"\$\{params\.([^}:]+)\.\.\.\}")
_ARGUMENTS = re.compile(r"\.spec\.(initC|c)ontainers\[\d+\]\.(command|args)$")
_EXPANDED = re.compile(
    r"\.spec\.(initC|c)ontainers\[\d+\]\.((command|args)\[\d+\]|env\[\d+\]\.value)$"
)
_NEEDS = {"fidelity": "spec.fidelity", "checkpointDir": "spec.checkpoints"}


class TemplateError(Exception):
    """The template cannot be used. The message says where, and what to do."""

    def __init__(self, path: str, message: str) -> None:
        self.error = FieldError(path, message)
        super().__init__(str(self.error))


@dataclass(frozen=True)
class PodField:
    """A value that differs between the pods of one template, so the kubelet has to fill it in."""

    variable: str
    path: str


def escape_dollars(text: str) -> str:
    """Escape text so that the kubelet, which expands `$(VAR)`, passes it on unchanged."""
    return text.replace("$", "$$")


def escape_references(text: str) -> str:
    """Escape what the kubelet would expand, and leave placeholders as they are."""
    return re.sub(rf"{_PLACEHOLDER.pattern}|\$(?=[$(])", lambda m: m[0] if m[2] else "$$", text)


def _expose(reference: str, text: str) -> str:
    """Escape a shell's `$(` around a reference, so that the kubelet expands the reference.

    In `$(cat $(NAME))` it would otherwise look up `cat $(NAME`, and expand nothing.
    """

    def escape_opening(match: re.Match[str]) -> str:
        opening, found, _ = match[0].partition(reference)
        return escape_dollars(opening) + found if found else match[0]

    return REFERENCE.sub(escape_opening, text)


def escape_placeholders(text: str) -> str:
    return _PLACEHOLDER.sub(lambda match: f"${match[0]}", text)


def format_argument(parameter_format: str, name: str, value: object) -> str:
    """Return one of the arguments that `${params}` stands for."""
    return parameter_format.replace("{name}", name).replace("{value}", as_text(value))


def find_placeholders(node: Any, path: str = "spec.template") -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each placeholder that is not escaped."""
    if isinstance(node, str):
        yield from ((path, match[0]) for match in _PLACEHOLDER.finditer(node) if not match[1])
    elif isinstance(node, dict):
        for key, value in node.items():
            yield from find_placeholders(key, path)
            yield from find_placeholders(value, f"{path}.{key}")
    elif isinstance(node, list):
        for index, item in enumerate(node):
            yield from find_placeholders(item, f"{path}[{index}]")


@dataclass(frozen=True, kw_only=True)
class Placeholders:
    parameters: Mapping[str, object]
    """The active parameters."""
    conditional: Collection[str]
    trial: Mapping[str, str | int | PodField | None]
    parameter_format: str

    def fill(self, node: Any, path: str = "spec.template") -> Any:
        """Return a copy of the node with its placeholders filled in, or raise TemplateError."""
        if isinstance(node, str):
            text = _PLACEHOLDER.sub(lambda match: self._replace(match, path), node)
            for field in (fact for fact in self.trial.values() if isinstance(fact, PodField)):
                text = _expose(f"$({field.variable})", text) if _EXPANDED.search(path) else text
            return text
        if isinstance(node, dict):
            return {self.fill(k, path): self.fill(v, f"{path}.{k}") for k, v in node.items()}
        if not isinstance(node, list):
            return node
        items = [(item, f"{path}[{index}]") for index, item in enumerate(node)]
        if _ARGUMENTS.search(path):
            return [argument for item in items for argument in self._arguments(*item)]
        return [self.fill(*item) for item in items]

    def _arguments(self, item: Any, path: str) -> list[Any]:
        if item == "${params}":
            words = (format_argument(self.parameter_format, *p) for p in self.parameters.items())
            return [escape_dollars(word) for word in words]
        if isinstance(item, str) and (match := _SPREAD.fullmatch(item)):
            values = self._parameter(match[1], path, fallback=[])
            if not isinstance(values, list):
                raise TemplateError(
                    path,
                    f"{item} spreads a list, but {match[1]} can be {as_text(values)}. "
                    "Make each of its values a list, or drop the dots",
                )
            return [escape_dollars(as_text(value)) for value in values]
        return [self.fill(item, path)]

    def _replace(self, match: re.Match[str], path: str) -> str:
        escape, inside, closing = match.groups()
        if escape:
            return match[0][1:]
        if not closing:
            raise TemplateError(path, f"${{{inside[:70]} has no closing brace")
        reference, has_fallback, fallback = inside.partition(":-")
        if reference == "params" or reference.endswith("..."):
            raise TemplateError(
                path,
                f"{match[0]} must be a whole item of command or args. "
                f"Write ${match[0]} to keep it as text",
            )
        family, _, name = reference.partition(".")
        if family == "params":
            if name in self.conditional and not has_fallback:
                raise TemplateError(
                    path,
                    f"{name} is conditional, so {match[0]} needs a fallback for the "
                    f"trials that lack it, as in ${{params.{name}:-0}}",
                )
            text = as_text(self._parameter(name, path, fallback=fallback))
        elif isinstance(fact := self._trial_value(name, path), PodField):
            if not _EXPANDED.search(path):
                raise TemplateError(
                    path,
                    f"a trial's pods share one template, so {match[0]} works only in a "
                    "container's command, args and env values. In a mount's subPathExpr, write "
                    f"$({fact.variable})",
                )
            return f"$({fact.variable})"
        elif fact is not None:
            text = str(fact)
        elif has_fallback:
            return fallback
        else:
            raise TemplateError(path, f"{match[0]} needs {_NEEDS[name]}")
        return escape_dollars(text) if _EXPANDED.search(path) else text

    def _parameter(self, name: str, path: str, *, fallback: object) -> object:
        if name not in self.parameters and name not in self.conditional:
            known = ", ".join(dict.fromkeys([*self.parameters, *self.conditional])) or "none"
            raise TemplateError(
                path, f"unknown placeholder ${{params.{name}}}. The parameters are: {known}"
            )
        return self.parameters.get(name, fallback)

    def _trial_value(self, name: str, path: str) -> str | int | PodField | None:
        if name not in self.trial:
            raise TemplateError(
                path, f"unknown placeholder ${{trial.{name}}}. A trial has: {', '.join(self.trial)}"
            )
        return self.trial[name]


NO_VALUES = Placeholders(parameters={}, conditional=(), trial={}, parameter_format="")
"""For a template with no placeholders: filling copies it, and unescapes `$${...}`."""
