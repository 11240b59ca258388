"""Jobs that are built only to be validated or previewed."""

from collections.abc import Mapping
from datetime import UTC, datetime

from pydantic import JsonValue

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json, Metadata
from sweeplet.api.names import trial_name, worker_name
from sweeplet.api.trial import Trial, TrialSpec
from sweeplet.plan.trial.start_attempt import start_attempt
from sweeplet.search_space import build_scheduler, build_space
from sweeplet.workload.manifest import build_job
from sweeplet.workload.worker import build_worker_job


def build_sample_jobs(experiment: Experiment) -> list[Json]:
    """One of each kind. A trial's is first, since its lists are numbered as in the template."""
    jobs = [build_sample_job(experiment)]
    if experiment.spec.workers is not None:
        jobs.append(build_worker_job(experiment, worker_name(experiment.metadata.name, "sample")))
        del jobs[-1]["metadata"]["ownerReferences"]
    return jobs


def build_sample_job(experiment: Experiment, values: Mapping[str, JsonValue] | None = None) -> Json:
    """A Job like the Experiment's real ones, under a name that none of them has."""
    name = experiment.metadata.name
    first = {p.name: p.values[0] if p.values else p.min for p in experiment.spec.parameters}
    point = build_space(experiment.spec).typed({**first, **(values or {})})
    trial = Trial(
        metadata=Metadata(name=trial_name(name, 0)),
        spec=TrialSpec(experiment=name, number=1, parameters=point, seed=0),
    )
    manifest = build_first_job(experiment, trial)
    del manifest["metadata"]["ownerReferences"]
    return manifest


def build_first_job(experiment: Experiment, trial: Trial) -> Json:
    """The Job that this would get as the Experiment's first trial."""
    fidelity = experiment.spec.fidelity and build_scheduler(experiment.spec).first_fidelity(1)
    trial = trial.but(status=trial.status.but(fidelity=fidelity))
    status = start_attempt(trial, experiment, now=datetime.fromtimestamp(0, UTC))
    return build_job(experiment, trial.but(status=status), status.attempts[-1])
