"""Converts values from numpy and pandas to plain JSON, without importing either library."""

from collections.abc import Mapping
from math import isnan
from typing import Any

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from sweeplet.api.model import Json, Model

PARAMETER_PREFIX = "params."
"""What the columns of parameters begin with, in a table of results."""

_SCALARS = frozenset({str, int, float, bool, type(None)})


def to_plain(value: Any) -> Any:
    """Return the value as JSON. A row of a table becomes its point.

    A value with no JSON form is returned as it is, for validation to refuse.
    """
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Mapping):
        return {to_plain(key): to_plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [to_plain(each) for each in value]
    if is_table(value):
        return [to_point(row) for _, row in value.iterrows()]
    if is_row(value):
        return to_point(value)
    if not hasattr(value, "tolist"):
        return value
    if getattr(getattr(value, "dtype", None), "kind", None) == "f":
        # Convert through text, so that a float32's 0.1 does not become 0.10000000149.
        return [to_plain(each) for each in value] if value.ndim else float(str(value))
    return to_plain(value.tolist())


def is_table(value: object) -> bool:
    return hasattr(value, "iterrows")


def is_row(value: Any) -> bool:
    """Whether it is a pandas Series indexed by names. A column is indexed by numbers."""
    return hasattr(value, "iloc") and value.index.inferred_type == "string" and not is_table(value)


def to_point(row: Any) -> Json:
    """Return the parameters in a row. NaN and NA mean inactive, but None is a value."""
    cells = dict(row.items())
    columns = [key for key in cells if key.startswith(PARAMETER_PREFIX)]
    point = {key.removeprefix(PARAMETER_PREFIX): cells[key] for key in columns} or cells
    return {name: to_plain(cell) for name, cell in point.items() if not _is_missing(cell)}


def _is_missing(cell: Any) -> bool:
    value = to_plain(cell)
    return isnan(value) if isinstance(value, float) else type(value).__name__ == "NAType"


class SpecModel(Model):
    # A model that accepts numpy and pandas values. A docstring here would appear in the CRDs.

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, build: GetCoreSchemaHandler) -> CoreSchema:
        # Only Python input is converted. After a validator, strict mode would refuse JSON's lists.
        schema = build(source)
        from_python = core_schema.no_info_before_validator_function(to_plain, schema)
        return core_schema.json_or_python_schema(schema, from_python)
