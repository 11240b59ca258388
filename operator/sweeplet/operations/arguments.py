"""What a user may pass for a name, a trial, a point, a count or a path, as plain values."""

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from numbers import Real
from pathlib import Path
from typing import Any

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.plain import PARAMETER_PREFIX, is_row, is_table, to_plain, to_point
from sweeplet.api.trial import Trial
from sweeplet.api.units import format_duration
from sweeplet.convert.quick import Flags
from sweeplet.operations.cluster.lookup import require_best
from sweeplet.operations.errors import SweepletError

_NAMING_COLUMNS = ("experiment", "number", "trial")


def read_name(value: Any) -> Any:
    """Return the name of an Experiment, or of a trial's. It is checked when it is looked up."""
    if isinstance(value, Experiment):
        return value.metadata.name
    trial = _find_trial_name(value)
    return trial.rpartition("-")[0] if trial else to_plain(value)


def is_several(value: Any) -> bool:
    is_one = isinstance(value, str | bytes | Experiment) or _find_trial_name(value)
    return isinstance(value, Iterable) and not is_one and getattr(value, "ndim", 1) > 0


def read_trial(value: Any, experiment: Experiment) -> str:
    """Return a trial's name, given that, its number, `best`, a Trial, a row or an index label."""
    if is_table(value):
        if len(value) != 1:
            raise SweepletError(f"the table has {len(value)} rows. Choose one, as with iloc[0]")
        (value,) = _list_rows(value)
    name, given = experiment.metadata.name, _find_trial_name(value) or to_plain(value)
    match given:
        case "best":
            return require_best(experiment).trial
        case [str(owner), number]:
            given = f"{owner}-{read_count(number, 'a trial')}"
        case str() if not given.isdecimal():
            pass
        case _:
            number = int(given) if isinstance(given, str) else given
            given = f"{name}-{read_count(number, 'a trial')}"
    if not given.startswith(f"{name}-"):
        raise SweepletError(f"{given!r:.80} is not a trial of {name}. Give a trial's number")
    return str(given)


def read_endings(values: Any, experiment: Experiment) -> list[str]:
    """Return what follows the Experiment's name in that of one trial, or of a table's rows."""
    name = experiment.metadata.name
    if is_table(values):
        values = _list_rows(values)
    elif not is_several(values) or (isinstance(values, tuple) and to_plain(values[:1]) == [name]):
        values = [values]
    return [read_trial(value, experiment).removeprefix(f"{name}-") for value in values]


def read_numbers(values: Any, experiment: Experiment) -> list[int]:
    """Return the numbers of one trial or of many."""
    name, ends = experiment.metadata.name, read_endings(values, experiment)
    if wrong := [end for end in ends if not end.isdecimal()]:
        raise SweepletError(f"{name}-{wrong[0]} is not a trial that ran in {name}. Leave it out")
    return [int(end) for end in ends]


def read_subjects(values: Iterable[Any]) -> list[str]:
    """The words that `sweeplet report` would get, from Experiments, trials and lists of them."""
    words = [_find_trial_name(value) or read_name(value) for value in _flatten(values)]
    if words and not isinstance(words[0], str):
        raise SweepletError(
            "these trials have only numbers. Name their Experiment first: report(name, trials)"
        )
    return [word if isinstance(word, str) else str(read_count(word, "a trial")) for word in words]


def read_point(value: Any, experiment: Experiment) -> Json:
    """Return a point, given parameters by name, or a row, which may have been made a dict."""
    if not (isinstance(value, Mapping) or is_row(value)):
        raise SweepletError("parameters must be a dict, or a row from iloc, loc or iterrows()")
    declared = {parameter.name for parameter in experiment.spec.parameters}
    cells = {str(key): cell for key, cell in value.items()}
    # A parameter's own name may begin as a column's does.
    point = to_point({k: v for k, v in cells.items() if k not in declared})
    return point | to_point({PARAMETER_PREFIX + k: v for k, v in cells.items() if k in declared})


def read_manifest(value: Any) -> Json:
    if isinstance(value, Experiment):
        return value.to_json()
    if not isinstance(value, Mapping):
        raise SweepletError(f"give an Experiment, a dict or the path of a file, not {value!r:.60}")
    return read_dict(value, "the manifest")


def read_dict(value: Any, what: str) -> Json:
    plain = {} if value is None else to_plain(value)
    if not isinstance(plain, dict):
        raise SweepletError(f"{what} must be a dict, not {value!r:.60}")
    return plain


