"""The Trial: one set of parameters, and everything that happened to it."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, JsonValue

from sweeplet.api.attempt import Attempt, NextAttempt, Trigger
from sweeplet.api.model import Metadata, Model
from sweeplet.api.names import LOCAL_FOLDER, LOCAL_NAMESPACE, REQUEST_ANNOTATIONS
from sweeplet.api.rules import Rule, immutable
from sweeplet.api.search import MAX_FIDELITY, MAX_SEED
from sweeplet.api.usage import Usage

MAX_ATTEMPTS_KEPT = 10
MAX_REQUEST_LENGTH = 4096
MAX_ORIGIN_LENGTH = 400
MAX_IMPORTED_RUNGS = 64
REPEAT_NUMBERS = range(100_001, 101_001)
"""Repeats are numbered apart from the search's own trials, so that no budget counts them."""


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    STOPPING = "Stopping"
    PAUSED = "Paused"
    SUCCEEDED = "Succeeded"
    PRUNED = "Pruned"
    FAILED = "Failed"
    CANCELLED = "Cancelled"


ENDED = frozenset({Phase.SUCCEEDED, Phase.PRUNED, Phase.FAILED, Phase.CANCELLED})
INACTIVE = ENDED | {Phase.PAUSED}
WITH_RESULT = frozenset({Phase.PAUSED, Phase.SUCCEEDED, Phase.PRUNED})


class RequestAction(StrEnum):
    RETRY = "Retry"
    STOP = "Stop"
    INVALIDATE = "Invalidate"


class RepeatPurpose(StrEnum):
    VERSION_CHECK = "VersionCheck"
    RERUN = "Rerun"
    CONFIRMATION = "Confirmation"


class Withdrawal(StrEnum):
    OUTDATED = "Outdated"
    INVALIDATED = "Invalidated"


class Request(Model):
    number: Annotated[int, Field(ge=1)]
    """Increases with each request, so that each is carried out once."""
    action: RequestAction
    """Which annotation it was."""
    # One more than the limit, so that a request that was too long can be told from one that fits.
    value: Annotated[str, Field(max_length=MAX_REQUEST_LENGTH + 1)]
    """The annotation's text."""


class Parent(Model):
    number: Annotated[int, Field(ge=1)]
    """The number of the trial, which has succeeded."""
    fidelity: Annotated[int, Field(ge=1, le=MAX_FIDELITY)]
    """How far it had trained. This trial is charged only for the rest."""
    path: Annotated[str, Field(max_length=128, pattern=r"^[a-z0-9][-a-z0-9.]*/[0-9][-0-9a-z]*$")]
    """Its checkpoint directory, which can be copied even if its Trial has been deleted."""


class ImportedRung(Model):
    fidelity: Annotated[int, Field(ge=0)]
    """How far the trial had trained."""
    value: float
    """The first objective there."""


class ImportedResult(Model):
    metrics: Annotated[dict[str, float], Field(max_length=64)]
    """The value of each objective, and of the other metrics that were known."""
    fidelity: Annotated[int, Field(ge=1)] | None = None
    """How far it had trained. Absent if that is unknown, which counts as full training."""
    pruned: bool | None = None
    """A scheduler had stopped it early."""
    rungs: Annotated[tuple[ImportedRung, ...], Field(max_length=MAX_IMPORTED_RUNGS)] | None = None
    """Its values on the way. Only the sampler sees them."""


