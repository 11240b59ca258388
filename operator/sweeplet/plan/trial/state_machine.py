"""Every way in which a trial can change its phase. No other code sets one.

A trial has an open attempt from the moment it takes a slot. A short run can end before it is ever
seen Running, so whatever ends an attempt can start from any of the three `_OPEN` phases.
"""

from enum import Enum, auto
from typing import Any

from sweeplet.api.trial import Phase, TrialStatus


class Transition(Enum):
    START = auto()
    """Its container has started."""
    SUCCEED = auto()
    """It exited with 0, undisturbed and with a value, at full fidelity."""
    PAUSE = auto()
    """It did the same at a lower rung, and waits to be promoted."""
    RECOVER = auto()
    """The cluster ended the attempt. It runs again for free."""
    RETRY = auto()
    """It failed, and the failure policy has a retry left for it."""
    FAIL = auto()
    """It failed with no retry left, or was disrupted too often."""
    STOP = auto()
    """A timeout, a suspension, a request, the target or the scheduler stops the attempt."""
    REQUEUE = auto()
    """It was stopped for a suspension, a changed template or too late. It runs again for free."""
    RETURN = auto()
    """Its worker never began it, or only some of its pods found room. It waits for a slot again."""
    RESTART_BARE = auto()
    """The image has no Python for the runner, so the same attempt starts again without it."""
    REPEAT = auto()
    """What the attempt gave is unproven. It runs again for free."""
    WITHDRAW = auto()
    """Its result came from a script that keeps state between trials. It runs again for free."""
    PRUNE = auto()
    """The scheduler lets it go no further."""
    CANCEL = auto()
    """A user stopped or dismissed it, or the search no longer needs it."""
    PROMOTE = auto()
    """The scheduler granted it a higher rung, perhaps out of a raised budget."""
    CONTINUE = auto()
    """It is among the best, and `fidelity.max` has been raised. It keeps its result."""
    RETRY_ON_REQUEST = auto()
    """A user annotated it. For a Pending trial, that cuts a back-off short."""
    RETRY_ON_NEW_TEMPLATE = auto()
    """It could not start, and the template has changed since."""


_OPEN = {Phase.PENDING, Phase.RUNNING, Phase.STOPPING}

TRANSITIONS: dict[Transition, tuple[set[Phase], Phase]] = {
    Transition.START: ({Phase.PENDING}, Phase.RUNNING),
    Transition.SUCCEED: (_OPEN, Phase.SUCCEEDED),
    Transition.PAUSE: (_OPEN, Phase.PAUSED),
    Transition.RECOVER: (_OPEN, Phase.PENDING),
    Transition.RETRY: (_OPEN, Phase.PENDING),
    Transition.FAIL: (_OPEN, Phase.FAILED),
    Transition.STOP: (_OPEN, Phase.STOPPING),
    Transition.REQUEUE: ({Phase.STOPPING}, Phase.PENDING),
    Transition.RETURN: ({Phase.PENDING, Phase.STOPPING}, Phase.PENDING),
    Transition.RESTART_BARE: ({Phase.PENDING, Phase.RUNNING}, Phase.PENDING),
    Transition.REPEAT: (_OPEN, Phase.PENDING),
    Transition.WITHDRAW: ({Phase.SUCCEEDED, Phase.PAUSED, Phase.PRUNED}, Phase.PENDING),
    Transition.PRUNE: ({Phase.STOPPING, Phase.PAUSED}, Phase.PRUNED),
    Transition.CANCEL: (
        {Phase.PENDING, Phase.STOPPING, Phase.PAUSED, Phase.FAILED},
        Phase.CANCELLED,
    ),
    Transition.PROMOTE: ({Phase.PAUSED, Phase.PRUNED}, Phase.PENDING),
    Transition.CONTINUE: ({Phase.SUCCEEDED}, Phase.PENDING),
    Transition.RETRY_ON_REQUEST: ({Phase.PENDING, Phase.FAILED, Phase.CANCELLED}, Phase.PENDING),
    Transition.RETRY_ON_NEW_TEMPLATE: ({Phase.FAILED}, Phase.PENDING),
}
"""The phases that each transition may start from, and the one that it leads to."""


def transition(status: TrialStatus, by: Transition, **changes: Any) -> TrialStatus:
    """Return the status in its next phase, with these other fields changed in the same write."""
    sources, target = TRANSITIONS[by]
    if status.phase not in sources:
        raise ValueError(f"a {status.phase} trial cannot take the transition {by.name}")
    return status.but(phase=target, **changes)
