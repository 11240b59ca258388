"""Objects that a later release wrote: the fields and enum values that this one does not know."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from enum import StrEnum
from functools import cache, reduce
from operator import getitem
from typing import Any, NamedTuple, TypeVar, get_args

from pydantic import ValidationError

from sweeplet.api.model import Metadata, Model, field_path

M = TypeVar("M", bound=Model)
Place = tuple[str | int, ...]


class Unknown(NamedTuple):
    place: Place
    enum: type[StrEnum] | None = None
    """The enum that lacks the value. None if the field itself is unknown."""
    value: str = ""

    def __str__(self) -> str:
        field = field_path(self.place)
        return f"the value {self.value} of {field}" if self.enum else f"the field {field}"


def find_unknown(kind: type[Any], value: object, place: Place = ()) -> Iterator[Unknown]:
    """Yield each field and enum value in this JSON, at any depth, that the model lacks."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from find_unknown(kind, item, (*place, index))
    elif issubclass(kind, StrEnum):
        if isinstance(value, str) and value not in tuple(kind):
            yield Unknown(place, kind, value)
    elif isinstance(value, Mapping) and kind is not Metadata:
        model: type = kind
        fields = _list_field_kinds(model)
        for name, item in value.items():
            if name not in fields:
                yield Unknown((*place, name))
            elif inner := fields[name]:
                yield from find_unknown(inner, item, (*place, name))


def read_leniently(model: type[M], body: Mapping[str, Any]) -> M:
    """Parse as `from_api` does, but keep an unknown enum value as a member of its own."""
    try:
        return model.from_api(body)
    except ValidationError:
        copy: Any = deepcopy(dict(body))
        for (*parents, last), enum, value in find_unknown(model, body):
            if enum:
                member = reduce(getitem, parents, copy)[last] = str.__new__(enum, value)
                member._name_ = member._value_ = value
        with suppress(ValidationError):  # The first error names the cause; this is its effect.
            return model.from_api(copy)
        raise


@cache
def _list_field_kinds(model: type[Model]) -> dict[str, type[Any] | None]:
    fields = model.model_fields.items()
    return {field.alias or name: _find_kind(field.annotation) for name, field in fields}


def _find_kind(annotation: object) -> type[Any] | None:
    """Return the model or enum within an annotation such as `tuple[X, ...] | None`."""
    if arguments := get_args(annotation):
        return next(filter(None, map(_find_kind, arguments)), None)
    if isinstance(annotation, type) and issubclass(annotation, Model | StrEnum):
        return annotation
    return None