class TrialSpec(Model):
    experiment: Annotated[str, Field(max_length=48)]
    """The name of its Experiment."""
    number: Annotated[int, Field(ge=0)]
    """Trials are numbered from 1, in order of creation, and repeats from 100001. An imported
    result has 0."""
    parameters: dict[str, JsonValue]
    """Its point in the search space."""
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)]
    """The seed of every attempt, unless a retry overrides it."""
    enqueued: Annotated[str, Field(max_length=32)] | None = None
    """The id of the entry in `search.enqueue` that it came from."""
    parent: Parent | None = None
    """Under PBT, the trial whose checkpoint it starts from."""
    first_trial: Annotated[int, Field(ge=1, lt=REPEAT_NUMBERS.start)] | None = None
    """For a further seed or fold that ASHA gave a point, the number of that point's first trial."""
    repeat: Annotated[int, Field(ge=1, lt=100)] | None = None
    """With `firstTrial`, which of the point's `search.repeats` this is. The first trial is 0."""
    repeat_of: Annotated[int, Field(ge=1, lt=REPEAT_NUMBERS.start)] | None = None
    """The number of the trial whose point it trains again. Such a repeat uses no budget."""
    repeat_for: RepeatPurpose | None = None
    """Why the point is trained again."""
    repeat_fidelity: Annotated[int, Field(ge=1, le=MAX_FIDELITY)] | None = None
    """How far a repeat trains, if not to `fidelity.max`."""
    imported_from: Annotated[str, Field(max_length=MAX_ORIGIN_LENGTH)] | None = None
    """Where a result that did not run here came from. Such a Trial never has an attempt."""
    imported_result: ImportedResult | None = None
    """That result, which the operator copies to the status."""
    request: Request | None = None
    """The last retry, stop or invalidate annotation, moved here by the operator."""

    def locate(self, first_repeats: int) -> tuple[int, int]:
        """Return the number of its point, and which of that point's repeats it is, from 0.

        Each point starts with `first_repeats` consecutive trials. Any further ones name it.
        """
        first = self.first_trial or self.repeat_of or self.number or 1
        point, repeat = divmod(first - 1, first_repeats)
        return point + 1, self.repeat or repeat

    @property
    def confirms(self) -> bool:
        return self.repeat_for is RepeatPurpose.CONFIRMATION

    validations = (
        *(
            immutable(field, "to run other parameters, add them to the Experiment's search.enqueue")
            for field in ("experiment", "number", "parameters", "seed", "enqueued", "parent")
        ),
        *(immutable(f, "the search gives out repeats") for f in ("firstTrial", "repeat")),
        Rule("firstTrial and repeat go together", "has(self.firstTrial) == has(self.repeat)"),
        *(immutable(f, "delete it and add it again") for f in ("importedFrom", "importedResult")),
        *(
            immutable(field, "delete it and repeat the trial again")
            for field in ("repeatOf", "repeatFor", "repeatFidelity")
        ),
        Rule(
            "repeatOf, repeatFor and a number above 100000 go together: "
            "use sweeplet confirm or sweeplet invalidate --rerun",
            f"has(self.repeatOf) == (self.number >= {REPEAT_NUMBERS.start}) && "
            f"has(self.repeatFor) == has(self.repeatOf) && self.number < {REPEAT_NUMBERS.stop} && "
            "(has(self.repeatOf) || !has(self.repeatFidelity))",
        ),
        Rule(
            "importedFrom, importedResult and number 0 go together: use sweeplet add",
            "has(self.importedFrom) == (self.number == 0) && "
            "has(self.importedResult) == (self.number == 0)",
        ),
    )

    @property
    def inherited_fidelity(self) -> int:
        return self.parent.fidelity if self.parent else 0


class Checkpoint(Model):
    claim_name: str | None = None
    """The PersistentVolumeClaim that holds the files."""
    url: str | None = None
    """Or the prefix in an object store that holds them."""
    path: str
    """The directory, from the claim's root or from the prefix."""

    @property
    def address(self) -> str:
        """The directory's URL, or its place on the claim in words."""
        if self.url:
            return f"{self.url.rstrip('/')}/{self.path}"
        return f"{self.path} on claim {self.claim_name}"

    def describe(self, namespace: str) -> str:
        """Return its address. A local search's claim is a folder, so there that is a path."""
        if self.url or namespace != LOCAL_NAMESPACE:
            return self.address
        return f"{LOCAL_FOLDER}/claims/{self.claim_name}/{self.path}"


