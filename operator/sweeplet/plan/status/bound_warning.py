"""The warning that the best point lies on a bound, with the edit that widens the range."""

import json
import shlex
from collections.abc import Iterator

from sweeplet.api.names import LOCAL_NAMESPACE
from sweeplet.api.trial import StatusWarning, WarningReason
from sweeplet.formatting import as_text
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.results.binding_bounds import ENOUGH_RESULTS

_NAMED = 8


def check_bounds(state: ExperimentState) -> Iterator[StatusWarning]:
    """Warn if results improve towards a bound. A few results are believed only at the end."""
    spec, metadata = state.spec, state.experiment.metadata
    if state.spec_error or state.target_reached:
        return
    bounds, results = state.snapshot.index.binding_bounds
    if not bounds or (results < ENOUGH_RESULTS and not state.search_is_over):
        return
    places = {parameter.name: place for place, parameter in enumerate(spec.parameters)}
    patch = [
        {"op": "replace", "path": f"/spec/parameters/{places[name]}/{side}", "value": bound}
        for name, side, bound in bounds[:_NAMED]
    ]
    edits = ", ".join(f"the {side} of {name} to {as_text(n)}" for name, side, n in bounds[:_NAMED])
    message = (
        "The best point lies at the edge of the space, and results still improve towards it. "
        f"If such values are valid, move {edits}, and extend the budget if it is spent"
    )
    command = (
        f"kubectl patch swexp {metadata.name} -n {metadata.namespace} --type=json "
        f"-p {shlex.quote(json.dumps(patch, separators=(',', ':')))}"
    )
    warning = WarningReason.BEST_ON_BOUND.warn(message)
    if metadata.namespace == LOCAL_NAMESPACE:
        how = f"Edit the manifest and run it again, or the command, adding --name {metadata.name}"
        yield warning.but(message=f"{message}. {how}")
    else:
        yield warning.but(command=command)
