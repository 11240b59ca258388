"""Exporting a search to other tools. Each needs an optional extra, and is imported when used."""

from importlib.util import find_spec
from typing import Literal, get_args

from sweeplet.api.experiment import Experiment
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.cluster.lookup import list_all_trials
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.export import mlflow, tensorboard
from sweeplet.operations.export.runs import Tally

Tracker = Literal["mlflow", "tensorboard"]

_PACKAGES = {"mlflow": "mlflow-skinny", "tensorboard": "tensorboard"}


def export_to_tracker(
    source: Source, experiment: Experiment, to: Tracker, place: str | None, progress: Progress
) -> Tally:
    if to not in get_args(Tracker):
        raise SweepletError(f"cannot export to {to!r:.40}. Use archive, mlflow or tensorboard")
    # A mere folder of that name, such as one of event files, is found too, with no origin.
    if not ((found := find_spec(to)) and found.origin):
        raise SweepletError(f"this needs the {to} extra. Run: pip install {_PACKAGES[to]}")
    export = mlflow.export if to == "mlflow" else tensorboard.export
    return export(experiment, lambda: list_all_trials(source, experiment), place, progress)