class Failure(Model):
    reason: str
    """The kind of failure, such as Error or OutOfMemory."""
    cause: str
    """An id shared by the trials that failed in the same way."""
    type: str | None = None
    """The exception's type."""
    message: str
    """What went wrong, in one line."""
    exit_code: int | None = None
    """The container's exit code."""
    log: str = ""
    """An excerpt of the output."""


class Answer(Model):
    number: int
    """The number of the request."""
    action: RequestAction
    """What was asked."""
    accepted: bool
    """Whether it was done."""
    message: str
    """What was done, or why not."""


class Overrides(Model):
    memory: str | None = None
    """The container's memory request and limit."""
    cpu: str | None = None
    """The container's CPU request, and its limit if it has one."""
    timeout: str | None = None
    """Replaces `timeouts.run`."""
    image: str | None = None
    """The container's image."""
    seed: int | None = None
    """Replaces `spec.seed`."""
    env: dict[str, str] | None = None
    """Extra environment variables."""
    avoid_nodes: tuple[str, ...] = ()
    """Nodes that the trial avoids. It runs on one only if no other has room."""


class Counters(Model):
    attempts: int = 0
    """Attempts opened."""
    disruptions: int = 0
    """Attempts that the cluster ended."""
    failures: int = 0
    """Attempts that failed."""
    retries: int = 0
    """Automatic retries since the last requested one."""
    disruptions_in_a_row: int = 0
    """Disruptions since a higher step was last reported."""
    unread_results: int = 0
    """Attempts whose result was lost with their log, since the last requested retry."""
    discarded_checkpoints: int = 0
    """How often the trial was given a fresh directory."""


class Curve(Model):
    steps: tuple[int, ...]
    """The steps, in ascending order."""
    values: tuple[float, ...]
    """The metric's value at each step."""

    @classmethod
    def of(cls, points: Sequence[tuple[int, float]]) -> Self:
        return cls(steps=tuple(step for step, _ in points), values=tuple(v for _, v in points))

    @property
    def points(self) -> tuple[tuple[int, float], ...]:
        return tuple(zip(self.steps, self.values, strict=False))


class Rung(Model):
    fidelity: int
    """How far the trial had trained."""
    value: float | None = None
    """The first objective there. Absent if it was not a finite number."""
    metrics: dict[str, float] | None = None
    """The other objectives and the constraints' metrics there, where they were finite numbers."""
    cleared: bool = False
    """ASHAStopping has let the trial go on from here."""
    final: bool = False
    """The trial had succeeded here, and went on because `fidelity.max` was raised."""
    step: int | None = None
    """For a final rung, how far the trial had really trained, if that differs."""


class FileRows(Model):
    count: int
    """How many reports of the metric the file held."""
    first_step: float | None = None
    """The step of the first, if they had steps."""


class Reading(Model):
    cursor: str | None = None
    """The timestamp in the open attempt's log up to which reports are recorded."""
    best: dict[str, float] | None = None
    """The best value of each metric."""
    file_best: dict[str, float] | None = None
    """The best value of each metric in `metrics.file`, which the log cannot better."""
    diverged: tuple[str, ...] = ()
    """Metrics whose last report was not a finite number."""
    unsure: tuple[str, ...] = ()
    """Metrics whose last report may have been missed."""
    incomplete: tuple[str, ...] = ()
    """Metrics whose best report may have been missed."""
    inherited: tuple[str, ...] = ()
    """Metrics whose last report came from an earlier attempt."""
    unreadable: dict[str, str] | None = None
    """For each metric whose last report could not be read, why not."""
    ambiguous: dict[str, str] | None = None
    """For each metric that is also on lines with no label, which lines are read."""
    sources: dict[str, tuple[str, ...]] | None = None
    """For each metric, the kinds of line that have reported it, such as `train` and `val`."""
    uses_helper: bool = False
    """A report came from `sweeplet.trial`."""
    step_is_printed: bool = False
    """The trial prints its step. Otherwise its reports are counted."""
    steps_before_restart: int | None = None
    """The total steps that the open attempt had trained before its step count restarted."""
    steps_before_resume: int | None = None
    """The total steps of earlier attempts, if a resumed one counted from the start again."""
    alerts: dict[str, str] | None = None
    """For each `logPattern` that matched the open attempt's output, the line."""
    highest_step: int | None = None
    """The highest step that any disrupted attempt reported."""
    saved_at: AwareDatetime | None = None
    """When this was last written while the trial ran."""


