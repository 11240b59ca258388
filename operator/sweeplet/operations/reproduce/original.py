"""What an attempt ran with, as far as the record tells."""

import json
from dataclasses import dataclass

from sweeplet.api.attempt import Attempt
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.packages import find_packages
from sweeplet.api.spec import ExperimentSpec, Workers
from sweeplet.api.trial import Checkpoint, Overrides, Trial
from sweeplet.api.version import find_pullable
from sweeplet.formatting import format_ranges
from sweeplet.kube.api import CONFIG_MAP
from sweeplet.operations.cluster.lookup import find_experiment, parse_object
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.search_space import build_space
from sweeplet.workload.code import with_code
from sweeplet.workload.config_maps import TEMPLATE_KEY, template_config_map_name
from sweeplet.workload.manifest import build_job, template_hash
from sweeplet.workload.placeholders import TemplateError


@dataclass(frozen=True)
class Original:
    experiment: Experiment
    """With the spec that the attempt had."""
    trial: Trial
    """With the attempt's overrides, and with no tie to the search's files."""
    attempt: Attempt
    differences: tuple[str, ...]
    """What cannot be as it was."""
    search: Experiment
    """As it is today, with the store that has its code."""

    def build_job(self, checkpoint: Checkpoint) -> Json:
        """Build the Job that the attempt would have had alone, even if it ran on a worker."""
        place = checkpoint if self.experiment.spec.checkpoints else None
        trial = self.trial.but(status=self.trial.status.but(checkpoint=place))
        try:
            return build_job(self.experiment, trial, self.attempt)
        except TemplateError as error:
            raise SweepletError(f"{trial.metadata.name} cannot run again: {error}") from None

    @property
    def pullable_image(self) -> str | None:
        return find_pullable(self.attempt.image_id)


def find_original(source: Source, trial: Trial, number: int | None) -> Original:
    """The numbered attempt, or else the last that started."""
    attempt, differences = _choose_attempt(trial, number), list[str]()
    search = find_experiment(source, trial.spec.experiment)
    experiment = with_code(search, attempt.code)
    spec = _recall_spec(source, experiment, attempt, differences)
    spec = _drop_later_parameters(spec, trial, attempt, differences)
    if spec.requirements and not find_packages(experiment.but(spec=spec)):
        differences.append("its package versions are no longer on record, so others may be used")
    # No worker is made, but the script may import the `sweeplet.trial` that the runner brings.
    had_runner = attempt.worker or trial.status.logs
    spec = spec.but(logs=None, workers=Workers() if had_runner else None)
    earlier = [each for each in trial.status.attempts if each.number < attempt.number]
    if spec.checkpoints and (trial.spec.parent or any(each.started_at for each in earlier)):
        differences.append(
            "the attempt may have resumed from a checkpoint, and this run starts with none"
        )
    status = trial.status.but(logs=None, overrides=_recall_overrides(trial, attempt, differences))
    trial = trial.but(spec=trial.spec.but(parent=None), status=status)
    return Original(experiment.but(spec=spec), trial, attempt, tuple(differences), search)


def _choose_attempt(trial: Trial, number: int | None) -> Attempt:
    name, attempts = trial.metadata.name, trial.status.attempts
    if not attempts:
        raise SweepletError(f"{name} has never run here, so there is no attempt to reproduce")
    if number is None:
        ran = (each for each in reversed(attempts) if each.started_at or each.exit_code is not None)
        return next(ran, attempts[-1])
    for attempt in attempts:
        if attempt.number == number:
            return attempt
    kept = format_ranges(attempt.number for attempt in attempts)
    raise SweepletError(f"{name} has no attempt {number} on record. It has: {kept}")


def _recall_spec(
    source: Source, experiment: Experiment, attempt: Attempt, differences: list[str]
) -> ExperimentSpec:
    if template_hash(experiment.spec) == attempt.template_hash:
        return experiment.spec
    name = template_config_map_name(experiment, attempt.template_hash)
    try:
        record = json.loads(source.get(CONFIG_MAP, name)["data"][TEMPLATE_KEY])
    except Missing:
        differences.append(
            "the template has changed, and the attempt's own is not on record, as after an older "
            "release. This run uses today's"
        )
        return experiment.spec
    except (KeyError, TypeError, ValueError):
        raise SweepletError(f"the ConfigMap {name} is damaged: it holds no template") from None
    # The rest of today's spec does not shape a Job, and may not be valid with the record.
    today = experiment.spec
    spec = {"budget": {"trials": 1}, "objectives": [o.to_json() for o in today.objectives]} | record
    recalled = parse_object(Experiment, {"metadata": {"name": name}, "spec": spec}).spec
    code = today.code and today.code.but(requirements=recalled.requirements)
    return recalled.but(parameters=today.parameters, timeouts=today.timeouts, code=code)


def _drop_later_parameters(
    spec: ExperimentSpec, trial: Trial, attempt: Attempt, differences: list[str]
) -> ExperimentSpec:
    """Drop the parameters that were added after the attempt, or note that it is not known."""
    later = build_space(spec).complete(trial.spec.parameters).keys() - trial.spec.parameters.keys()
    text = json.dumps(spec.template)
    unsure = {name for name in later if f"${{params.{name}" not in text}
    if attempt.number == 1:
        return spec.but(parameters=tuple(p for p in spec.parameters if p.name not in unsure))
    if unsure:
        differences.append(
            f"this run gets the default of {', '.join(sorted(unsure))}, which may have been added "
            "after the attempt"
        )
    return spec


def _recall_overrides(trial: Trial, attempt: Attempt, differences: list[str]) -> Overrides:
    """The trial's are still the attempt's, unless a retry has been asked for since."""
    status, now = trial.status, trial.status.overrides or Overrides()
    later = [status.next_attempt, *(a for a in status.attempts if a.number > attempt.number)]
    if not any(each and each.request for each in later):
        return now.but(avoid_nodes=())
    so_far = [each for each in status.attempts if each.number <= attempt.number]
    was_retried = len(so_far) < attempt.number or any(each.request for each in so_far)
    if was_retried and (now.env or now.image) and not (attempt.env or attempt.image):
        differences.append("if a retry gave the attempt an image or variables, this run lacks them")
    return Overrides(env=attempt.env, image=attempt.image)