def read_words(value: Any, what: str) -> list[str]:
    """Return a list of words, given one or several. Numbers are written out."""
    plain = [] if value is None else to_plain(value)
    words = [plain] if isinstance(plain, str) else plain
    if not (
        isinstance(words, list)
        and all(isinstance(w, str | int | float | os.PathLike) for w in words)
    ):
        raise SweepletError(f"{what} must be text, or a list of words, not {value!r:.60}")
    return [str(word) for word in words]


def read_path(value: Any, what: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise SweepletError(f"{what} must be a path, not {value!r:.60}")
    return os.fspath(value)


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Expand `~` as a shell does. Unlike `Path.expanduser`, leave a name such as `~draft` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_optional_path(value: Any, what: str) -> str | None:
    return None if value is None else read_path(value, what)


def read_timeout(value: Any) -> float | None:
    if isinstance(value, timedelta):
        return value.total_seconds()
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError):
        raise SweepletError(
            f"timeout must be a number of seconds or a timedelta, not {value!r:.60}"
        ) from None


def read_count(value: Any, what: str, *, least: int = 0, most: int = 2**63 - 1) -> int:
    """Return a whole number. A float will do, since pandas makes those in a column with gaps."""
    number = to_plain(value)
    if type(number) not in (int, float) or not least <= number <= most or number % 1:
        limits = f"{least} to {most}" if most < 2**63 - 1 else f"{least} or more"
        raise SweepletError(f"{what} must be a whole number, {limits}, not {number!r:.60}")
    return int(number)


def read_optional_count(value: Any, what: str, *, least: int = 0) -> int | None:
    return None if value is None else read_count(value, what, least=least)


def read_hours(value: Any, what: str) -> float | None:
    if value is not None and (isinstance(value, bool) or not isinstance(value, Real)):
        raise SweepletError(f"{what} must be a number of hours, as in 50 or 0.5")
    return None if value is None else float(value)


def read_flags(**arguments: Any) -> Flags:
    """Return the flags of `sweeplet run` that keyword arguments of the same names stand for."""
    given = ((name, value) for name, value in arguments.items() if value is not None)
    return Flags(**{name: _read_flag(name, value) for name, value in given})


def _read_flag(name: str, value: Any) -> Any:
    match name:
        case "minimize" | "maximize" | "metric":
            return read_words(value, name) or None
        case "gpu_hours" | "cpu_hours":
            return read_hours(value, name)
        case "trials" | "parallelism" | "concurrency" | "gpus":
            return read_count(value, name, least=0 if name == "gpus" else 1)
        case "env" | "node_selector":
            pairs = read_dict(value, name)
            texts = read_words(list(pairs.values()), f"each value of {name}")
            return [f"{key}={text}" for key, text in zip(pairs, texts, strict=True)] or None
        case "workers" | "no_logs" | "keep_entrypoint":
            return bool(value) or None
        case "timeout" if not isinstance(value, str):
            if not 0 < (seconds := read_timeout(value) or 0) < 10**9:
                raise SweepletError(f"timeout must be above zero, such as '2h', not {value!r:.60}")
            return format_duration(timedelta(seconds=seconds))
        case _:
            return str(value)


def _flatten(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if not is_several(value):
            yield value
        elif items := _list_rows(value) if is_table(value) else list(value):
            yield from _flatten(items)
        else:
            raise SweepletError("there is nothing to report in an empty list or table")


def _list_rows(table: Any) -> list[Any]:
    """Return a table's rows, or the labels of its index if only those name the trials."""
    if "trial" in table:
        return [row for _, row in table.iterrows()]
    if table.index.names[-1] not in _NAMING_COLUMNS:
        raise SweepletError("the table has no trial column. Keep that, or give trials' numbers")
    return list(table.index)


def _is_row_without_trial(value: Any) -> bool:
    """Tell such a row from a column, since its cells would pass for trials' numbers."""
    if is_row(value):
        return "trial" not in value and value.name not in (*_NAMING_COLUMNS, None)
    return isinstance(value, tuple) and "trial" not in getattr(value, "_fields", ["trial"])


def _find_trial_name(value: Any) -> str | None:
    if isinstance(value, Trial):
        return value.metadata.name
    if _is_row_without_trial(value):
        raise SweepletError("the row has no trial column. Keep that, or give the trial's number")
    if isinstance(value, Mapping) or is_row(value):
        name = value.get("trial")
    else:  # A row from itertuples(), or an Experiment's best.
        name = None if is_table(value) else getattr(value, "trial", None)
    return str(name) if isinstance(name, str) else None
