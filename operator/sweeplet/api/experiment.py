"""The Experiment, and its status, which is bounded whatever the number of trials."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal

from pydantic import AwareDatetime, JsonValue

from sweeplet.api import migration
from sweeplet.api.model import Metadata, Model
from sweeplet.api.notices import Notices
from sweeplet.api.rules import Rule
from sweeplet.api.search import SamplerName
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.spec_rules import OBJECTIVE_EDITS
from sweeplet.api.trial import Checkpoint, StatusWarning
from sweeplet.api.usage import Meter, Usage
from sweeplet.api.version import Version

MAX_FAILURE_GROUPS = 20
_BAD_NAME = "the name must be at most 48 lower-case letters, digits and dashes"


class ExperimentPhase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    HALTED = "Halted"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class ExperimentReason(StrEnum):
    """The reasons of an Experiment's conditions. They are stored as plain strings."""

    RUNNING = "Running"
    SUSPENDED = "Suspended"
    RESTORING = "Restoring"
    REQUEST_PENDING = "RequestPending"
    TRIALS_FAILED = "TrialsFailed"

    INVALID_SPEC = "InvalidSpec"
    UNREADABLE = "Unreadable"
    WARM_START_UNREAD = "WarmStartUnread"
    CANNOT_START = "CannotStart"
    RECONCILE_ERROR = "ReconcileError"

    TOO_MANY_FAILURES = "TooManyFailures"
    CONSECUTIVE_FAILURES = "ConsecutiveFailures"
    FAILED_TRIALS_DELETED = "FailedTrialsDeleted"
    INSTALL_FAILED = "InstallFailed"

    TARGET_REACHED = "TargetReached"
    SPACE_EXHAUSTED = "SpaceExhausted"
    BUDGET_SPENT = "BudgetSpent"
    FIDELITY_SPENT = "FidelitySpent"
    HOURS_SPENT = "HoursSpent"
    PATIENCE_SPENT = "PatienceSpent"
    LAST_GENERATION_ENDED = "LastGenerationEnded"
    DURATION_ELAPSED = "DurationElapsed"
    TRIAL_LIMIT_REACHED = "TrialLimitReached"


class Condition(Model):
    type: str
    """Ready, Stalled, Finished or Complete."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition is true."""
    reason: str
    """The reason for the status, in one word."""
    message: str = ""
    """The reason for the status, as a sentence."""
    last_transition_time: AwareDatetime
    """When `status` last changed."""
    observed_generation: int
    """The generation of the spec that this is about."""


class TrialCounts(Model):
    pending: int = 0
    """Waiting for a slot, a node or a container."""
    running: int = 0
    """Running."""
    stopping: int = 0
    """Being stopped by the operator."""
    paused: int = 0
    """Waiting at a rung to be promoted."""
    succeeded: int = 0
    """Ended with a result."""
    pruned: int = 0
    """Ended early by the scheduler, with the value that it had."""
    failed: int = 0
    """Failed, and neither retried nor dismissed."""
    cancelled: int = 0
    """Stopped or dismissed by a user, or no longer needed."""
    deleted: int = 0
    """Deleted by a user. They still count against the budget."""
    imported: int | None = None
    """Results that did not run here. They are in no other count, and cost no budget."""
    withdrawn: int | None = None
    """How many of the trials in the other counts are outdated or invalidated."""
    repeats: int | None = None
    """How many of the trials in the other counts are repeats, which cost no budget."""


class Interval(Model):
    low: float
    """Its lower end."""
    high: float
    """Its upper end."""


