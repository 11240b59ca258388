"""An Experiment's spec: what the user asks for."""

import json
import re
import weakref
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import Field, WithJsonSchema

from sweeplet.api.model import Model
from sweeplet.api.plain import SpecModel
from sweeplet.api.policy import FailurePolicy, Regex, Timeouts
from sweeplet.api.rules import Rule
from sweeplet.api.search import (
    Constraint,
    Fidelity,
    MetricName,
    Objective,
    Parameter,
    SamplerName,
    SchedulerName,
    Search,
)
from sweeplet.api.spec_rules import PARAMETER_EDITS, SPEC_RULES
from sweeplet.api.units import Duration, parse_quantity

MAX_TRIALS = 50_000
MAX_IMPORTED = 10_000
MAX_PODS_PER_TRIAL = 64
MAX_HOURS = 10**9

_OPEN_OBJECT = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}

# The API server knows pods better than any copy of their schema would: the operator asks it, in a
# dry run. Only the shape that tells a pod template from a Job or a bare pod spec is fixed here.
PodTemplate = Annotated[
    dict[str, Any],
    WithJsonSchema(
        {
            "type": "object",
            "required": ["spec"],
            "properties": {
                "metadata": _OPEN_OBJECT,
                "spec": {
                    **_OPEN_OBJECT,
                    "required": ["containers"],
                    "properties": {
                        "containers": {"type": "array", "minItems": 1, "items": _OPEN_OBJECT}
                    },
                },
            },
        }
    ),
]
T = TypeVar("T")


class Budget(SpecModel):
    trials: Annotated[int, Field(ge=0, le=MAX_TRIALS)] | None = None
    """How many trials to start. Recoveries and retries are not counted."""
    fidelity: Annotated[int, Field(ge=0, le=10**15)] | None = None
    """How much training to grant in all, in the unit of `spec.fidelity`."""
    duration: Duration | None = None
    """Start no trial after running for this long. Only time in the Running phase is counted."""
    gpu_hours: Annotated[float, Field(ge=0, le=MAX_HOURS)] | None = None
    """Start no trial or promotion that is expected to take `status.usage.gpuHours` past this."""
    cpu_hours: Annotated[float, Field(ge=0, le=MAX_HOURS)] | None = None
    """The same for `status.usage.cpuHours`."""
    patience: Annotated[int, Field(ge=1, le=MAX_TRIALS)] | None = None
    """Sample no new point once this many results have come since the best one."""


class MetricPattern(SpecModel):
    metric: MetricName
    """The metric of an objective or a constraint, or one in `metrics.extra`."""
    regex: Regex
    """An RE2 pattern with one group, which captures the number."""
    only: bool | None = None
    """Read this metric from the log by its patterns alone. `sweeplet.trial` is still read."""


class Metrics(SpecModel):
    extra: Annotated[tuple[MetricName, ...], Field(max_length=16)] = ()
    """Metrics to record beside the objectives."""
    patterns: Annotated[tuple[MetricPattern, ...], Field(max_length=16)] = ()
    """How to read a metric that the default reader misses."""
    file: Annotated[str, Field(min_length=1, max_length=1024)] | None = None
    """JSON, JSON lines, CSV or a folder of TensorBoard logs, read at the end. Needs `python3`."""
    rank: Annotated[int, Field(ge=0, le=MAX_PODS_PER_TRIAL - 1)] | None = None
    """With `podsPerTrial`, the pod whose output and metrics file are read. By default 0."""


ClaimName = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
# fsspec reads `*?[` as a pattern and `::` as a chain of drivers. A password would reach statuses.
_SEGMENT = r"/[^\[\]*?#:\s/]+"
_URL = rf"^[a-z][a-z0-9+]*://([-A-Za-z0-9_.@]+(:[0-9]+)?|{_SEGMENT})({_SEGMENT})*/?$"


class Checkpoints(SpecModel):
    claim_name: ClaimName | None = None
    """A PersistentVolumeClaim whose root the trial's user can write to, from any node."""
    url: (
        Annotated[
            str,
            Field(max_length=512),
            Rule(
                "must be like s3://bucket/prefix, with no password, blank or any of *?#[]",
                f"self.matches(r'{_URL}')",
            ),
        ]
        | None
    ) = None
    """A prefix in an object store, such as `s3://bucket/prefix`. The image needs its driver."""
    keep: Annotated[int, Field(ge=0, le=MAX_TRIALS)] | None = None
    """Delete the files of trials that are over, but for this many of the best. Logs stay."""
    copy_image: Annotated[str, Field(min_length=1, max_length=512)] | None = None
    """For PBT, the image that copies a parent's files. By default the trial's own."""

    validations: ClassVar[tuple[Rule, ...]] = (
        Rule("give exactly one of claimName and url", "has(self.claimName) != has(self.url)"),
    )


