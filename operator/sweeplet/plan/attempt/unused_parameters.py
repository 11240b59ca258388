"""A script that asks `trial.param` for a misspelt name, and so trains with its default."""

import json
import re

from pydantic import TypeAdapter, ValidationError

from sweeplet.api.outcomes import Outcome
from sweeplet.api.spec import ExperimentSpec
from sweeplet.plan.attempt.verdict import Failure
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.protocol.pod import NAMES_DIFFER
from sweeplet.workload.unused_inputs import list_unpassed_parameters

_NAMES = TypeAdapter(tuple[list[str], list[str]])


def find_misspelling(log: ObservedLog, spec: ExperimentSpec) -> Failure | None:
    """Return a failure if it asked for a name that is no parameter, and one that is has no use."""
    if NAMES_DIFFER not in log.notes:
        return None
    try:
        asked, not_asked = _NAMES.validate_json(log.notes[NAMES_DIFFER])
    except ValidationError:  # Other output broke into the line.
        return None
    # The helper has searched the script's files, but cannot see one that is in the template.
    text, declared = json.dumps(spec.template), {each.name for each in spec.parameters}
    in_script = re.findall(r"""param\(\s*\\?["'](.*?)\\?["']""", text)
    unknown = [name for name in asked if name not in declared]
    unused = [n for n in list_unpassed_parameters(spec) if n in not_asked and n not in in_script]
    if not (unknown and unused):
        return None
    message = (
        f"Nothing uses the parameter {', '.join(unused)}, and the script asks for "
        f"{', '.join(unknown)}, which the Experiment does not have. Make the names agree"
    )
    return Failure(Outcome.ERROR, message, signature="parameter names")
