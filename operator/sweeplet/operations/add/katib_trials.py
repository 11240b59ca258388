"""The Trials of one Katib experiment, out of what kubectl printed."""

import re
from collections import Counter
from collections.abc import Callable

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from sweeplet.formatting import format_count
from sweeplet.manifests import MAX_BYTES, ManifestError, Source, parse_documents
from sweeplet.operations.errors import SweepletError

_MANIFEST = re.compile(r'\s*(#.*\n\s*)*(\{\s*"|\[\s*\{|---\s*\n|(apiVersion|kind|items):\s)')
_TRIAL = ("kubeflow.org/v1beta1", "Trial")
_EXPERIMENT_LABEL = "katib.kubeflow.org/experiment"
_PBT_LABEL = "pbt.suggestion.katib.kubeflow.org/{}"
_COMMAND = "kubectl get trials.kubeflow.org -o json"


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, frozen=True)


class _Metadata(_Part):
    name: str
    namespace: str = ""
    labels: dict[str, str] = {}


class _Setting(_Part):
    name: str
    value: str = ""


class _Objective(_Part):
    type: str
    objective_metric_name: str
    additional_metric_names: tuple[str, ...] = ()
    metric_strategies: tuple[_Setting, ...] = ()

    @property
    def strategy(self) -> str:
        """Which report Katib ranks by: `min`, `max` or `latest`."""
        own = (s.value for s in self.metric_strategies if s.name == self.objective_metric_name)
        return next(own, self.type[:3])


class _Spec(_Part):
    objective: _Objective
    parameter_assignments: tuple[_Setting, ...] = ()


class _Condition(_Part):
    type: str
    status: str | bool


class _Metric(_Part):
    """Each value is text as the trial printed it, or `unavailable`."""

    name: str
    min: str = ""
    max: str = ""
    latest: str = ""


class _Observation(_Part):
    metrics: tuple[_Metric, ...] = ()


class _Status(_Part):
    conditions: tuple[_Condition, ...] = ()
    observation: _Observation = _Observation()


class KatibTrial(_Part):
    metadata: _Metadata
    spec: _Spec
    status: _Status = _Status()

    @property
    def experiment(self) -> tuple[str, str]:
        """The namespace and the name of its experiment."""
        labels = self.metadata.labels  # Early releases of Katib used the shorter one.
        return self.metadata.namespace, labels.get(_EXPERIMENT_LABEL, labels.get("experiment", ""))

    @property
    def assignments(self) -> dict[str, str]:
        return {each.name: each.value for each in self.spec.parameter_assignments}

    @property
    def metric_names(self) -> set[str]:
        objective, observed = self.spec.objective, self.status.observation.metrics
        listed = {objective.objective_metric_name, *objective.additional_metric_names}
        return listed | {metric.name for metric in observed}

    @property
    def is_pbt(self) -> bool:
        return _PBT_LABEL.format("generation") in self.metadata.labels

    @property
    def has_parent(self) -> bool:
        return _PBT_LABEL.format("parent") in self.metadata.labels

    def holds(self, condition: str) -> bool:
        return any(c.type == condition and str(c.status) == "True" for c in self.status.conditions)


def is_manifest(text: str) -> bool:
    """Whether this is JSON or YAML, and so no CSV file."""
    return bool(_MANIFEST.match(text))


def find_trials(source: Source, experiment: str, warn: Callable[[str], None]) -> list[KatibTrial]:
    """Return the trials of the file's only Katib experiment, or else of the one with this name.

    Two experiments may share their parameters' names and train quite different models.
    """
    trials = _parse_trials(source, warn)
    counts = Counter(trial.experiment for trial in trials)
    chosen = [key for key in counts if key[1] == experiment] or list(counts)
    if len(chosen) > 1:
        raise SweepletError(
            f"{source.name} has trials of several Katib experiments: "
            f"{', '.join(map('/'.join, chosen))[:400]}. Save those of one with: "
            f"{_COMMAND} -n NAMESPACE -l {_EXPERIMENT_LABEL}=NAME"
        )
    for key, count in counts.items():
        if key != chosen[0]:
            warn(f"Left out {format_count(count, 'trial')} of Katib's experiment {'/'.join(key)}.")
        elif key[1] not in ("", experiment):
            warn(f"These are the trials of Katib's experiment {key[1]}, and not of {experiment}.")
    return [trial for trial in trials if trial.experiment == chosen[0]]


def _parse_trials(source: Source, warn: Callable[[str], None]) -> list[KatibTrial]:
    try:
        bodies = [document.body for document in parse_documents(source)]
    except ManifestError as error:
        problem = str(error)
        if len(source.text) > MAX_BYTES:
            problem = f"{source.name} is not whole JSON, and YAML may have {MAX_BYTES // 2**20} MiB"
        elif "no objects" in problem:
            problem = f"{source.name} lists no trials. Check their namespace and label"
        raise SweepletError(f"{problem}. Save Katib's trials with: {_COMMAND}") from None
    kinds = [(str(body.get("apiVersion")), str(body.get("kind"))) for body in bodies]
    others = ", ".join(dict.fromkeys(" ".join(kind) for kind in kinds if kind != _TRIAL))[:200]
    if _TRIAL not in kinds:
        raise SweepletError(
            f"{source.name} has no {' '.join(_TRIAL)}, but only {others}. "
            f"Save Katib's trials with: {_COMMAND}"
        )
    if others:
        warn(f"Left out the objects that are not Katib's trials: {others}.")
    trials = []
    for number, (kind, body) in enumerate(zip(kinds, bodies, strict=True), start=1):
        try:
            trials += [KatibTrial.model_validate(body)] if kind == _TRIAL else []
        except ValidationError as error:
            first = error.errors()[0]
            raise SweepletError(
                f"{source.name}, object {number}: {'.'.join(map(str, first['loc']))}: "
                f"{first['msg']}. Save Katib's trials whole, with: {_COMMAND}"
            ) from None
    return trials
