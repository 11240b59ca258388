"""Results and learning curves as pandas DataFrames."""

from collections.abc import Sequence
from math import nan

import pandas

from sweeplet.api.experiment import Experiment
from sweeplet.api.plain import PARAMETER_PREFIX
from sweeplet.api.trial import Trial
from sweeplet.client.results import build_rows, find_curves, list_columns
from sweeplet.plan.search_space import build_space

Searches = Sequence[tuple[Experiment, Sequence[Trial]]]

_CURVE_COLUMNS = {
    **{"experiment": str, "number": "int64", "trial": str},
    **{"metric": str, "step": "int64", "value": "float64"},
}


def build_dataframe(experiment: Experiment, trials: Sequence[Trial]) -> pandas.DataFrame:
    columns, space = list_columns(experiment, trials), build_space(experiment.spec)
    frame = pandas.DataFrame(build_rows(experiment, trials), columns=columns)
    points = [space.complete(trial.spec.parameters) for trial in trials]
    for column in (each for each in columns if each.startswith(PARAMETER_PREFIX)):
        # For a row to give its point back, a Choice of null must differ from an inactive one.
        cells = [point.get(column.removeprefix(PARAMETER_PREFIX), nan) for point in points]
        frame[column] = pandas.Series(cells, dtype=object if None in cells else None)
    for column in ("started", "finished"):
        frame[column] = pandas.to_datetime(frame[column], utc=True, format="ISO8601")
    numeric = [column for column in frame if column == "value" or column.startswith("metrics.")]
    return frame.astype(dict.fromkeys(numeric, "float64")).set_index("number")


def join_dataframes(searches: Searches) -> pandas.DataFrame:
    frames = {each.metadata.name: build_dataframe(each, trials) for each, trials in searches}
    return pandas.concat(frames, names=["experiment"])


def build_curves(searches: Searches) -> pandas.DataFrame:
    rows = [
        (experiment.metadata.name, trial.spec.number, trial.metadata.name, metric, *point)
        for experiment, trials in searches
        for trial in trials
        for metric, curve in find_curves(experiment, trial).items()
        for point in curve.points
    ]
    return pandas.DataFrame(rows, columns=list(_CURVE_COLUMNS)).astype(_CURVE_COLUMNS)


def write_csv(results: pandas.DataFrame | pandas.Series | Sequence[object]) -> bytes:
    """So that results in memory are read exactly as those in a file are."""
    frame = pandas.DataFrame([results] if isinstance(results, pandas.Series | dict) else results)
    text: str = frame.to_csv(index=False, float_format=lambda x: str(x).removesuffix(".0"))
    return text.encode()