class Best(Model):
    trial: str
    """The Trial's name."""
    value: float
    """Its first objective. With repeats, the mean over its point's seeds, and once it is
    confirmed, the mean over the fresh seeds alone."""
    fidelity: int | None = None
    """How far it had trained for that value."""
    rung: int | None = None
    """The fidelity that it is ranked at, if that differs. A finished trial ranks at the top."""
    repeats: int | None = None
    """How many seeds the mean is over."""
    standard_deviation: float | None = None
    """The sample standard deviation over those seeds, if there are at least two."""
    interval: Interval | None = None
    """Once it is confirmed, the 95% confidence interval of the mean."""
    parameters: dict[str, JsonValue]
    """Its parameters."""
    checkpoint: Checkpoint | None = None
    """Where its files are."""
    version: str | None = None
    """The version that it came from, or the one that it counts as since an undo."""


class BetterImport(Model):
    trial: str
    """The imported Trial's name."""
    value: float
    """Its first objective. With repeats, the mean of its point's results."""
    parameters: dict[str, JsonValue]
    """Its parameters. Add them to `search.enqueue` to run them here."""


class FrontMember(Model):
    trial: str
    """The Trial's name."""
    values: tuple[float, ...]
    """One for each objective."""
    version: str | None = None
    """The version that it came from."""


class Grant(Model):
    trial: int
    """The Trial's number."""
    fidelity: int
    """How far it may train."""
    cost: int
    """What that adds to the fidelity spent."""


class FidelityLedger(Model):
    spent: int = 0
    """What counts against `budget.fidelity`: all that was granted, less what was refunded."""
    refunded: int = 0
    """What trials were granted and did not use, less what they trained beyond their grants."""
    deleted_trials: int | None = None
    """How many Trials had been deleted when `refundedToDeleted` was worked out."""
    refunded_to_deleted: int | None = None
    """The part of `refunded` that belongs to deleted Trials."""
    grants: tuple[Grant, ...] = ()
    """Grants that have not yet been copied to their Trials."""


class Progress(Model):
    ended: int | None = None
    """How many trials have ended or been deleted, apart from repeats."""
    trials: int | None = None
    """How many trials there will be in all, unless the search ends early."""
    trained: int | None = None
    """Under a scheduler or `budget.fidelity`, the steps that all trials have trained so far."""
    planned: int | None = None
    """An estimate of what `trained` will come to."""

    def format_training(self, unit: str) -> str:
        if self.trained is None:
            return ""
        return f"{unit} {self.trained}" + (f"/{self.planned}" if self.planned else "")


class FailureGroup(Model):
    reason: str
    """The kind of failure."""
    cause: str
    """The group's id. Select its Trials by `status.failure.cause`."""
    message: str
    """The message of its first trial."""
    count: int
    """How many trials in the Failed phase have this cause."""
    trials: str
    """Their numbers, as in `1,2,15-20`. A very long list ends in `...`."""


class FaultyNode(Model):
    name: str
    """The node's name."""
    message: str
    """How its last faulty attempt ended."""
    template_hash: str
    """Identifies the template that failed there."""
    failed_at: AwareDatetime
    """When that attempt ended."""
    avoided_until: AwareDatetime
    """Attempts that open before then are not allowed on it."""


class Enqueued(Model):
    count: int = 0
    """How many trials came from `search.enqueue`."""
    started: tuple[str, ...] = ()
    """The ids of the entries in `search.enqueue` for which a trial has been created."""


class GridProgress(Model):
    space: str
    """Identifies the version of the search space that this is about."""
    done: int
    """How many of its points, in order from the first, have had a trial."""


class WarmStarted(Model):
    experiment: str
    """The entry of `search.warmStart`."""
    imported: int
    """How many of its results are here."""
    left_out: int = 0
    """How many of its Trials were left out."""
    reasons: tuple[str, ...] = ()
    """Why the first three of those were."""


class Success(Model):
    trial: int
    """The Trial's number."""
    finished_at: AwareDatetime
    """When its attempt ended."""


class ConfirmationPhase(StrEnum):
    RUNNING = "Running"
    CONFIRMED = "Confirmed"
    SEED_IGNORED = "SeedIgnored"
    NONE_LEFT = "NoneLeft"
    OUT_OF_REPEATS = "OutOfRepeats"


