"""`export`: write a search to an archive, to MLflow or for TensorBoard."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Literal

from rich.filesize import decimal

from sweeplet.formatting import format_count
from sweeplet.operations.arguments import expand_home
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment, list_all_trials
from sweeplet.operations.code.local_files import warn_of_unsent_files
from sweeplet.operations.errors import SweepletError, UsageError
from sweeplet.operations.export import mlflow, tensorboard
from sweeplet.operations.export.archive import export_archive
from sweeplet.operations.export.files import Wanted
from sweeplet.operations.export.runs import Tally

Destination = Literal["archive", "mlflow", "tensorboard"]

# Each tracker needs a package of its own, which it imports only when it is used.
_TRACKERS = {"mlflow": "mlflow-skinny", "tensorboard": "tensorboard"}


def export(
    caller: Caller,
    name: str | None,
    output: str | None,
    to: Destination,
    wanted: Wanted,
    *,
    mlflow_experiment: str | None = None,
) -> str:
    """Export the search, and return the path or the URI that it went to."""
    if wanted.files not in (None, "best", "all", "none"):
        raise UsageError(f"files must be 'best', 'all' or 'none', not {wanted.files!r:.40}")
    if mlflow_experiment is not None and to != "mlflow":
        raise UsageError("--mlflow-experiment needs --to mlflow")
    if to == "archive":
        return _export_to_archive(caller, name, output, wanted)
    if to not in _TRACKERS:
        raise UsageError(f"cannot export to {to!r:.40}. Use archive, mlflow or tensorboard")
    if wanted.logs or wanted.files in ("best", "all") or wanted.image or wanted.user is not None:
        raise UsageError(
            f"--logs, --files, --image and --user are for archives. Drop them, or --to {to}"
        )
    return _export_to_tracker(caller, name, output, to, mlflow_experiment)


def _export_to_archive(caller: Caller, name: str | None, output: str | None, wanted: Wanted) -> str:
    if caller.archive is not None:
        raise UsageError("that is an archive already. Add --to mlflow or --to tensorboard")
    name = find_experiment(caller.session, name).metadata.name
    path = expand_home(output or f"{name}.tar.gz")
    with caller.progress() as progress:
        done = export_archive(caller.session, name, path, wanted, progress)
    parts = [format_count(done.trials, "trial")]
    parts += [f"the logs of {done.copied.logs}"] * (wanted.logs is not False)
    parts += [f"the files of {done.copied.files}"] * (wanted.files != "none")
    caller.say(f"Wrote {path} ({decimal(path.stat().st_size)}): {name}, {', '.join(parts)}")
    for warning in done.list_warnings(wanted):
        caller.warn(warning)
    warn_of_unsent_files(caller, done.experiment)
    return str(path)


def _export_to_tracker(
    caller: Caller, name: str | None, output: str | None, to: str, mlflow_experiment: str | None
) -> str:
    source, package = caller.source, _TRACKERS[to]
    send: Callable[..., Tally] = tensorboard.export
    if to == "mlflow":
        send = partial(mlflow.export, name=mlflow_experiment)
    experiment = find_experiment(source, name)
    # A mere folder of that name, such as one of event files, is found too, with no origin.
    if not ((found := find_spec(to)) and found.origin):
        raise SweepletError(f"this needs the {to} extra. Run: pip install {package}")
    with caller.progress() as progress:
        done = send(experiment, lambda: list_all_trials(source, experiment), output, progress)
    counts = [f"{count:,} {change}" for change, count in sorted(done.trials.items())]
    trials = ", ".join([format_count(done.trials.total(), "trial"), *counts])
    caller.say(f"Exported {experiment.metadata.name} to {done.place}: {trials}")
    return done.place
