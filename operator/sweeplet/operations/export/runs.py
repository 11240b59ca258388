"""A trial as other tools see it: a run, with parameters and metrics by step."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from sweeplet.api.experiment import Experiment
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.model import Json
from sweeplet.api.trial import INACTIVE, WITH_RESULT, Phase, Trial
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.results import find_curves, list_mark_cells
from sweeplet.results.earlier_results import read_metrics
from sweeplet.results.versions import Versions
from sweeplet.search_space import build_space

Change = Literal["added", "updated", "unchanged"]
ListTrials = Callable[[], Sequence[Trial]]
"""Called once the destination is known to work, since listing a large search takes a while."""

RESULT_PREFIX = "result/"


@dataclass(frozen=True, kw_only=True)
class Run:
    name: str
    phase: Phase
    started: datetime
    ended: datetime | None
    parameters: Json
    series: dict[str, Sequence[tuple[int, float]]]
    """Each metric's curve. A result need not be the last point, so it is a series of its own."""
    notes: dict[str, str]

    @property
    def version(self) -> str:
        times = (str(self.started), str(self.ended))
        return fingerprint(self.phase, times, self.parameters, self.series, self.notes)


@dataclass
class Tally:
    place: str
    trials: Counter[Change] = field(default_factory=Counter)


def build_runs(
    experiment: Experiment, trials: Sequence[Trial], progress: Progress
) -> Iterator[Run]:
    space = build_space(experiment.spec)
    versions = Versions(experiment.status.versions)
    for index, trial in enumerate(trials):
        progress("Exporting trials", index, len(trials))
        status, attempts = trial.status, trial.status.attempts
        started = find_creation_time(trial)
        ended = attempts[-1].finished_at if attempts else None
        notes = {
            "seed": attempts[-1].seed if attempts else None,
            "reason": status.failure.reason if status.failure else None,
            "message": status.failure.message if status.failure else None,
            "importedFrom": trial.spec.imported_from,
        } | _list_marks(versions, trial)
        started = next((each.started_at for each in attempts if each.started_at), started)
        curves = {name: curve.points for name, curve in find_curves(experiment, trial).items()}
        yield Run(
            name=trial.metadata.name,
            phase=status.phase,
            started=started,
            ended=(ended or started) if status.phase in INACTIVE else None,
            parameters=space.complete(trial.spec.parameters),
            series={**curves, **_list_results(experiment, trial)},
            notes={key: str(value) for key, value in notes.items() if value is not None},
        )


def find_creation_time(owner: Experiment | Trial) -> datetime:
    return owner.metadata.creation_timestamp or datetime.fromtimestamp(0, UTC)


def _list_marks(versions: Versions, trial: Trial) -> Json:
    """MLflow's tag `sweeplet.version` is taken, so the version goes by another name."""
    marks = list_mark_cells(versions, trial)
    label = marks.pop("version")
    return marks | {"codeVersion": label if versions.listed[1:] else None}


def _list_results(experiment: Experiment, trial: Trial) -> dict[str, Sequence[tuple[int, float]]]:
    if trial.status.phase not in WITH_RESULT or trial.status.withdrawn:
        return {}
    step, metrics = trial.status.step or 0, read_metrics(trial, experiment.spec)
    return {RESULT_PREFIX + name: ((step, value),) for name, value in metrics.items()}
