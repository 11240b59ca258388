"""One run of a trial: in a Job of its own, or on a worker."""

from enum import StrEnum

from pydantic import AwareDatetime, JsonValue

from sweeplet.api.model import Model
from sweeplet.api.outcomes import Outcome


class Trigger(StrEnum):
    NEW = "New"
    RECOVERY = "Recovery"
    RESUME = "Resume"
    RETRY = "Retry"
    REQUEST = "Request"
    PROMOTION = "Promotion"
    TEMPLATE_CHANGE = "TemplateChange"


class StopCause(StrEnum):
    SUSPENDED = "Suspended"
    TEMPLATE_CHANGED = "TemplateChanged"
    REQUESTED = "Requested"
    TARGET_REACHED = "TargetReached"
    PRUNED = "Pruned"
    TIMED_OUT = "TimedOut"
    NO_PROGRESS = "NoProgress"
    START_FAILED = "StartFailed"
    UNSCHEDULABLE = "Unschedulable"
    PARTLY_PLACED = "PartlyPlaced"
    NO_OTHER_NODE = "NoOtherNode"
    WITHDRAWN = "Withdrawn"
    RANK_FAILED = "RankFailed"
    RANK_PREEMPTED = "RankPreempted"
    RANK_NODE_LOST = "RankNodeLost"
    RANK_LOST = "RankLost"


class WorkerUse(StrEnum):
    NEW = "New"
    REUSED = "Reused"


class Doubt(StrEnum):
    UNREAD_LOG = "UnreadLog"
    SIGTERM = "Sigterm"
    START = "Start"
    RUNNER_START = "RunnerStart"
    NOTHING_REPORTED = "NothingReported"
    FILE_GAP = "FileGap"
    REPLACED = "Replaced"
    SHARED_FILE = "SharedFile"
    WORKER_LOG = "WorkerLog"
    WORKER_FAILURE = "WorkerFailure"
    WORKER_TIE = "WorkerTie"
    WORKER_SAMPLE = "WorkerSample"
    WORKER_INPUTS = "WorkerInputs"
    WORKER_STATE = "WorkerState"
    WORKER_FILES = "WorkerFiles"


class BareCause(StrEnum):
    NO_PYTHON = "NoPython"
    RUNNER_FAILED = "RunnerFailed"


class Rank(Model):
    pod: str | None = None
    """The name of its pod."""
    node: str | None = None
    """The node that it ran on."""


class Attempt(Model):
    number: int
    """The attempt's number, starting at 1."""
    outcome: str | None = None
    """Completed, Stopped, Requeued, Unproven, or why it was disrupted or failed. Absent if open."""
    message: str = ""
    """How it ended, or why a queue has stopped its Job, in one line."""
    trigger: Trigger
    """Why it was opened."""
    request: int | None = None
    """The number of the retry request that started it."""
    stop_cause: StopCause | None = None
    """Why the operator stopped it."""
    stop_reason: str | None = None
    """If it was stopped because it could not start, the reason, such as ImagePullBackOff."""
    doubt: Doubt | None = None
    """Why its result or its failure was not believed, so that the trial ran again for free."""
    values: tuple[float, ...] | None = None
    """For a result that was in doubt, the last value of each objective."""
    bare: BareCause | None = None
    """Why it ran without the runner, though the template allows one."""
    job: str
    """The name of its Job."""
    worker: WorkerUse | None = None
    """Present if that Job is a worker, which was either started for this attempt or reused."""
    reused: bool | None = None
    """True if it ran in a process that had served another attempt."""
    job_uid: str | None = None
    """The Job's UID, once it has been seen."""
    pod: str | None = None
    """The name of its pod."""
    node: str | None = None
    """The node that it ran on."""
    avoids: tuple[str, ...] | None = None
    """The faulty nodes that its new pods were not allowed on."""
    ranks: tuple[Rank, ...] | None = None
    """With several pods, each of them, by rank."""
    rank: int | None = None
    """The rank that failed. `pod`, `node`, `exitCode` and `log` are its own, or else rank 0's."""
    seed: int
    """The seed that it was given."""
    fidelity: int | None = None
    """How far it was asked to train."""
    template_hash: str
    """Identifies the template that it ran."""
    version: str | None = None
    """Identifies the parts of that template which can change a value, and the image."""
    expected_version: str | None = None
    """The version that was current when it opened. Its node may have had another image."""
    pulls: bool | None = None
    """True if its node was made to pull the image, since the tag has named several."""
    resumes: bool | None = None
    """True if an earlier attempt had run with the same checkpoint directory."""
    builds_on_earlier: bool | None = None
    """True if it went on from a checkpoint, a rung or a PBT parent."""
    objectives_hash: str | None = None
    """Identifies the metrics that it had to report."""
    code: str | None = None
    """The ConfigMap with the shipped code that it ran."""
    image: str | None = None
    """The image that a retry gave it in place of the template's."""
    env: dict[str, str] | None = None
    """The variables that a retry gave it, unless they take more than 4 KiB."""
    image_id: str | None = None
    """The exact image that it ran."""
    resources: dict[str, JsonValue] | None = None
    """Its container's requests and limits."""
    opened_at: AwareDatetime
    """When it took a slot."""
    unplaced_since: AwareDatetime | None = None
    """When the first of the attempts before it opened that did not get room for all their pods."""
    start_error_since: AwareDatetime | None = None
    """When errors first kept its container from starting."""
    started_at: AwareDatetime | None = None
    """When its container started."""
    reported_at: AwareDatetime | None = None
    """When it was last seen to report a metric."""
    longest_silence: int | None = None
    """The most seconds for which it has printed nothing, apart from a silence that goes on."""
    silent_since: AwareDatetime | None = None
    """When it last printed, while it has the warning Silent."""
    finished_at: AwareDatetime | None = None
    """When it ended."""
    exit_code: int | None = None
    """Its container's exit code."""
    log: str = ""
    """An excerpt of its output. Kept for the trial's first failure and its two latest."""

    @property
    def pod_names(self) -> list[str | None]:
        return [rank.pod for rank in self.ranks] if self.ranks else [self.pod]

    def find_reporter(self, wanted: int | None) -> int:
        """Return the rank whose output is read. The spec may since have come to name more pods."""
        return wanted if wanted and wanted < len(self.pod_names) else 0

    @property
    def may_have_run(self) -> bool:
        """Whether it was seen to start, or its pod or its log was lost."""
        is_unseen = self.outcome == Outcome.LOST or self.doubt is Doubt.UNREAD_LOG
        return bool(self.started_at) or is_unseen

    @property
    def was_resuming(self) -> bool:
        """Whether it was resuming and never reported, so its parameters may not be at fault."""
        return self.trigger in (Trigger.RECOVERY, Trigger.RESUME) and self.reported_at is None


class NextAttempt(Model):
    trigger: Trigger
    """Why the trial is to run."""
    request: int | None = None
    """The number of the retry request that asked for it."""
    not_before: AwareDatetime | None = None
    """The end of its back-off."""
