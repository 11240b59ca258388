"""Validation rules in CEL. The CRDs carry them to the API server, and the models evaluate them."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, GetCoreSchemaHandler, GetJsonSchemaHandler, JsonValue
from pydantic_core import CoreSchema, core_schema

T = TypeVar("T")
_MOST_DIGITS = 19
_UNREADABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True, eq=False)
class Rule:
    """A CEL expression that must be true. Put it in `Annotated`, or in a model's `validations`.

    A rule that reads `oldSelf` is about an edit, so the models do not evaluate it.
    """

    message: str
    cel: str
    in_crd: bool = True
    """False for a check that the API server makes by itself."""

    def add_to(self, schema: dict[str, Any]) -> dict[str, Any]:
        """Return the JSON schema with this rule among its validations."""
        if not self.in_crd:
            return schema
        rules = [*schema.get("x-kubernetes-validations", ())]
        rules.append({"rule": self.cel, "message": self.message})
        return schema | {"x-kubernetes-validations": rules}

    def __get_pydantic_core_schema__(self, source: Any, build: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(
            partial(enforce, (self,)), build(source)
        )

    def __get_pydantic_json_schema__(self, core: CoreSchema, build: GetJsonSchemaHandler) -> Any:
        return self.add_to(build(core))


def immutable(field: str, fix: str) -> Rule:
    """Return a rule, for the field's parent, that keeps it from being added, changed or removed."""
    new, old = f"self.{field}", f"oldSelf.{field}"
    # The API server would estimate the cost of `self.?x == oldSelf.?x` as unbounded.
    cel = f"has({new}) == has({old}) && (!has({new}) || {new} == {old})"
    return Rule(f"{field} cannot be changed: {fix}", cel)


def enforce(rules: tuple[Rule, ...], value: T) -> T:
    """Return the value, or raise ValueError with the message of the first rule that it breaks."""
    programs, words = _compile(rules)
    if programs:
        activation = _load_environment().Activation({"self": _to_cel(value, words)})
        for message, program in programs:
            if program.eval(activation).value() is not True:
                raise ValueError(message)
    return value


def find_broken_edit_rule(rules: Iterable[dict[str, str]], new: object, old: object) -> str | None:
    """Return the message of the first of a CRD's rules about edits that this edit breaks."""

    def readable(value: object) -> object:
        # A rule only compares what it cannot read, such as an integer beyond 64 bits.
        text = json.dumps(value).replace("\\u0000", "\\u0001")
        return json.loads(text, parse_int=lambda n: int(n) if len(n) < _MOST_DIGITS else n)

    environment = _load_environment()
    for rule in (each for each in rules if "oldSelf" in each["rule"]):
        activation = environment.Activation({"self": readable(new), "oldSelf": readable(old)})
        if environment.compile(rule["rule"]).eval(activation).value() is not True:
            return rule["message"]
    return None


@cache
def _load_environment() -> Any:
    """Load CEL only at the first validation, since that takes about 45 ms and 12 MB."""
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_optional

    variables = dict.fromkeys(["self", "oldSelf"], cel.Type.DYN)
    return cel.NewEnv(variables=variables, extensions=[ext_optional.ExtOptional()])


@cache
def _compile(rules: tuple[Rule, ...]) -> tuple[list[tuple[str, Any]], frozenset[str]]:
    """Return each rule's message and program, and all the words that the expressions contain."""
    rules = tuple(rule for rule in rules if "oldSelf" not in rule.cel)
    programs = [(rule.message, _load_environment().compile(rule.cel)) for rule in rules]
    return programs, frozenset(word for rule in rules for word in re.findall(r"\w+", rule.cel))


def _to_cel(value: object, words: frozenset[str]) -> object:
    """Return the value as the API server shows it to CEL, with defaults and without nulls.

    Only the fields that the rules name are converted, which spares the template and the status.
    """
    if isinstance(value, BaseModel):
        return {
            alias: is_any_json or _to_cel(item, words)
            for name, alias, is_any_json in _list_fields(type(value), words)
            if (item := getattr(value, name)) is not None
        }
    if isinstance(value, tuple):
        return [_to_cel(item, words) for item in value]
    if isinstance(value, str):
        # The library cuts a string at a NUL, and fails on half a surrogate pair.
        return _UNREADABLE.sub("\x01", value)
    return value


@cache
def _list_fields(model: type[BaseModel], words: frozenset[str]) -> list[tuple[str, str, bool]]:
    """Return the name and alias of each field among the words, and whether it holds any JSON."""
    fields = ((name, f.alias or name, f.annotation) for name, f in model.model_fields.items())
    return [(name, alias, _holds_json(kind)) for name, alias, kind in fields if alias in words]


def _holds_json(annotation: object) -> bool:
    """Whether a field holds any JSON, of which CEL is only told that it is there.

    The library fails on some JSON, such as an integer beyond 64 bits.
    """
    return annotation is JsonValue or any(map(_holds_json, get_args(annotation)))
