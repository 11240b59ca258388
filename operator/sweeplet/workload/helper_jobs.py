"""The Jobs in which the operator runs a helper pod: to delete files, and to check a restore."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import DELETES_ANNOTATION
from sweeplet.api.ownership import build_owned_metadata
from sweeplet.api.trial import Checkpoint, Trial
from sweeplet.protocol.restore_check import CHANGED, COPIED, MISSING, SAME, Question
from sweeplet.workload.claim_folders import make_folders_first
from sweeplet.workload.helper_pod import build_helper_pod
from sweeplet.workload.placeholders import escape_dollars
from sweeplet.workload.requirements import PACKAGES_DIR, add_packages_volume
from sweeplet.workload.runner import build_runner_config_map, with_runner
from sweeplet.workload.scripts import CHECK_SCRIPT
from sweeplet.workload.storage import mount

_FOLDER_DIR = "/sweeplet/files"
_DEADLINE_SECONDS = 3600
_ANSWERS_FILE = "/dev/termination-log"
_ANSWER = re.compile(f"^([0-9]+)=({SAME}|{COPIED}|{CHANGED}|{MISSING})$", re.MULTILINE)


class HelperTask(StrEnum):
    """The runner's subcommand for a task. A Job's name has room for five letters of it."""

    CLEAN = "clean"
    CHECK = "check"

    def name_job(self, experiment: Experiment) -> str:
        return f"{experiment.metadata.name}-{self}-{experiment.metadata.uid[:8]}"


class HelperManifests(NamedTuple):
    job: Json
    prerequisites: tuple[Json, ...]


def build_clean_job(
    experiment: Experiment, trial: Trial, folder: Checkpoint, paths: Sequence[str]
) -> HelperManifests:
    """Return the Job that deletes these checkpoint directories from the Experiment's folder."""
    names = [path.partition("/")[2] for path in paths]
    command = ["rm", "-rf", *(f"{_FOLDER_DIR}/{name}" for name in names)]
    built = _build_job(experiment, trial, folder, HelperTask.CLEAN, on_claim=command, at_url=names)
    built.job["metadata"]["annotations"][DELETES_ANNOTATION] = " ".join(paths)
    return built


def build_check_job(
    experiment: Experiment, trial: Trial, folder: Checkpoint, questions: Sequence[Question]
) -> HelperManifests:
    """Return the Job that finds out whether restored directories have changed since the backup."""
    task, arguments = HelperTask.CHECK, [_ANSWERS_FILE, *(each.to_text() for each in questions)]
    command = ["sh", "-c", CHECK_SCRIPT, task.value, _FOLDER_DIR, *arguments]
    return _build_job(experiment, trial, folder, task, on_claim=command, at_url=arguments)


def parse_check_answers(termination_message: str) -> dict[int, str]:
    """Return the check Job's answer for each trial number."""
    return {int(number): answer for number, answer in _ANSWER.findall(termination_message)}


def _build_job(
    experiment: Experiment,
    trial: Trial,
    folder: Checkpoint,
    task: HelperTask,
    *,
    on_claim: Sequence[str],
    at_url: Sequence[str],
) -> HelperManifests:
    """Return the Job that does a task in the Experiment's folder.

    On a claim it runs the command `on_claim`, which needs no Python and sees no other folder. For a
    URL it runs the runner's subcommand for the task, with that URL and then `at_url`.
    """
    template = build_helper_pod(experiment, trial, task.value, credentials=bool(folder.url))
    if folder.url:
        borrow = ["borrow", PACKAGES_DIR] if experiment.spec.requirements else []
        template = with_runner(template, experiment, [*borrow, task.value, folder.address, *at_url])
        if borrow:
            add_packages_volume(template["spec"], template["spec"]["containers"][0])
    else:
        pod, (container,) = template["spec"], template["spec"]["containers"]
        mount(pod, container, folder, _FOLDER_DIR)
        container["command"] = [*map(escape_dollars, on_claim)]
        if task is HelperTask.CHECK:  # A restore may be the first to use this claim.
            make_folders_first(pod, experiment, has_shell=True)
    job = wrap_helper_pod(template, experiment, task.name_job(experiment))
    job["spec"]["activeDeadlineSeconds"] = _DEADLINE_SECONDS
    return HelperManifests(job, (build_runner_config_map(experiment),) if folder.url else ())


def wrap_helper_pod(template: Json, experiment: Experiment, name: str) -> Json:
    # Queueing systems read the template's labels and annotations from the Job.
    metadata = build_owned_metadata(experiment, name)
    metadata |= {key: dict(template["metadata"][key]) for key in ("labels", "annotations")}
    spec = {"backoffLimit": 0, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}
