"""Katib's parameters, algorithms and early stopping."""

from sweeplet.api.model import Json
from sweeplet.convert.common import (
    REPORT_COUNT_FIDELITY,
    UNBOUNDED_FIDELITY,
    convert_range,
    rename_parameters,
    round_range,
)
from sweeplet.convert.fields import Fields

_SAMPLERS = {
    "random": "Random",
    "grid": "Grid",
    "sobol": "Sobol",
    "tpe": "TPE",
    "multivariate-tpe": "TPE",
    "bayesianoptimization": "GP",
    "cmaes": "CMAES",
    "hyperband": "Random",
    "pbt": "Random",
}
_ROUNDS_TO_STEP = ("random", "tpe")
"""Katib runs these with Hyperopt, whose values are multiples of the step, whatever `min` is."""
_TYPES = {"double": "Float", "int": "Int", "categorical": "Choice", "discrete": "Choice"}
_IS_LOG = {"uniform": False, "logUniform": True, "normal": False, "logNormal": True}
_DEFAULT_START_STEP = 4


def convert_search(source: Fields) -> tuple[Json, dict[str, str], Fields | None]:
    """Return the spec's parameters and search, their placeholders, and PBT's settings.

    The placeholders are keyed by Katib's names. PBT's settings also concern the template.
    """
    if "nasConfig" in source:
        raise source.error("nasConfig", "neural architecture search has no equivalent")
    algorithm = source.get_object("algorithm")
    name, settings = (
        algorithm.get("algorithmName", str),
        algorithm.get_settings("algorithmSettings"),
    )
    if name not in _SAMPLERS:
        algorithm.refuse(
            "algorithmName", f"{name} has no equivalent. Use one of {', '.join(_SAMPLERS)}"
        )
    rounds = name in _ROUNDS_TO_STEP
    parameters = [_convert_parameter(p, rounds=rounds) for p in source.get_objects("parameters")]
    originals = rename_parameters(parameters, source)
    placeholders = {original: f"${{params.{new}}}" for new, original in originals.items()}
    search: Json = {"sampler": {"name": _SAMPLERS.get(name)}}
    spec = {"parameters": parameters, "search": search}
    if "random_state" in settings:
        search["seed"] = settings.get_int("random_state")
        settings.warn("random_state", "the same seed draws other points than in Katib")
    if name == "hyperband":
        placeholders[_convert_hyperband(settings, spec, originals)] = "${trial.fidelity}"
    if name == "pbt" and "earlyStopping" in source:
        source.refuse("earlyStopping", "a search has one scheduler. Remove this or pbt")
    if "earlyStopping" in source:
        _convert_early_stopping(source.get_object("earlyStopping"), spec)
    has_choice = any(parameter["type"] == "Choice" for parameter in parameters)
    if name == "cmaes" and (has_choice or "scheduler" in search):
        algorithm.warn("algorithmName", "CMAES takes no lists and no early stopping. TPE is used")
        search["sampler"]["name"] = "TPE"
    return spec, placeholders, settings if name == "pbt" else None


def _convert_parameter(source: Fields, *, rounds: bool) -> Json:
    name, kind = source.get("name", str), source.get_enum("parameterType", _TYPES)
    space = source.get_object("feasibleSpace")
    distribution = space.get("distribution", str, "uniform")
    if distribution in ("normal", "logNormal") or (kind == "Choice" and distribution != "uniform"):
        scale = " on a log scale" if distribution == "logNormal" and kind != "Choice" else ""
        space.warn("distribution", f"{name} is drawn evenly{scale}, not from a {distribution}")
    if kind == "Choice":
        return {"name": name, "type": kind, "values": space.get("list", list)}
    low, high, whole = space.get_number("min"), space.get_number("max"), kind == "Int"
    log = space.get_enum("distribution", _IS_LOG, "uniform")
    step = space.get_number("step") if space.get_raw("step") not in (None, "") else None
    if rounds and step and step > 0 and (whole or not log):
        written, (low, high) = (low, high), round_range(low, high, step, log=log)
        if (low, high) != written:
            space.warn("step", f"as in Katib, {name} takes its multiples, from {low} to {high}")
    return {"name": name} | convert_range(
        space, low, high, whole=whole, log=log, step=step, key="step"
    )


def _convert_hyperband(settings: Fields, spec: Json, originals: dict[str, str]) -> str:
    """Turn the resource parameter into the fidelity, and return its name."""
    resource, most = settings.get("resource_name", str), settings.get_int("r_l", least=1)
    if resource not in originals.values():
        settings.refuse("resource_name", f"{resource} must be one of spec.parameters")
    spec["parameters"] = [p for p in spec["parameters"] if originals[p["name"]] != resource]
    spec["fidelity"] = {"name": resource.lstrip("-"), "min": 1, "max": most}
    spec["search"]["scheduler"] = {"name": "Hyperband", "eta": settings.get_int("eta", 3, least=2)}
    settings.warn(
        "resource_name",
        f"{resource} is now the fidelity, from 1 to {most}; as in Katib, its feasibleSpace is not "
        "used. A promotion is the same trial again, and does not count against budget.trials",
    )
    return resource


def _convert_early_stopping(source: Fields, spec: Json) -> None:
    if (name := source.get("algorithmName", str)) != "medianstop":
        source.refuse("algorithmName", f"{name} has no equivalent. Use medianstop")
    if "scheduler" in spec["search"]:
        source.refuse("algorithmName", "a search has one scheduler. Remove this or hyperband")
    start = source.get_settings("algorithmSettings").get_int(
        "start_step", _DEFAULT_START_STEP, least=1
    )
    spec["search"]["scheduler"] = {"name": "MedianStopping"}
    spec["fidelity"] = {"name": REPORT_COUNT_FIDELITY, "min": start, "max": UNBOUNDED_FIDELITY}
    source.warn(
        "algorithmName",
        f"MedianStopping compares a trial with its peers at every report from number {start} on, "
        "running ones included. Set fidelity.max to the number of reports in a full run",
    )
