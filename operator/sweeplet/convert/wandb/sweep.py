"""A sweep as a whole: its name, its metric, its method and its early termination."""

import re
import unicodedata

from sweeplet.api.model import Json
from sweeplet.convert.common import (
    REPORT_COUNT_FIDELITY,
    UNBOUNDED_FIDELITY,
    convert_budget,
    rename_parameters,
)
from sweeplet.convert.fields import Fields
from sweeplet.convert.wandb.command import convert_command
from sweeplet.convert.wandb.parameters import convert_parameters

INPUT_KEYS = {"budget.trials": "run_cap"}
_SAMPLERS = {"grid": "Grid", "random": "Random", "bayes": "GP"}


def is_sweep(body: Json) -> bool:
    is_object = body.get("kind", "sweep") != "sweep"
    return not is_object and bool(body.keys() & {"method", "parameters", "program"})


def translate(root: Fields, *, name: str | None, image: str | None) -> tuple[Json, Json]:
    """Return the Experiment's metadata and spec."""
    metadata: Json = {"name": _convert_name(root, name)}
    if description := root.get("description", str, ""):
        metadata["annotations"] = {"kubernetes.io/description": description}
    if not image:
        root.refuse("program", "a sweep names no image. Give the one that holds it with --image")
    for key in ("job", "scheduler"):
        if key in root:
            root.refuse(key, "W&B Launch has no equivalent. Remove this, and name a program")
    sampler = root.get_enum("method", _SAMPLERS)
    parameters = convert_parameters(root.get_object("parameters"), is_grid=sampler == "Grid")
    originals = rename_parameters(parameters, root)
    spec: Json = {
        "objectives": [_convert_objective(root.get_object("metric"))] if "metric" in root else [],
        "parameters": parameters,
        "search": {"sampler": {"name": sampler}},
        "budget": convert_budget(root, "run_cap", is_grid=sampler == "Grid"),
        "parallelism": 1,
    }
    if sampler == "GP":
        # W&B's Bayesian search learns from the best value in each run's history.
        spec["objectives"] = [objective | {"take": "Best"} for objective in spec["objectives"]]
    if "early_terminate" in root:
        spec["search"]["scheduler"], spec["fidelity"] = _convert_hyperband(
            root.get_object("early_terminate")
        )
    container = {"name": "train", "image": image, "command": convert_command(root, spec, originals)}
    spec["template"] = {"spec": {"containers": [container]}}
    root.warn("parameters", "wandb.config is not filled in. Read the arguments or SWEEPLET_PARAMS")
    root.warn("method", "there are no agents. Set parallelism, now 1, and the trial's resources")
    return metadata, spec


def _convert_name(root: Fields, given: str | None) -> str:
    own = str(root.get_raw("name") or "")
    plain = unicodedata.normalize("NFKD", own).encode("ascii", "ignore").decode()
    name = given or re.sub("[^a-z0-9]+", "-", plain.lower()).strip("-")[:48].rstrip("-")
    if not name:
        root.refuse("name", "an Experiment needs one of a-z, 0-9 and -. Give it with --name")
    elif not given and name != own:
        root.warn("name", f"now {name}, since a name is at most 48 of a-z, 0-9 and -")
    return name


def _convert_objective(metric: Fields) -> Json:
    name = metric.get("name", str)
    goals = {"minimize": "Minimize", "maximize": "Maximize"}
    objective: Json = {"metric": name, "direction": metric.get_enum("goal", goals, "minimize")}
    metric.warn("name", f"wandb.log is not read. The trial must print {name}=VALUE")
    if "target" in metric:
        objective["target"] = metric.get_number("target")
        metric.warn("target", "trials that are running when it is reached are cancelled")
    return objective


def _convert_hyperband(source: Fields) -> tuple[Json, Json]:
    """Return the scheduler and the fidelity. Like ASHAStopping, W&B's Hyperband only stops runs."""
    source.get_enum("type", {"hyperband": None})
    eta = source.get_int("eta", 3, least=2)
    message = "ASHAStopping judges a trial once at each band, by its report there"
    if "max_iter" in source and ("s" in source or "min_iter" not in source):
        low = high = source.get_int("max_iter", least=1)
        for _ in range(min(source.get_int("s", least=1), high.bit_length())):
            low = low // eta or low
    else:
        low = high = source.get_int("min_iter", least=1)
        # Rungs are counted down from the top, so the top has to be one of the bands.
        while high < UNBOUNDED_FIDELITY:
            high *= eta
        message += ". fidelity.max only stands in for a last step, which the sweep does not give"
    source.warn("type", message)
    return {"name": "ASHAStopping", "eta": eta}, {
        "name": REPORT_COUNT_FIDELITY,
        "min": low,
        "max": high,
    }
