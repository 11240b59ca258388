"""What the search varies but the template never passes on.

These are warnings, since a script can also read it all from its environment.
"""

import json
import re
from collections.abc import Iterator

from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import StatusWarning, WarningReason
from sweeplet.search_space import build_scheduler

_UNLESS = "Ignore this if the script reads {}, or uses sweeplet.trial"


def passes_fidelity(spec: ExperimentSpec) -> bool:
    return _passes(_dump(spec), "trial.fidelity", "SWEEPLET_FIDELITY")


def list_unpassed_parameters(spec: ExperimentSpec) -> list[str]:
    text = _dump(spec)
    if spec.has_params_file or _passes(text, "params", "SWEEPLET_PARAMS"):
        return []
    # A parameter may be there only to switch others on.
    switches = {each.when.parameter for each in spec.parameters if each.when}
    names = (each.name for each in spec.parameters if each.name not in switches)
    return [name for name in names if not _passes(text, f"params.{name}", "SWEEPLET_PARAMS")]


def passes_only_the_fold(spec: ExperimentSpec) -> bool:
    """Whether the repeats of a point are folds, with no seed to make a second run differ."""
    text = _dump(spec)
    has_fold = spec.search.repeats > 1 and _passes(text, "trial.repeat", "SWEEPLET_REPEAT")
    return has_fold and not _passes(text, "trial.seed", "SWEEPLET_SEED")


def _tells_repeats_apart(spec: ExperimentSpec) -> bool:
    text = _dump(spec)
    has_seed = _passes(text, "trial.seed", "SWEEPLET_SEED")
    return has_seed or _passes(text, "trial.repeat", "SWEEPLET_REPEAT")


def _dump(spec: ExperimentSpec) -> str:
    return json.dumps(spec.template, ensure_ascii=False)


def _passes(text: str, placeholder: str, variable: str) -> bool:
    """Whether the template uses this placeholder, or names the variable that holds the same."""
    pattern = rf"(?<!\$)\$\{{{re.escape(placeholder)}(\}}|:-|\.\.\.)"
    return variable in text or re.search(pattern, text) is not None


def find_unused_inputs(spec: ExperimentSpec) -> Iterator[StatusWarning]:
    if unused := list_unpassed_parameters(spec):
        yield WarningReason.PARAMETER_NOT_PASSED.warn(
            f"The template never uses {', '.join(unused)}. Add ${{params.{unused[0]}}} or "
            f"${{params}} to the command. {_UNLESS.format('SWEEPLET_PARAMS')}"
        )
    if spec.search.repeats > 1 and not _tells_repeats_apart(spec):
        yield WarningReason.SEED_NOT_PASSED.warn(
            "search.repeats gives each run of a point its own seed, but the template never uses "
            "it. Add ${trial.seed} to the command, or ${trial.repeat} for a fold. "
            + _UNLESS.format("SWEEPLET_SEED or SWEEPLET_REPEAT")
        )
    elif spec.search.confirm and not _passes(_dump(spec), "trial.seed", "SWEEPLET_SEED"):
        yield WarningReason.SEED_NOT_PASSED.warn(
            "search.confirm trains the leading points on fresh seeds, but the template never uses "
            f"the seed. Add ${{trial.seed}} to the command. {_UNLESS.format('SWEEPLET_SEED')}"
        )
    # Under PBT, a script may as well train for one interval whenever it is run.
    if build_scheduler(spec).promotes and not passes_fidelity(spec):
        yield WarningReason.FIDELITY_NOT_PASSED.warn(
            f"Under {spec.scheduler} a trial must stop at its fidelity, but the template never "
            "uses it. Add ${trial.fidelity} to the command. " + _UNLESS.format("SWEEPLET_FIDELITY")
        )
