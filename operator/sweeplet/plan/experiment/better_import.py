"""The imported result that beats `status.best`. It is never best itself, so users are told."""

from sweeplet.api.experiment import Best, BetterImport
from sweeplet.api.spec import ExperimentSpec
from sweeplet.formatting import as_text, format_value
from sweeplet.plan.observed.snapshot import Snapshot


def find_better_import(snapshot: Snapshot, best: Best | None) -> BetterImport | None:
    if (found := snapshot.index.best_import) is None:
        return None
    objective = snapshot.experiment.spec.objectives[0]
    if best and objective.loss(best.value) <= found.loss:
        return None
    return BetterImport(
        trial=found.name, value=objective.loss(found.loss), parameters=dict(found.point)
    )


def describe_better_import(spec: ExperimentSpec, better: BetterImport) -> str:
    point = as_text(better.parameters)
    return (
        f"The imported result {better.trial} is better, with {spec.objectives[0].metric} "
        f"{format_value(better.value)}, but it did not run here. To prove it, add "
        f"{point if len(point) <= 300 else 'its parameters'} to search.enqueue"
    )