class WarningReason(StrEnum):
    """The reasons of warnings. They are stored as plain strings."""

    STEP_MISMATCH = "StepMismatch"
    STEP_RESTARTED = "StepRestarted"
    STEP_NOT_READ = "StepNotRead"
    METRIC_NOT_REPORTED = "MetricNotReported"
    AMBIGUOUS_METRIC = "AmbiguousMetric"
    FIDELITY_NOT_PASSED = "FidelityNotPassed"
    PARAMETER_NOT_PASSED = "ParameterNotPassed"
    SEED_NOT_PASSED = "SeedNotPassed"
    NOTHING_PRINTED = "NothingPrinted"
    LOG_NOT_KEPT = "LogNotKept"
    SCRIPT_RELOADED = "ScriptReloaded"
    RUNNER_NOT_USED = "RunnerNotUsed"
    WORKER_FILES_SHARED = "WorkerFilesShared"
    WORKER_KEPT_STATE = "WorkerKeptState"
    CHECKPOINT_NOT_KEPT = "CheckpointNotKept"
    FIRST_RUNG_UNINFORMATIVE = "FirstRungUninformative"
    POINTS_MAY_REPEAT = "PointsMayRepeat"
    CLEANUP_FAILED = "CleanupFailed"
    FAULTY_NODE = "FaultyNode"
    NOTICE_FAILED = "NoticeFailed"
    QUOTA_FULL = "QuotaFull"
    OUTDATED_CRD = "OutdatedCRD"
    UNREADABLE_TRIAL = "UnreadableTrial"
    NOTHING_IMPORTED = "NothingImported"
    SAME_VALUE = "SameValue"
    RESULTS_OUTDATED = "ResultsOutdated"
    VERSION_NOT_CHECKED = "VersionNotChecked"
    BEST_ON_BOUND = "BestOnBound"
    SILENT = "Silent"

    def warn(self, message: str) -> "StatusWarning":
        return StatusWarning(reason=self.value, message=message)


class StatusWarning(Model):
    reason: str
    """The kind of warning, such as StepMismatch."""
    message: str
    """What was seen, and how to correct it if it is a mistake."""
    command: str | None = None
    """The kubectl command that makes that correction, if there is one."""

    def describe(self, cluster_flags: str) -> str:
        """Return the message with its command. The flags say how the reader reaches the cluster."""
        return f"{self.message}: {self.command}{cluster_flags}" if self.command else self.message


class TrialDisplay(Model):
    value: str = ""
    """The value, rounded."""
    parameters: str = ""
    """The parameters, rounded and cut to fit."""