class Contender(Model):
    trial: str
    """The name of the search's trial at this point."""
    trials: tuple[int, ...]
    """The numbers of all of the search's trials behind `observed`."""
    observed: float
    """Its value in the search, which luck may have helped."""
    repeats: tuple[int, ...] = ()
    """The numbers of the Trials that train it on the fresh seeds."""
    seeds: int = 0
    """How many of the fresh seeds have a result."""
    mean: float | None = None
    """The mean over those seeds."""
    standard_deviation: float | None = None
    """The sample standard deviation over those seeds."""
    interval: Interval | None = None
    """The 95% confidence interval of the mean, once all have ended and if their values differ."""
    tied: bool = False
    """The fresh seeds cannot tell it apart from the winner."""
    ruled_out: str | None = None
    """Why it cannot win: a repeat failed, was cancelled or broke a constraint."""


class Confirmation(Model):
    phase: ConfirmationPhase = ConfirmationPhase.RUNNING
    """Only Confirmed changes `best`. The other ends say why nothing could be confirmed."""
    contenders: tuple[Contender, ...]
    """The points that are trained again. Once they are confirmed, the winner is first."""
    observed_best: Best | None = None
    """Once they are confirmed, what `best` was in the search. The target is judged by it."""
    last_result: Success
    """The search's latest result when they were chosen. After a later one they are chosen anew."""
    terms: str
    """Identifies the settings under which they were chosen."""


class Clock(Model):
    seconds: int = 0
    """Time spent running, up to the last change of phase."""
    running_since: AwareDatetime | None = None
    """When the Experiment last began to run."""

    def spent(self, now: datetime) -> timedelta:
        running = now - (self.running_since or now)
        return timedelta(seconds=self.seconds) + max(running, timedelta())


class ExperimentDisplay(Model):
    progress: str = ""
    """How much of the budget is used, as in `3/12`, or `3/12, epoch 20/28` under a scheduler."""
    best: str = ""
    """The best value, rounded."""


