"""TensorBoard's event files: a folder for each trial, with one file named by its content."""

import time
from pathlib import Path
from typing import IO

from sweeplet.api.experiment import Experiment
from sweeplet.api.identity import find_identity
from sweeplet.api.trial import Phase
from sweeplet.formatting import as_text
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.arguments import expand_home
from sweeplet.operations.cluster.session import check_name
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.export.runs import Change, ListTrials, Run, Tally, build_runs


def export(
    experiment: Experiment, list_trials: ListTrials, place: str | None, progress: Progress
) -> Tally:
    if place and "://" in place:
        raise SweepletError("TensorBoard's files go to a local folder. Name one, and then copy it")
    # Names may come from an archive, and must not lead out of the folder.
    root = expand_home(place or "runs") / check_name(find_identity(experiment).folder, "a name")
    tally = Tally(str(root))
    try:
        root.mkdir(parents=True, exist_ok=True)
        for run in build_runs(experiment, list_trials(), progress):
            tally.trials[_sync(root / check_name(run.name, "a name"), run)] += 1
    except OSError as error:
        raise SweepletError(
            f"cannot write to {root}: {error.strerror}. Name another folder"
        ) from None
    return tally


def _sync(folder: Path, run: Run) -> Change:
    folder.mkdir(exist_ok=True)
    before, suffix = (
        list(folder.glob("events.out.tfevents.*.sweeplet-*")),
        f".sweeplet-{run.version}",
    )
    if [path.suffix for path in before] == [suffix]:
        return "unchanged"
    partial = folder / ".partial"
    with partial.open("wb") as file:
        _write_events(file, run)
    for path in before:
        path.unlink()
    # A TensorBoard that is running takes up a file only if its name sorts after the last one's.
    partial.rename(folder / f"events.out.tfevents.{time.time_ns()}{suffix}")
    return "updated" if before else "added"


def _write_events(file: IO[bytes], run: Run) -> None:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2, summary_v2
    from tensorboard.summary.writer.record_writer import RecordWriter

    writer, started = RecordWriter(file), run.started.timestamp()

    def write(**fields: object) -> None:
        writer.write(Event(wall_time=started, **fields).SerializeToString())

    write(file_version="brain.Event:2")
    hparams = {
        name: value if isinstance(value, str | int | float) else as_text(value)
        for name, value in run.parameters.items()
    }
    write(summary=summary_v2.hparams_pb(hparams, trial_id=run.name, start_time_secs=started))
    for tag, points in run.series.items():
        for step, value in points:
            write(step=step, summary={"value": [{"tag": tag, "simple_value": value}]})
    if run.ended:
        has_failed = run.phase in (Phase.FAILED, Phase.CANCELLED)
        status = api_pb2.STATUS_FAILURE if has_failed else api_pb2.STATUS_SUCCESS
        end = {"status": status, "end_time_secs": run.ended.timestamp()}
        about = metadata.create_summary_metadata(
            plugin_data_pb2.HParamsPluginData(session_end_info=end)
        )
        entry = {
            "tag": metadata.SESSION_END_INFO_TAG,
            "metadata": about,
            "tensor": metadata.NULL_TENSOR,
        }
        write(summary={"value": [entry]})
