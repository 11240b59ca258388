"""Adding results with a user's ordinary rights. If it is interrupted, it can simply be repeated."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress

from sweeplet.api.experiment import Experiment
from sweeplet.api.restore import is_restoring
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Trial
from sweeplet.formatting import as_text, format_count
from sweeplet.kube.api import TRIAL, Conflict
from sweeplet.operations.add.table import MAX_BYTES, Table, read_table
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.cluster.lookup import list_all_trials
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import SweepletError, Warn
from sweeplet.operations.paths import expand_home
from sweeplet.results.earlier_results import EarlierResult, Row, read_result
from sweeplet.results.importing import Selection, select_results
from sweeplet.search_space import build_space
from sweeplet.workload.new_trial import build_manifest

_AT_ONCE = 32


def check_can_add(experiment: Experiment) -> None:
    name = experiment.metadata.name
    if experiment.metadata.deletion_timestamp:
        raise SweepletError(f"{name} is being deleted")
    if is_restoring(experiment):
        raise SweepletError(f"{name} is still being restored. See: sweeplet status {name}")
    if errors := build_space(experiment.spec).find_errors():
        raise SweepletError(f"{name} is invalid: {errors[0].message}. Correct that first")
    if not (experiment.spec.parameters or experiment.spec.objectives):
        raise SweepletError(f"{name} has no parameter and no objective, so it has no results")


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        with expand_home(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SweepletError(f"{path}: {error.strerror}. Name a CSV file or an archive") from None


def is_archive(data: bytes) -> bool:
    return data.startswith(b"\x1f\x8b")


def read_rows(
    source: str,
    data: bytes,
    experiment: Experiment,
    renamed: Mapping[str, str],
    mark: str | None,
    warn: Warn,
) -> Table:
    """Read the results of a file. `warn` hears of whatever the file does not say and is assumed."""
    check_can_add(experiment)
    if is_archive(data):
        with closing(Archive(source)) as archive:
            table = Table(read_archive(archive), {})
    else:
        table = read_table(source, data, experiment.spec, renamed, mark)
    for assumption in _list_assumptions(table, experiment.spec, renamed):
        warn(assumption)
    return table


def _list_assumptions(
    table: Table, spec: ExperimentSpec, renamed: Mapping[str, str]
) -> Iterator[str]:
    space, results = build_space(spec), [r for r in table.rows if isinstance(r, EarlierResult)]
    defaulted = Counter(n for r in results for n in space.complete(r.point) if n not in r.point)
    for dimension in (d for d in space.dimensions if d.name in defaulted):
        name, default = dimension.name, f"takes its default, {as_text(dimension.default)}"
        if table.columns and name not in table.columns:
            yield f"{name} has no column, and {default}. Name one with --column {name}=TITLE."
        else:
            count = format_count(defaulted[name], "result")
            yield f"{name} has no value in {count}, and there {default}."
    if table.columns and spec.fidelity and spec.fidelity.name not in {*table.columns, *renamed}:
        name = spec.fidelity.name
        yield (
            f"{name} has no column, so each finished row counts as fully trained. "
            f"Name one with --column {name}=TITLE."
        )


def read_archive(archive: Archive) -> list[Row]:
    source = archive.experiment
    return [read_result(trial, source.spec) for trial in list_all_trials(archive, source)]


def plan_addition(
    session: Session, experiment: Experiment, source: str, rows: Sequence[Row]
) -> Selection:
    trials = list_all_trials(session, experiment)
    own = (read_result(trial, experiment.spec) for trial in trials)
    held = ((row.point, row.result.metrics) for row in own if isinstance(row, EarlierResult))
    imported = sum(trial.is_imported for trial in trials)
    return select_results(experiment, source, rows, held=held, imported=imported)


def create_trials(
    session: Session, experiment: Experiment, trials: Sequence[Trial], progress: Progress
) -> None:
    async def create(trial: Trial) -> None:
        manifest = build_manifest(experiment, trial)
        with suppress(Conflict):  # The name stands for the result, so someone else has added it.
            await session.api.create(TRIAL, manifest)

    async def create_all(batch: Sequence[Trial]) -> None:
        await asyncio.gather(*map(create, batch))

    for start in range(0, len(trials), _AT_ONCE):
        progress("Adding results", start, len(trials))
        session.run(create_all(trials[start : start + _AT_ONCE]))
