"""Whether an attempt failed because it had no working GPU, for which no parameter is to blame."""

from dataclasses import replace

from sweeplet.api.attempt import Attempt, Trigger
from sweeplet.api.model import Json
from sweeplet.api.names import LOCAL_NAMESPACE
from sweeplet.api.outcomes import Outcome
from sweeplet.api.trial import TrialStatus
from sweeplet.logs.crashes.known_errors import LAST_WORDS, find_broken_gpu, says_gpu_is_missing
from sweeplet.masking import mask_secrets
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.attempt.verdict import Disruption, Failure, Verdict

_FREE_RERUNS = 3


def blame_gpu(verdict: Verdict, tail: str, status: TrialStatus, execution: Execution) -> Verdict:
    """Turn a failure of the GPU into a free rerun, or into NoUsableGPU if none would help."""
    if not isinstance(verdict, Failure):
        return verdict
    # Libraries that can do without a GPU warn of its absence, so that counts only as the error.
    broken = find_broken_gpu(f"{verdict.message}\n{verdict.log}\n{tail[-LAST_WORDS:]}")
    if not (broken or says_gpu_is_missing(verdict.message)):
        return verdict
    if execution.shares_resources and not broken:
        return verdict  # Another lane may hold the GPU, so it is first tried alone.
    state = execution.state
    error = verdict.message if not broken or broken in verdict.message else mask_secrets(broken)
    attempt, pod = status.attempts[-1], state.spec.template["spec"]
    faults = [*_list_earlier_faults(status), attempt]
    if state.experiment.metadata.namespace == LOCAL_NAMESPACE:
        why = "This machine gave it no working GPU"
    elif not (broken or _asks_for_a_device(pod, attempt)):
        why = "The template asks for no GPU. Add nvidia.com/gpu to its limits, or pass --gpus"
    elif pod.get("nodeName") or not attempt.node:
        why = "Its GPU failed, and the template allows no other node"
    elif len(faults) > _FREE_RERUNS:
        nodes = ", ".join(sorted({str(each.node) for each in faults}))
        why = f"Its GPU failed {len(faults)} times, on {nodes}. Check the image and their drivers"
    else:
        return Disruption(Outcome.NODE_FAULT, f"Its GPU failed on {attempt.node}: {error}")
    return replace(verdict, outcome=Outcome.NO_USABLE_GPU, message=f"{why}: {error}")


def _asks_for_a_device(pod: Json, attempt: Attempt) -> bool:
    """Whether it asks for an extended resource or a claim, since each vendor has its own names."""
    limits = (attempt.resources or {}).get("limits")
    is_extended = isinstance(limits, dict) and any(
        "/" in name and amount not in (0, "0") for name, amount in limits.items()
    )
    return is_extended or bool(pod.get("resourceClaims"))


def _list_earlier_faults(status: TrialStatus) -> list[Attempt]:
    """Return the faults under this template, since the last result or retry request."""
    found: list[Attempt] = []
    for each in reversed(status.attempts):
        if each.template_hash != status.attempts[-1].template_hash:
            break
        found += [each] * (each.outcome == Outcome.NODE_FAULT)
        if each.outcome == Outcome.COMPLETED or each.trigger is Trigger.REQUEST:
            break
    return found