_LOG_SIZE = "^([1-9][0-9]{0,3}[KM]i|([1-9]|10)Gi)$"


class Logs(Model):
    keep: bool | None = None
    """Store every attempt's output where the checkpoints are. The image needs `python3`."""
    max_size: (
        Annotated[
            str,
            Field(max_length=8),
            Rule(
                "must be a whole number of Ki, Mi or Gi from 1Ki to 10Gi, such as 500Mi",
                f"self.matches('{_LOG_SIZE}')",
            ),
        ]
        | None
    ) = None
    """The most to keep of one attempt, by default 100Mi. Beyond it, the middle is left out."""

    @property
    def max_bytes(self) -> int:
        return int(parse_quantity(self.max_size or "100Mi") or 0)


class Workers(Model):
    concurrency: Annotated[int, Field(ge=1, le=32)] | None = None
    """How many attempts each worker runs at once, on its one set of resources. By default 1."""
    max_trials: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """Replace a worker after this many attempts, as for a script that leaks memory."""
    shared: (
        Annotated[
            tuple[Annotated[str, Field(min_length=1, max_length=512)], ...], Field(max_length=32)
        ]
        | None
    ) = None
    """Paths that attempts may leave for each other, such as a downloaded data set."""


class Notify(Model):
    secret_name: ClaimName
    """A Secret in the Experiment's namespace, whose key `url` is the webhook."""


class RunnerUse(StrEnum):
    AUTO = "Auto"
    NEVER = "Never"


class Code(Model):
    config_map: ClaimName | None = None
    """The ConfigMap that holds it, as `code.tar.gz`, or that stands for a copy in the store."""
    commit: Annotated[str, Field(max_length=64)] | None = None
    """The git commit that it was sent from."""
    dirty: bool | None = None
    """It had changes that were not committed."""
    requirements: Annotated[str, Field(min_length=1, max_length=512)] | None = None
    """The path in it of a requirements file, which pip installs before the command starts."""
    install_retries: Annotated[int, Field(ge=0)] | None = None
    """Raise it to try a failed install again. `sweeplet run` does so."""
    has_requirements_txt: bool | None = None
    """It holds a `requirements.txt`, which is suggested when an import fails."""


