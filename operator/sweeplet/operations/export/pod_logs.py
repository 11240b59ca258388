"""Copying into an archive the logs that only pods hold, since those go when the search does."""

from collections import defaultdict
from collections.abc import Sequence

from sweeplet.api.experiment import Experiment
from sweeplet.api.names import EXPERIMENT_LABEL
from sweeplet.api.trial import Trial
from sweeplet.kube.api import POD
from sweeplet.masking import mask_stream
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.archive.writer import ArchiveWriter
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.export.files import Copied
from sweeplet.operations.logs.pod import stream_pod_log
from sweeplet.workload.observed.pod import Pod


def copy_pod_logs(
    session: Session,
    experiment: Experiment,
    trials: Sequence[Trial],
    archive: ArchiveWriter,
    copied: Copied,
    progress: Progress,
) -> None:
    """Copy the log of each pod that ran a trial with no kept log. A failure is only a gap."""
    numbers: dict[str, set[int]] = defaultdict(set)
    workers: set[str | None] = set()
    for trial in (each for each in trials if not each.status.logs):
        for attempt in (each for each in trial.status.attempts if each.started_at):
            workers |= {attempt.pod} if attempt.worker else set()
            for name in filter(None, attempt.pod_names):
                numbers[name].add(trial.spec.number)
    if not numbers:
        return
    has_run, has_log = set[int]().union(*numbers.values()), set[int]()
    try:
        bodies = session.list(POD, labels=f"{EXPERIMENT_LABEL}={experiment.metadata.name}")
        pods = [Pod.from_api(body) for body in bodies if body["metadata"]["name"] in numbers]
    except SweepletError as error:
        copied.gaps[f"the pods could not be listed for their logs ({error})"] |= has_run
        return
    for done, pod in enumerate(pods):
        progress("Copying logs", done, len(pods))
        # A worker's log is split into its attempts by reading it with its times.
        chunks = stream_pod_log(session, pod, follow=False, timestamps=pod.name in workers)
        try:
            archive.add_pod_log(pod.name, pod.uid, mask_stream(chunks))
            has_log |= numbers[pod.name]
        except SweepletError as error:
            copied.gaps[f"a pod's log could not be read ({error})"] |= numbers[pod.name]
    copied.logs += len(has_log)
    copied.without_logs = has_run.difference(*(numbers[pod.name] for pod in pods))