class TrialStatus(Model):
    phase: Phase = Phase.PENDING
    """The trial's phase. It ends as Succeeded, Pruned, Failed or Cancelled."""
    message: str = ""
    """What the trial is waiting for, as Kubernetes reports it, or how it ended."""
    value: float | None = None
    """The first objective: so far while the trial runs, and afterwards its result."""
    values: tuple[float, ...] = ()
    """With several objectives, the value of each."""
    withdrawn: Withdrawal | None = None
    """Why its result does not count: it is never best, and the sampler does not learn from it."""
    version: str | None = None
    """The version of the earliest attempt that its result rests on. See `status.versions`."""
    reinstated_under: str | None = None
    """The version that it counts as, since its outdating was undone while that one was current."""
    metrics: dict[str, float] | None = None
    """The latest finite value of each metric."""
    step: int | None = None
    """The step of the latest report."""
    curve: Curve | None = None
    """The first metric by step, thinned to at most 64 points."""
    other_curves: dict[str, Curve] | None = None
    """Each other metric by step, thinned to at most 64 points, and to 256 for all together."""
    file_rows: dict[str, FileRows] | None = None
    """For each objective with `take: Best`, what `metrics.file` held when it was last read."""
    fidelity: int | None = None
    """The fidelity that the trial may train to."""
    reached_fidelity: int | None = None
    """How far it had trained when it last paused or ended with a value."""
    full_fidelity: int | None = None
    """What `fidelity.max` was when the trial stopped by itself on its way to a rung."""
    spent_fidelity: int | None = None
    """How much of `budget.fidelity` the trial has used."""
    refunded_fidelity: int | None = None
    """What it was granted and did not use. It is negative if it trained more than that."""
    rungs: tuple[Rung, ...] = ()
    """Its value at each rung that it has reached."""
    checkpoint: Checkpoint | None = None
    """Where the trial's files are."""
    logs: Checkpoint | None = None
    """Where its logs are kept, if it has run under `logs.keep`."""
    files_deleted_at: AwareDatetime | None = None
    """When clean-up gave up the trial's files. If it runs again, it trains from the start."""
    files_to_delete: Checkpoint | None = None
    """Where the files that clean-up gave up are, until they have been deleted."""
    failure: Failure | None = None
    """Why the trial failed."""
    warnings: tuple[StatusWarning, ...] = ()
    """Likely mistakes in its output that do not fail it. There is at most one for each reason."""
    attempts: tuple[Attempt, ...] = ()
    """Up to 10 attempts: the first that failed, and the latest."""
    next_attempt: NextAttempt | None = None
    """The attempt that waits for a slot."""
    counters: Counters = Counters()
    """Exact counts, however many attempts are listed."""
    usage: Usage | None = None
    """The hours of all the attempts that have ended. Absent if they requested no GPU or CPU."""
    overrides: Overrides | None = None
    """What retries have changed for this trial's later attempts."""
    last_request: Answer | None = None
    """The answer to the last request."""
    past_target: bool = False
    """A retry was requested after the target was reached, so the target does not cancel it."""
    reading: Reading | None = None
    """What the operator needs to go on reading the output after a restart. Not for programs."""
    display: TrialDisplay = TrialDisplay()
    """Text for the columns of `kubectl get`. Not for programs."""

    @property
    def failed_rank(self) -> int | None:
        """The rank that caused the failure, if the trial has several pods."""
        return self.attempts[-1].rank if self.failure and self.attempts else None

    @property
    def open_attempt(self) -> Attempt | None:
        """The attempt that holds a slot."""
        return self.attempts[-1] if self.attempts and self.attempts[-1].outcome is None else None

    @property
    def waiting_attempt(self) -> NextAttempt | None:
        """The attempt that wants a slot."""
        if self.phase is not Phase.PENDING or self.open_attempt:
            return None
        return self.next_attempt or NextAttempt(trigger=Trigger.NEW)

    def with_last_attempt(self, attempt: Attempt) -> Self:
        return self.but(attempts=(*self.attempts[:-1], attempt))


class Trial(Model):
    """One set of parameters of an Experiment. The operator creates it; users annotate it."""

    api_version: Literal["sweeplet.dev/v1alpha1"] = "sweeplet.dev/v1alpha1"
    kind: Literal["Trial"] = "Trial"
    metadata: Metadata
    spec: TrialSpec
    """What the trial runs. Fixed at creation."""
    status: TrialStatus = TrialStatus()
    """What has happened to it."""

    @property
    def is_imported(self) -> bool:
        return self.spec.imported_result is not None

    @property
    def unanswered_request(self) -> Request | None:
        request, answer = self.spec.request, self.status.last_request
        return request if request and (answer is None or request.number > answer.number) else None

    @property
    def is_asked(self) -> bool:
        """Whether a request to retry, stop or invalidate it has yet to be answered."""
        annotated = (self.metadata.annotations or {}).keys() & REQUEST_ANNOTATIONS
        return bool(annotated or self.unanswered_request)