class ExperimentSpec(SpecModel):
    objectives: Annotated[tuple[Objective, ...], Field(max_length=4)] = ()
    """What to optimise. With none, exit code 0 is success. With several, see `paretoFront`."""
    parameters: Annotated[
        tuple[Parameter, ...],
        Field(max_length=64),
        *PARAMETER_EDITS,
        Rule(
            "two parameters have the same name", "self.all(a, self.exists_one(b, a.name == b.name))"
        ),
    ] = ()
    """The search space, which may be edited. With none, the trials differ only in their seeds."""
    constraints: Annotated[tuple[Constraint, ...], Field(max_length=8)] | None = None
    """Bounds on results. A trial that breaks one, or never reports its metric, is never best."""
    budget: Budget = Budget()
    """When the search ends: at the first limit reached. Raising it reopens a finished search."""
    parallelism: Annotated[int, Field(ge=1, le=1000)] = 1
    """How many trials run at once. Lowering it lets running trials finish."""
    pods_per_trial: Annotated[int, Field(ge=1, le=MAX_PODS_PER_TRIAL)] | None = None
    """Run each attempt as this many pods of the template, which start and stop together."""
    template: PodTemplate
    """A pod template. Its first container is the trial. Any string may hold placeholders."""
    runner: RunnerUse | None = None
    """By default `Auto`: Sweeplet's runner starts the command and proves how it ended, wherever
    there is a `command` and `python3`. `Never` starts the command as process 1."""
    code: Code | None = None
    """Files for the working directory, sent by `sweeplet run --code`. The image needs `python3`."""
    search: Search = Search()
    """How parameters are chosen."""
    fidelity: Fidelity | None = None
    """The measure of how far a trial has trained."""
    parameter_format: Annotated[
        str,
        Field(max_length=128),
        Rule("must hold {value}", "self.contains('{value}')"),
    ] = "--{name}={value}"
    """How `${params}` writes each argument. Hydra wants `{name}={value}`."""
    metrics: Metrics = Metrics()
    """What else to read from a trial's output."""
    checkpoints: Checkpoints | None = None
    """Give each trial a directory that outlives its pods, at `${trial.checkpointDir}`."""
    logs: Logs | None = None
    """Keep what trials print, for `sweeplet logs` to read once their pods are gone."""
    workers: Workers | None = None
    """Run many attempts in each pod. `{}` is enough. The image needs `python3`."""
    notify: Notify | None = None
    """Post to a webhook when the search ends, halts, stalls or has a trial that may hang."""
    timeouts: Timeouts = Timeouts()
    """How long to wait for an attempt."""
    failure_policy: FailurePolicy = FailurePolicy()
    """What to do when trials fail."""
    keep_jobs: Annotated[int, Field(ge=0, le=1000)] = 10
    """How many finished Jobs to keep for their logs: failed ones, the best, then the newest."""
    suspend: bool = False
    """Stop the running trials, and resume them at no cost when this is false again."""

    validations: ClassVar[tuple[Rule, ...]] = SPEC_RULES

    @property
    def named_sampler(self) -> SamplerName | None:
        """The sampler that the spec names, if any. `Experiment.sampler` is the one in use."""
        return self.search.sampler.name if self.search.sampler else None

    @property
    def scheduler(self) -> SchedulerName | None:
        """The scheduler that decides how far a trial trains. One over repeats does not."""
        given = self.search.scheduler
        return given.name if given and not self.halves_repeats else None

    @property
    def halves_repeats(self) -> bool:
        """Whether ASHA decides which points get further seeds or folds."""
        return self.search.scheduler is not None and self.search.repeats > 1

    @property
    def first_repeats(self) -> int:
        """How many trials each point starts with. They have consecutive numbers."""
        return 1 if self.halves_repeats else self.search.repeats

    @property
    def pauses(self) -> bool:
        """Whether attempts exit at rungs, rather than train on until they are stopped."""
        return self.scheduler in (SchedulerName.ASHA, SchedulerName.HYPERBAND, SchedulerName.PBT)

    @property
    def breeds(self) -> bool:
        """Whether a trial ends at its rung for good, and new trials go on from its checkpoint."""
        return self.scheduler is SchedulerName.PBT

    @property
    def halves(self) -> bool:
        """Whether only the best at each rung go on, as in successive halving."""
        return self.scheduler in (
            SchedulerName.ASHA,
            SchedulerName.HYPERBAND,
            SchedulerName.ASHA_STOPPING,
        )

    @property
    def pods(self) -> int:
        return self.pods_per_trial or 1

    @property
    def keeps_logs(self) -> bool:
        return bool(self.logs and self.logs.keep)

    @property
    def code_name(self) -> str | None:
        return self.code.config_map if self.code else None

    @property
    def requirements(self) -> str | None:
        return self.code.requirements if self.code else None

    @property
    def has_params_file(self) -> bool:
        return bool(re.search(r"(?<!\$)\$\{trial\.paramsFile", json.dumps(self.template)))

    @property
    def has_runner_fields(self) -> bool:
        fields = (self.metrics.file, self.code, self.workers)
        return self.keeps_logs or any(each is not None for each in fields)

    @property
    def concurrency(self) -> int:
        """How many trials one pod runs at once."""
        return (self.workers and self.workers.concurrency) or 1

    @property
    def needs_runner(self) -> bool:
        """Whether a trial cannot run without the runner."""
        return self.has_runner_fields or self.has_params_file

    @property
    def allows_runner(self) -> bool:
        """Whether the runner may be used. It needs a `command`, as it cannot see an ENTRYPOINT."""
        has_command = bool(self.template["spec"]["containers"][0].get("command"))
        return has_command and self.runner is not RunnerUse.NEVER

    @property
    def judged_metrics(self) -> tuple[str, ...]:
        """The metrics that decide a trial's rank: the objectives, and then the constraints."""
        judged: tuple[Objective | Constraint, ...] = (*self.objectives, *(self.constraints or ()))
        return tuple(dict.fromkeys(each.metric for each in judged))

    @property
    def metric_names(self) -> tuple[str, ...]:
        """Every metric to read, the objectives first."""
        return tuple(dict.fromkeys([*self.judged_metrics, *self.metrics.extra]))


def cache_for_each_spec(function: Callable[[ExperimentSpec], T]) -> Callable[[ExperimentSpec], T]:
    """Cache a function of a spec for as long as that spec object lives.

    The key is its identity, since a spec cannot be hashed. A result must not refer to its spec, or
    neither would be freed.
    """
    results: dict[int, T] = {}

    @wraps(function)
    def cached(spec: ExperimentSpec) -> T:
        if id(spec) not in results:
            results[id(spec)] = function(spec)
            weakref.finalize(spec, results.pop, id(spec), None)
        return results[id(spec)]

    return cached
