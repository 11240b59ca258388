"""Errors in the use of `${trial.paramsFile}` and `metrics.file`."""

from collections.abc import Iterator
from itertools import permutations

from sweeplet.api.spec import ExperimentSpec
from sweeplet.workload.placeholders import find_placeholders

_CONTAINER = "spec.template.spec.containers[0]"
_WITHIN_REACH = tuple(f"{_CONTAINER}.{field}[" for field in ("command", "args", "env"))


def find_file_errors(spec: ExperimentSpec) -> Iterator[str]:
    if spec.metrics.file and not spec.metric_names:
        yield "spec.metrics.file: there is nothing to read. Add an objective or metrics.extra"
    if not spec.has_params_file:
        return
    for path, placeholder in find_placeholders(spec.template):
        if placeholder.startswith("${trial.paramsFile") and not path.startswith(_WITHIN_REACH):
            yield (
                f"{path}: only the trial's container has {placeholder}. Use it in the first "
                "container's command, args or env values"
            )
    for outer, inner in permutations((each.name for each in spec.parameters), 2):
        if inner.startswith(f"{outer}."):
            yield (
                f"spec.parameters: ${{trial.paramsFile}} nests dotted names, so {outer} cannot "
                f"both be a value and hold {inner}. Rename one of them"
            )
