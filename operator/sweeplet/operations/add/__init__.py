"""`add`: earlier results from a CSV file, an archive or Katib's Trials, as imported Trials.

It needs only a user's ordinary rights. If it is interrupted, it can simply be repeated.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from sweeplet.api.experiment import Experiment
from sweeplet.api.restore import is_restoring
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Trial
from sweeplet.formatting import as_text, format_count
from sweeplet.kube.api import TRIAL
from sweeplet.manifests import Source
from sweeplet.manifests.source import read_up_to
from sweeplet.operations.add.katib import read_trials
from sweeplet.operations.add.katib_trials import find_trials, is_manifest
from sweeplet.operations.add.table import MAX_BYTES, Table, read_table
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.arguments import expand_home
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment, list_all_trials
from sweeplet.operations.cluster.session import CREATED_AT_ONCE, Session
from sweeplet.operations.errors import SweepletError, UsageError, suggest_command
from sweeplet.results.earlier_results import EarlierResult, Row, list_rows, read_result, read_trial
from sweeplet.results.importing import Selection, select_results
from sweeplet.search_space import build_space
from sweeplet.workload.new_trial import build_manifest

_GZIP = b"\x1f\x8b"


def add(
    caller: Caller,
    name: str | None,
    source: str | bytes,
    *,
    columns: Mapping[str, str],
    decimal: str | None,
    dry_run: bool,
) -> Selection:
    """Add the results in a file, in standard input for `-`, or in the bytes of a CSV file."""
    if decimal not in (None, ".", ","):
        raise UsageError(f"decimal must be '.' or ',', not {decimal!r:.40}")
    label, data = _read_file(source) if isinstance(source, str) else ("DataFrame", source)
    if data.startswith(_GZIP) and source == "-":
        raise UsageError("an archive cannot be read from standard input. Name its file")
    if data.startswith(_GZIP) and (columns or decimal):
        raise UsageError(f"{label} is an archive, and --column and --decimal are for CSV files")
    session = caller.session
    experiment = find_experiment(session, name)
    _check_can_add(experiment)
    if data.startswith(_GZIP):
        table = _read_archive(label)
    elif is_manifest(text := _decode(label, data)):
        if decimal:
            raise UsageError(f"{label} is JSON or YAML, and --decimal is for CSV files")
        trials = find_trials(Source(label, text), experiment.metadata.name, caller.warn)
        table = read_trials(label, trials, experiment.spec, columns)
    else:
        table = read_table(label, text, experiment.spec, columns, decimal)
    for warning in (*_list_defaults(table, experiment.spec), *table.warnings):
        caller.warn(warning)
    if others := [f"{key} from {title}" for key, title in table.columns.items() if key != title]:
        caller.say(f"Reading {', '.join(others)}.")
    selection = _select_new(session, experiment, Path(label).name, table.rows)
    for row in selection.left_out:
        caller.warn(f"Left out {row.label}: {row.why}"[:400])
    if not (selection.new or selection.known):
        raise SweepletError(f"{label} has no result that fits {experiment.metadata.name}")
    if not dry_run:
        with caller.progress() as progress:
            _create_trials(session, experiment, selection.new, progress)
    return selection


def _check_can_add(experiment: Experiment) -> None:
    name = experiment.metadata.name
    if experiment.metadata.deletion_timestamp:
        raise SweepletError(f"{name} is being deleted")
    if is_restoring(experiment):
        raise SweepletError(
            f"{name} is still being restored. See: {suggest_command('status', experiment)}"
        )
    if errors := build_space(experiment.spec).find_errors():
        raise SweepletError(f"{name} is invalid: {errors[0].message}. Correct that first")
    if not (experiment.spec.parameters or experiment.spec.objectives):
        raise SweepletError(f"{name} has no parameter and no objective, so it has no results")


def _read_file(path: str) -> tuple[str, bytes]:
    """Return the file's name for messages, and its bytes."""
    try:
        data = read_up_to(MAX_BYTES, str(expand_home(path)))
    except OSError as error:
        raise SweepletError(
            f"{path}: {error.strerror}. Name a CSV file, an archive or a file of Katib's trials"
        ) from None
    return "standard input" if path == "-" else path, data


def _decode(name: str, data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise SweepletError(f"{name} is larger than {MAX_BYTES // 2**20} MiB. Split it")
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise SweepletError(f"{name} is a workbook or a ZIP file. Save its sheet as CSV")
    return data.decode(json.detect_encoding(data), errors="replace")


def _list_defaults(table: Table, spec: ExperimentSpec) -> Iterator[str]:
    space, results = build_space(spec), [r for r in table.rows if isinstance(r, EarlierResult)]
    defaulted = Counter(n for r in results for n in space.complete(r.point) if n not in r.point)
    for dimension in (d for d in space.dimensions if d.name in defaulted):
        name, default = dimension.name, f"takes its default, {as_text(dimension.default)}"
        if table.columns and name not in table.columns:
            yield f"{name} has no column, and {default}. Name one with --column {name}=TITLE."
        else:
            count = format_count(defaulted[name], "result")
            yield f"{name} has no value in {count}, and there {default}."


def _read_archive(path: str) -> Table:
    with closing(Archive(path)) as archive:
        trials = list_all_trials(archive, archive.experiment)
    return Table(list_rows([read_trial(trial, archive.experiment.spec) for trial in trials]), {})


def _select_new(
    session: Session, experiment: Experiment, source: str, rows: Sequence[Row]
) -> Selection:
    trials = list_all_trials(session, experiment)
    own = (read_result(trial, experiment.spec) for trial in trials)
    held = ((row.point, row.result.metrics) for row in own if isinstance(row, EarlierResult))
    imported = sum(trial.is_imported for trial in trials)
    return select_results(experiment, source, rows, held=held, imported=imported)


def _create_trials(
    session: Session, experiment: Experiment, trials: Sequence[Trial], progress: Progress
) -> None:
    # A Trial's name stands for its result, so one that exists has been added by someone else.
    for start in range(0, len(trials), CREATED_AT_ONCE):
        progress("Adding results", start, len(trials))
        batch = trials[start : start + CREATED_AT_ONCE]
        session.create_missing(TRIAL, [build_manifest(experiment, trial) for trial in batch])
