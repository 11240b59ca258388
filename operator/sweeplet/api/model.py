"""The base of all models: frozen, written as camelCase JSON, and checked against CEL rules."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
)
from pydantic.alias_generators import to_camel

from sweeplet.api.rules import Rule, enforce

Json = dict[str, Any]


def _add_validations(schema: Json, model: type[Any]) -> None:
    for rule in model.validations:
        schema.update(rule.add_to(schema))


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        json_schema_extra=_add_validations,
    )

    validations: ClassVar[tuple[Rule, ...]] = ()

    def model_post_init(self, context: Any, /) -> None:
        """Enforce the rules. Unlike a validator, this does not run again for a reused instance."""
        if self.validations:
            enforce(self.validations, self)

    @model_serializer(mode="wrap")
    def _omit_empty(self, serialize: SerializerFunctionWrapHandler) -> Any:
        known, model = serialize(self), type(self)
        for name, alias, default in _list_empty_defaults(model):
            if self.__dict__[name] == default:
                known.pop(alias, None)
        return (self.model_extra or {}) | known

    def __eq__(self, other: object) -> bool:
        # Pydantic's own comparison includes private state, in which parsed and built models differ.
        return self is other or (
            isinstance(other, type(self))
            and self.__dict__ == other.__dict__
            and (self.model_extra or {}) == (other.model_extra or {})
        )

    def but(self, **changes: Any) -> Self:
        """Return a copy with some fields changed, or this object if nothing would change."""
        if changes.items() <= self.__dict__.items():
            return self
        assert changes.keys() <= self.__dict__.keys(), changes.keys() - self.__dict__.keys()
        return self.model_copy(update=changes)

    def to_json(self) -> Json:
        return self.model_dump(mode="json")

    @classmethod
    def from_api(cls, body: Mapping[str, Any]) -> Self:
        """Parse what the API server sent, keeping later releases' fields to write them back."""
        if "metadata" in body:
            body = {**body, "metadata": Metadata.from_api(body["metadata"])}
        return cls.model_validate(body, extra="allow")


@cache
def _list_empty_defaults(model: type[Model]) -> list[tuple[str, str | None, object]]:
    """Return the name, alias and default of each field that is left out at its default."""
    return [
        (name, field.alias, field.default)
        for name, field in model.model_fields.items()
        if field.default is None or field.default is False or field.default in ("", (), {})
    ]


class Metadata(Model):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int | None = None
    creation_timestamp: AwareDatetime | None = None
    deletion_timestamp: AwareDatetime | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None

    @classmethod
    def from_api(cls, body: Mapping[str, Any]) -> Self:
        """Parse the known fields and drop the rest, which is large and never written back."""
        return cls.model_validate(body, extra="ignore")


class FieldError(NamedTuple):
    """What is wrong with one field of an object."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


def find_first_error(error: ValidationError) -> FieldError:
    first = error.errors()[0]
    return FieldError(field_path(first["loc"]), first["msg"].removeprefix("Value error, "))


def describe_error(error: ValidationError) -> str:
    """Return pydantic's first error, in the form that kubectl would give it."""
    return str(find_first_error(error))


def field_path(place: tuple[str | int, ...]) -> str:
    """Return a place in an object as text, such as `spec.parameters[0].min`."""
    steps = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    return "".join(steps).removeprefix(".")
