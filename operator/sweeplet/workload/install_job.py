"""The Job that installs the requirements before any trial does, and so settles their versions."""

from sweeplet.api.experiment import Experiment
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.model import Json
from sweeplet.api.names import INSTALL_CONTAINER
from sweeplet.api.units import parse_duration
from sweeplet.workload.claim_folders import make_folders_first
from sweeplet.workload.code import add_code
from sweeplet.workload.helper_jobs import wrap_helper_pod
from sweeplet.workload.helper_pod import build_helper_pod
from sweeplet.workload.manifest import template_hash
from sweeplet.workload.requirements import build_installer
from sweeplet.workload.runner import with_runner
from sweeplet.workload.validation.sample_job import build_sample_trial


def install_job_prefix(experiment: Experiment) -> str:
    return f"{experiment.metadata.name}-pip-"


def name_install_job(experiment: Experiment) -> str:
    """Name it by all that a user might correct, so that a correction starts another."""
    spec = experiment.spec
    retries = spec.code and spec.code.install_retries
    key = fingerprint(experiment.metadata.uid, template_hash(spec), spec.timeouts.init, retries)
    return install_job_prefix(experiment) + key[:8]


def build_install_job(experiment: Experiment) -> Json:
    spec, trial = experiment.spec, build_sample_trial(experiment)
    template = build_helper_pod(experiment, trial, INSTALL_CONTAINER, like_a_trial=True)
    template = with_runner(template, experiment, ())
    add_code(template, spec)
    pod = template["spec"]
    pod["containers"] = [build_installer(pod, experiment, spec.checkpoints)]
    make_folders_first(pod, experiment)
    if spec.timeouts.init:
        pod["activeDeadlineSeconds"] = max(
            1, round(parse_duration(spec.timeouts.init).total_seconds())
        )
    return wrap_helper_pod(template, experiment, name_install_job(experiment))
