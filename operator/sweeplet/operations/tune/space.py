"""The search space that is given with a function, and how the function takes its points."""

import inspect
import json
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from typing import Any

from sweeplet.api.model import Json
from sweeplet.api.plain import to_plain
from sweeplet.api.search import Parameter
from sweeplet.convert.quick.distributions import BadArgument, parse_distribution
from sweeplet.operations.errors import UsageError

_KIND = inspect.Parameter
_SCALARS = (int, float, str, bool, "int", "float", "str", "bool")
_EXAMPLE = '{"lr": "loguniform(1e-5,1e-1)", "width": [64, 128]}'


def read_space(space: Any) -> list[Json]:
    """Return the parameters, as in a manifest."""
    if not isinstance(space, Mapping):
        raise UsageError(f"the space must be a dict, such as {_EXAMPLE}")
    parameters = []
    for name, given in space.items():
        try:
            parameters.append(_read_fields(given) | {"name": name})
        except BadArgument as error:
            raise UsageError(f"space[{name!r}]: {str(error).replace('After ~, w', 'W')}") from None
    return parameters


def list_declared_choices(space: Mapping[str, Any]) -> dict[str, list[tuple[Any, Any]]]:
    """Return the values that JSON may change, such as tuples: as they arrive, and as declared."""
    choices = {}
    for name, given in space.items():
        values = given.get("values") if isinstance(given, Mapping) else given
        declared = values if isinstance(values, list | tuple) else _read_fields(given).get("values")
        choices[name] = [
            (to_plain(each), to_plain(each) if hasattr(each, "tolist") else each)
            for each in declared or ()
            if isinstance(plain := to_plain(each), list | dict)
            or (isinstance(plain, float) and plain.is_integer())
        ]
    return {name: pairs for name, pairs in choices.items() if pairs}


def takes_dict(function: Callable[..., object], parameters: list[Json]) -> bool:
    """Whether the function takes a point as one dict, and not as keywords. Refuse it if neither."""
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise UsageError(
            "the function must return its value, with no async or yield. To give a value for "
            "each step, call trial.report"
        )
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        raise UsageError(f"{function!r:.60} is not a Python function") from None
    names = [each["name"] for each in parameters]
    try:
        signature.bind(**dict.fromkeys(names))
    except TypeError as error:
        if _wants_dict(signature, names):
            return True
        fix = (
            "For Optuna's trial.suggest_float, put the range in the space, and take the value as "
            "an argument. To report, use: from sweeplet import trial"
            if "trial" in signature.parameters
            else "Give it an argument for each, or a single one named config for a dict of them"
        )
        raise UsageError(
            f"a function of ({', '.join(signature.parameters)}) cannot take the parameters "
            f"({', '.join(map(str, names))}): {error}. {fix}"
        ) from None
    try:
        signature.bind(**{each["name"]: None for each in parameters if not each.get("when")})
    except TypeError as error:
        raise UsageError(f"{error}, which only some trials have. Give it a default") from None
    return False


def _wants_dict(signature: inspect.Signature, names: Collection[str]) -> bool:
    """Whether it needs just one argument, and nothing suggests that a parameter was meant."""
    first = next(iter(signature.parameters.values()), None)
    try:
        signature.bind({})
    except TypeError:
        return False
    if first is None or any(name in signature.parameters for name in names):
        return False
    is_dict = first.name in ("config", "cfg", "params", "parameters", "hparams")
    is_misspelt = first.name == "trial" or get_close_matches(first.name, list(map(str, names)))
    return is_dict or not (
        is_misspelt or first.annotation in _SCALARS or first.default is not _KIND.empty
    )


def _read_fields(given: Any) -> Json:
    if isinstance(given, str):
        return parse_distribution(given)
    if isinstance(given, Parameter):
        return given.to_json()
    plain = to_plain(given)
    if isinstance(given, tuple) and len(given) == 2 and {*map(type, plain)} <= {int, float}:
        raise BadArgument(
            f'for a range, write "uniform({plain[0]},{plain[1]})". For two values, write a list'
        )
    if not isinstance(plain, list | dict):
        raise BadArgument(f"write a distribution or a list, as in {_EXAMPLE}")
    try:
        json.dumps(plain, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise BadArgument(
            f"{error}. List names for such values, and look them up in the function"
        ) from None
    return plain if isinstance(plain, dict) else {"type": "Choice", "values": plain}
