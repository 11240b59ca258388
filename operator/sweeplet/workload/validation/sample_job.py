"""Jobs that are built only to be validated or previewed."""

from collections.abc import Mapping

from pydantic import JsonValue

from sweeplet.api.attempt import Rank
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json, Metadata
from sweeplet.api.names import job_name, trial_name, worker_name
from sweeplet.api.trial import Trial, TrialSpec
from sweeplet.search import Slot, make_sampler
from sweeplet.search_space import build_scheduler, build_space
from sweeplet.workload.inputs import SAMPLE_ATTEMPT
from sweeplet.workload.manifest import build_job, template_hash
from sweeplet.workload.new_trial import build_trial, experiment_seed
from sweeplet.workload.storage import locate_logs, locate_new_checkpoint
from sweeplet.workload.worker import build_worker_job


def build_sample_jobs(experiment: Experiment) -> list[Json]:
    """Return a Job of each kind for a dry run.

    A trial's Job is first, since the paths in its errors match those of the template.
    """
    jobs = [build_sample_job(experiment)]
    if experiment.spec.workers is not None:
        jobs.append(build_worker_job(experiment, worker_name(experiment.metadata.name, "sample")))
        del jobs[-1]["metadata"]["ownerReferences"]
    return jobs


def build_sample_job(experiment: Experiment, values: Mapping[str, JsonValue] | None = None) -> Json:
    """Return a Job like the Experiment's real ones, under a name that none of them has."""
    manifest = build_first_job(experiment, build_sample_trial(experiment, values))
    del manifest["metadata"]["ownerReferences"]
    return manifest


def build_sample_trial(
    experiment: Experiment, values: Mapping[str, JsonValue] | None = None
) -> Trial:
    name = experiment.metadata.name
    first = {p.name: p.values[0] if p.values else p.min for p in experiment.spec.parameters}
    point = build_space(experiment.spec).typed({**first, **(values or {})})
    return Trial(
        metadata=Metadata(name=trial_name(name, 0)),
        spec=TrialSpec(experiment=name, number=1, parameters=point, seed=0),
    )


def draw_first_trial(experiment: Experiment) -> Trial:
    """Return the Trial that a new Experiment would start with."""
    spec, space = experiment.spec, build_space(experiment.spec)
    sampler = make_sampler(
        experiment.sampler,
        space=space,
        seed=experiment_seed(experiment),
        scheduler=build_scheduler(spec),
    )
    points = spec.search.enqueue or sampler.suggest((), [Slot(number=1, index=0)])
    return build_trial(experiment, 1, space.complete(points[0]))


def build_first_job(experiment: Experiment, trial: Trial) -> Json:
    """Return the Job that the Trial would get as the Experiment's first."""
    spec, checkpoint = experiment.spec, locate_new_checkpoint(experiment, trial)
    attempt = SAMPLE_ATTEMPT.but(
        job=job_name(trial.metadata.name, 1),
        seed=trial.spec.seed,
        fidelity=spec.fidelity and build_scheduler(spec).first_fidelity(1),
        template_hash=template_hash(spec),
        ranks=(Rank(),) * spec.pods if spec.pods > 1 else None,
    )
    logs = locate_logs(checkpoint, 1) if checkpoint and spec.keeps_logs else None
    status = trial.status.but(checkpoint=checkpoint, logs=logs)
    return build_job(experiment, trial.but(status=status), attempt)
