"""How an attempt can end, and whose fault that is.

Stored outcomes are plain strings, so that this version can read the reasons of a later one.
"""

from enum import StrEnum


class Outcome(StrEnum):
    COMPLETED = "Completed"
    STOPPED = "Stopped"
    REQUEUED = "Requeued"
    UNPROVEN = "Unproven"

    PREEMPTED = "Preempted"
    NODE_LOST = "NodeLost"
    NODE_FAULT = "NodeFault"
    LOST = "Lost"
    UNSCHEDULABLE = "Unschedulable"
    TOO_MANY_DISRUPTIONS = "TooManyDisruptions"

    ERROR = "Error"
    OUT_OF_MEMORY = "OutOfMemory"
    OUT_OF_GPU_MEMORY = "OutOfGPUMemory"
    OUT_OF_DISK = "OutOfDisk"
    TIMED_OUT = "TimedOut"
    NO_PROGRESS = "NoProgress"
    NO_METRICS = "NoMetrics"
    DIVERGED = "Diverged"

    START_FAILED = "StartFailed"
    NO_USABLE_GPU = "NoUsableGPU"


INSTALL_ERROR = "InstallError"
"""The type of the failure of a pod that could not install the requirements."""

DISRUPTIONS = frozenset({Outcome.PREEMPTED, Outcome.NODE_LOST, Outcome.NODE_FAULT, Outcome.LOST})
"""The cluster's faults. They cost the trial nothing."""

OWN_FAILURES = frozenset(
    {
        Outcome.ERROR,
        Outcome.OUT_OF_MEMORY,
        Outcome.OUT_OF_GPU_MEMORY,
        Outcome.OUT_OF_DISK,
        Outcome.TIMED_OUT,
        Outcome.NO_PROGRESS,
        Outcome.NO_METRICS,
        Outcome.DIVERGED,
    }
)
"""The trial's faults. Only these teach the sampler."""

TEMPLATE_FAILURES = frozenset({Outcome.START_FAILED, Outcome.NO_USABLE_GPU})
"""A trial that has failed so runs again when the template changes."""

RETRIABLE = OWN_FAILURES | TEMPLATE_FAILURES | {Outcome.UNSCHEDULABLE}
"""The reasons that a rule of the failure policy may name."""

WASTED = DISRUPTIONS | RETRIABLE
"""The hours of these attempts are in `usage.lost`."""
