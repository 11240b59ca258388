"""What a plan consists of: the writes that it asks for, and the errors that it has met."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from sweeplet.api.experiment import ExperimentStatus
from sweeplet.api.model import Json, Metadata
from sweeplet.api.trial import Request, Trial, TrialStatus
from sweeplet.protocol.queue import Queue
from sweeplet.workload.observed.job import Job
from sweeplet.workload.observed.pod import Pod


@dataclass(frozen=True)
class WriteStatus:
    trial: Trial
    status: TrialStatus


@dataclass(frozen=True)
class StoreRequest:
    """Remove the annotation and store the request, in one write."""

    trial: Trial
    annotation: str
    request: Request


@dataclass(frozen=True)
class CreateJob:
    """Create a Job, after the objects that it needs."""

    trial: Trial | None
    """None for a Job that is no attempt."""
    manifest: Json
    config_maps: tuple[Json, ...] = ()
    """Those that its pod mounts. They are made first."""
    without_runner: Json | None = None
    """The Job to make instead if those are forbidden, as by a quota."""
    records: tuple[Json, ...] = ()
    """ConfigMaps that only say what it ran. The Job is made even if they cannot be."""
    service: Json | None = None
    """The one by which its pods find each other. It is made first."""
    code: str | None = None
    """The ConfigMap with its shipped code, which only the user can make."""
    is_notice: bool = False


@dataclass(frozen=True)
class CreateTrial:
    """An import or a repeat. The sampler's Trials are made beside the plan."""

    manifest: Json


@dataclass(frozen=True)
class DeleteJob:
    job: Job


@dataclass(frozen=True)
class DeletePods:
    pods: tuple[Pod, ...]


@dataclass(frozen=True)
class WriteQueue:
    pod: Pod
    queue: Queue


@dataclass(frozen=True)
class RestoreStatus:
    """Write a Trial's status exactly as a backup saved it."""

    metadata: Metadata
    status: Json


@dataclass(frozen=True)
class MarkTrial:
    """Set or remove annotations on a Trial, and adopt it if an owner is given."""

    metadata: Metadata
    annotations: Mapping[str, str | None]
    owner: Json | None = None
    """The reference by which it is adopted."""


@dataclass(frozen=True)
class MarkExperiment:
    """Set or remove annotations on the Experiment."""

    metadata: Metadata
    annotations: Mapping[str, str | None]
    adopts_as: Json | None = None
    """After a restore, the reference by which it first adopts its ConfigMaps and Service."""


Action = (
    WriteStatus
    | StoreRequest
    | CreateJob
    | CreateTrial
    | DeleteJob
    | DeletePods
    | WriteQueue
    | RestoreStatus
    | MarkTrial
    | MarkExperiment
)


@dataclass(frozen=True)
class TrialPlan:
    """The next step of one trial or one worker: an action, a time to plan again, or neither."""

    action: Action | None = None
    requeue_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class ExperimentPlan:
    """The status to store, the actions to carry out, and how many Trials to create.

    The parts are independent: any of them may fail, in any order, and leave a sound state. Steps
    that must come in order go in successive plans, each made from what the last one stored.
    """

    status: ExperimentStatus
    actions: tuple[Action, ...] = ()
    new_trials: int = 0
    requeue_at: datetime | None = None
    errors: Mapping[str, Exception] = field(default_factory=dict)
    """Errors that planning has met, by what could not be planned. The other parts go on."""


class Defects(dict[str, Exception]):
    """Keeps an error in one part of a plan from stopping the other parts.

    It holds each error by a description of what could not be planned.
    """

    @contextmanager
    def isolate(self, what: str) -> Iterator[None]:
        """Record an error in the block, and go on after it. The controller reports each one."""
        try:
            yield
        except Exception as error:
            self[what] = error