class ExperimentStatus(Model):
    observed_generation: int = -1
    """The generation of the spec that this status is about."""
    phase: ExperimentPhase = ExperimentPhase.PENDING
    """The Experiment's phase. It is Failed if the search ended and no trial succeeded."""
    message: str = ""
    """What it is doing or waiting for, and what to do about it."""
    conditions: tuple[Condition, ...] = ()
    """Stalled is true if the search cannot go on, as when its spec is invalid or it has halted,
    and Ready is its opposite. Finished is true when nothing more will run unless you ask.
    Complete is true when the phase is Succeeded and there are no failed trials."""
    warnings: tuple[StatusWarning, ...] = ()
    """Likely mistakes that do not stop the search. There is at most one for each reason."""
    trials: TrialCounts = TrialCounts()
    """How many trials are in each phase."""
    best: Best | None = None
    """The best result that meets the constraints, of those at the highest fidelity reached."""
    improved_at: AwareDatetime | None = None
    """When the search's own best result came."""
    confirmation: Confirmation | None = None
    """How `search.confirm` stands. It is absent while the search goes on."""
    better_import: BetterImport | None = None
    """The best imported result, if it beats `best` and its point has no result here."""
    infeasible: int | None = None
    """How many trials have a result that a constraint rules out."""
    pareto_front: tuple[FrontMember, ...] = ()
    """With several objectives, up to 32 of the trials that no other beats on all of them."""
    fidelity: FidelityLedger | None = None
    """How much training has been granted."""
    progress: Progress | None = None
    """How far the search has got."""
    usage: Usage | None = None
    """The hours of all its pods, with idle workers and deleted Trials, up to `meter.readAt`."""
    meter: Meter | None = None
    """What the operator needs to count each second of `usage` once. Not for programs."""
    failures: tuple[FailureGroup, ...] = ()
    """The Failed trials by cause: the 20 largest groups."""
    versions: tuple[Version, ...] = ()
    """Up to 32 versions of what can change a value. The last is the current one."""
    packages: tuple[str, ...] | None = None
    """What `code.requirements` installs for the current version, each as `name==version`."""
    seed: int | None = None
    """The seed in use."""
    sampler: str | None = None
    """The sampler in use."""
    last_trial_number: int = 0
    """The highest number given to a trial."""
    last_repeat_number: int | None = None
    """The highest number given to a repeat."""
    withdrawn_set: str | None = None
    """Which trials were withdrawn when this status was written, as a compressed bitmap."""
    enqueued: Enqueued | None = None
    """Which entries of `search.enqueue` have been started."""
    grid: GridProgress | None = None
    """How far the Grid sampler has got, so that deleting a Trial does not run its point again."""
    warm_start: tuple[WarmStarted, ...] = ()
    """The entries of `search.warmStart` that have been imported, and are not read again."""
    last_success: Success | None = None
    """The latest attempt that gave a result. Consecutive failures are counted from here."""
    halted_by: tuple[int, ...] = ()
    """The numbers of up to 100 of the trials that caused the halt."""
    faulty_nodes: tuple[FaultyNode, ...] | None = None
    """The last 16 nodes on which a GPU has failed under the current template."""
    images_without_python: tuple[str, ...] = ()
    """Up to 16 images in which the runner found no `python3`. Their trials run without it."""
    notices: Notices | None = None
    """What `notify` has told, and what it is sending."""
    clock: Clock = Clock()
    """The time counted against `budget.duration`."""
    display: ExperimentDisplay = ExperimentDisplay()
    """Text for the columns of `kubectl get`. Not for programs."""

    @property
    def reason(self) -> str | None:
        """Why the Experiment is in its phase: an `ExperimentReason`, or one of a later release."""
        return next((c.reason for c in self.conditions if c.type == "Ready"), None)

    @property
    def confirmed(self) -> tuple[Contender, ...]:
        """The contenders that a confirmation has ranked, the winner first."""
        found = self.confirmation
        if not (found and found.phase is ConfirmationPhase.CONFIRMED):
            return ()
        return tuple(each for each in found.contenders if not each.ruled_out)

    @property
    def observed_best(self) -> Best | None:
        """The best result of the search itself, which is `best` until a confirmation ends."""
        return (self.confirmation and self.confirmation.observed_best) or self.best

    def holds(self, condition: str) -> bool:
        return any(c.type == condition and c.status == "True" for c in self.conditions)


class Experiment(Model):
    """A search over parameters. Each set of parameters that it tries is a Trial."""

    api_version: Literal["sweeplet.dev/v1alpha1"] = "sweeplet.dev/v1alpha1"
    kind: Literal["Experiment"] = "Experiment"
    metadata: Metadata
    spec: ExperimentSpec
    """What to search, and what to run."""
    status: ExperimentStatus = ExperimentStatus()
    """What the operator has seen and decided."""

    validations = (
        Rule(_BAD_NAME, "size(self.metadata.name) <= 48 && !self.metadata.name.contains('.')"),
        Rule(
            _BAD_NAME, "self.metadata.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')", in_crd=False
        ),
        OBJECTIVE_EDITS,
    )

    @property
    def sampler(self) -> SamplerName:
        """The sampler in use. If the spec names none, a search keeps the one that it began with."""
        spec, status = self.spec, self.status
        if spec.named_sampler or not spec.objectives:
            return spec.named_sampler or SamplerName.RANDOM
        # Only these fit any space. The rules for the others apply only while the spec names them.
        if status.sampler in (SamplerName.GP, SamplerName.TPE, SamplerName.PRIOR_BAND):
            return SamplerName(status.sampler)
        if earlier_default := migration.infer_sampler(status):
            return earlier_default
        has_prior = any(parameter.prior is not None for parameter in spec.parameters)
        if has_prior and spec.halves and len(spec.objectives) == 1:
            return SamplerName.PRIOR_BAND
        return SamplerName.GP
