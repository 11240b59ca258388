"""Results and learning curves as pandas DataFrames."""

from collections.abc import Sequence
from math import nan

import pandas

from sweeplet.api.experiment import Experiment
from sweeplet.api.plain import PARAMETER_PREFIX
from sweeplet.api.trial import Trial
from sweeplet.operations.results import build_rows, find_curves, list_columns
from sweeplet.search_space import build_space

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
        cells = [point.get(column.removeprefix(PARAMETER_PREFIX), nan) for point in points]
        frame[column] = _build_parameter_column(cells, frame.index)
    for column in ("started", "finished"):
        frame[column] = pandas.to_datetime(frame[column], utc=True, format="ISO8601")
    numeric = [column for column in frame if column == "value" or column.startswith("metrics.")]
    frame = frame.astype({"repeatOf": "Int64"} if "repeatOf" in frame else {})
    return frame.astype(dict.fromkeys(numeric, "float64")).set_index("number")


def join_dataframes(searches: Searches) -> pandas.DataFrame:
    frames = {each.metadata.name: build_dataframe(each, trials) for each, trials in searches}
    joined = pandas.concat(frames, names=["experiment"])
    for column in (each for each in joined if each.startswith(PARAMETER_PREFIX)):
        parts = (f[column].tolist() if column in f else [nan] * len(f) for f in frames.values())
        joined[column] = _build_parameter_column([c for part in parts for c in part], joined.index)
    return joined


def _build_parameter_column(cells: Sequence[object], index: pandas.Index) -> pandas.Series:
    """Keep each value's type. Beside a float or a NaN, pandas would turn 1 into 1.0.

    A Choice of null must also differ from an inactive one, for a row to give its point back.
    """
    types = set(map(type, cells))
    is_mixed = type(None) in types or {int, float} <= types
    return pandas.Series(cells, index=index, dtype=object if is_mixed else None)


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
    """Return a table as CSV, so that it is read exactly as a file would be."""
    frame = pandas.DataFrame([results] if isinstance(results, pandas.Series | dict) else results)
    text: str = frame.to_csv(index=False, float_format=lambda x: str(x).removesuffix(".0"))
    return text.encode()
