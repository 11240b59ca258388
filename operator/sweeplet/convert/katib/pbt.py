"""Katib's population based training, where one run of the trial's command is one generation."""

import json
import math
import re

from sweeplet.api.model import Json
from sweeplet.convert.common import GENERATION_FIDELITY
from sweeplet.convert.fields import Fields

_MAX_GENERATIONS = 1000


def convert_pbt(source: Fields, settings: Fields, spec: Json, *, name: str) -> None:
    """Add PBT to a spec whose budget and template are already converted."""
    population = settings.get_int("n_population", least=2)
    trials = spec["budget"]["trials"]
    generations = min(max(2, math.ceil(trials / population)), _MAX_GENERATIONS)
    spec["search"]["scheduler"] = {"name": "PBT", "population": population, "interval": 1}
    spec["fidelity"] = {"name": GENERATION_FIDELITY, "min": 1, "max": generations}
    spec["checkpoints"] = {"claimName": f"{name}-checkpoints"}
    settings.warn(
        "n_population",
        f"each run of the command is a generation, and there are {generations}. "
        "Lists of values are inherited, and only numbers are perturbed",
    )
    if trials < 2 * population:
        source.warn(
            "maxTrialCount",
            f"{trials} trials do not fill two generations of {population}. Raise budget.trials "
            "and fidelity.max",
        )
    if settings.get_number("truncation_threshold", 0.25) != 0.25:
        settings.warn("truncation_threshold", "the worst quarter of a generation is replaced")
    _replace_directory(settings, spec)


def _replace_directory(settings: Fields, spec: Json) -> None:
    key = "suggestion_trial_dir"
    if not (directory := settings.get(key, str).rstrip("/")):
        raise settings.error(key, "must name the directory that the trial saves to")
    path = re.compile(rf"(?<![\w./-]){re.escape(json.dumps(directory)[1:-1])}(?![\w.-])")
    container = spec["template"]["spec"]["containers"][0] if "template" in spec else {}
    uses = 0
    for field in container.keys() & {"command", "args", "env"}:
        text, count = path.subn("${trial.checkpointDir}", json.dumps(container[field]))
        container[field], uses = json.loads(text), uses + count
    claim = f"Create the claim {spec['checkpoints']['claimName']}, or name another"
    if uses:
        settings.warn(key, f"{directory} is now ${{trial.checkpointDir}}. {claim}")
    else:
        settings.warn(key, f"have the trial use ${{trial.checkpointDir}}, not {directory}. {claim}")
