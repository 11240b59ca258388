"""A budget of hours that would never be spent."""

from collections.abc import Iterator

from sweeplet.api.model import FieldError
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.units import parse_quantity
from sweeplet.api.usage import count_gpus, read_requests


def find_budget_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    if spec.budget.gpu_hours is None and spec.budget.cpu_hours is None:
        return
    pod = spec.template["spec"]
    holders = (pod, *pod["containers"], *(pod.get("initContainers") or ()))
    # An amount that is no quantity is a placeholder, which each trial fills in.
    requested = {
        name
        for each in holders
        for name, amount in read_requests(each.get("resources")).items()
        if parse_quantity(amount) != 0
    }
    if spec.budget.gpu_hours is not None and not any(map(count_gpus, requested)):
        yield FieldError(
            "spec.budget.gpuHours",
            "the template requests no GPU, so this would never be spent. Add a limit such as "
            "nvidia.com/gpu: 1 to its resources, or use budget.duration",
        )
    if spec.budget.cpu_hours is not None and "cpu" not in requested:
        yield FieldError(
            "spec.budget.cpuHours",
            "the template requests no CPU, so this would never be spent. Add a request such as "
            "cpu: 2 to its resources, or use budget.duration",
        )
