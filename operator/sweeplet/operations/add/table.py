"""Results from a CSV file. Only what is true of the whole file is an error: a row is left out."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from sweeplet.api.model import Json
from sweeplet.api.search import MAX_FIDELITY
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import ImportedResult
from sweeplet.operations.add import cells
from sweeplet.operations.add.columns import STATE, Header
from sweeplet.operations.errors import SweepletError
from sweeplet.results.earlier_results import EarlierResult, LeftOut, Row
from sweeplet.search import Choice, Space, has_default
from sweeplet.search_space import build_space

MAX_BYTES = 64 * 2**20
_HEADER_WITHIN = 20
_FINISHED = ("", "succeeded", "success", "complete", "completed", "finished", "done", "ok")
_UNFINISHED = ("failed", "fail", "crashed", "killed", "cancelled", "running", "pending", "waiting")
_PRUNED = ("pruned", "paused")

_Line = tuple[int, list[str]]


class Table(NamedTuple):
    rows: list[Row]
    columns: dict[str, str]
    """The title of the column that each parameter and metric, and the fidelity, was read from."""
    warnings: tuple[str, ...] = ()


def read_table(
    name: str, text: str, spec: ExperimentSpec, renamed: Mapping[str, str], mark: str | None
) -> Table:
    space = build_space(spec)
    csv.field_size_limit(MAX_BYTES)
    header, delimiter, start = _find_header(name, text, spec, renamed)
    _check_header(name, header, spec, space, renamed)
    lines = [line for line in _split(name, text, delimiter) if line[0] > start]
    lines = [line for line in lines if any(cell.strip() for cell in line[1])]
    mark = mark or _find_decimal_mark(name, lines, header, space, delimiter)
    rows: list[Row] = []
    for number, row in lines:
        try:
            rows.append(_read_row(f"line {number}", row, header, spec, space, mark))
        except ValueError as error:
            rows.append(LeftOut(f"line {number}", str(error)))
    found = header.parameters | header.metrics
    warnings = []
    if spec.fidelity and header.step is not None:
        found[spec.fidelity.name] = header.step
    elif spec.fidelity and (unit := spec.fidelity.name) not in {*found, *renamed}:
        warnings.append(
            f"{unit} has no column, so each finished row counts as fully trained. "
            f"Name one with --column {unit}=TITLE."
        )
    titles = {wanted: header.titles[index] for wanted, index in found.items()}
    return Table(rows, titles, tuple(warnings))


def _split(name: str, text: str, delimiter: str, *, strict: bool = True) -> Iterator[_Line]:
    """Each row, with the line on which it starts."""
    lines = io.StringIO(text, newline="")
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise SweepletError(f"{name}, line {start}: {error}. Check its quotes") from None


def _find_header(
    name: str, text: str, spec: ExperimentSpec, renamed: Mapping[str, str]
) -> tuple[Header, str, int]:
    """The row and the delimiter that give the most columns. A title may stand above it."""
    found = [
        (Header(row, spec, renamed), delimiter, number)
        for delimiter in ",;\t|"
        for number, row in islice(_split(name, text, delimiter, strict=False), _HEADER_WITHIN)
    ]
    if not found:
        raise SweepletError(f"{name} is empty")
    return max(found, key=lambda each: (len(each[0]), len(each[0].titles)))


def _check_header(
    name: str, header: Header, spec: ExperimentSpec, space: Space, renamed: Mapping[str, str]
) -> None:
    fidelity = [spec.fidelity.name] if spec.fidelity else []
    optional = {STATE: header.state} | dict.fromkeys(fidelity, header.step)
    names = [*(d.name for d in space.dimensions), *spec.metric_names, *optional]
    if unknown := [each for each in renamed if each not in names]:
        raise SweepletError(f"--column: {unknown[0]} is none of {', '.join(names)}")
    # With no parameter's column at all, defaults would file every result under one point.
    may_default = bool(header.parameters)
    needed = [d.name for d in space.dimensions if not (d.when or (has_default(d) and may_default))]
    needed += [*spec.judged_metrics, *sorted(renamed.keys() - optional.keys())]
    if missing := [each for each in needed if each not in header.parameters | header.metrics]:
        titles = ", ".join(title[:40] for title in header.titles[:30] if title)
        can_default = may_default and missing[0] not in spec.metric_names
        default = ", or give the parameter a default" if can_default else ""
        raise SweepletError(
            f"{name} has no column for {', '.join(dict.fromkeys(missing))}. Name one with "
            f"--column {missing[0]}=TITLE{default}. Its columns are: {titles}"
        )
    for each, index in optional.items():
        if renamed.get(each) and index is None and each not in header.parameters:
            raise SweepletError(f"--column: {name} has no column {renamed[each]}")
    if header.repeated:
        raise SweepletError(f"{name} has two columns named {header.repeated[0]}. Rename one")


def _find_decimal_mark(
    name: str, lines: Sequence[_Line], header: Header, space: Space, delimiter: str
) -> str:
    texts = [d for d in space.dimensions if isinstance(d, Choice) and str in map(type, d.values)]
    columns = {*header.parameters.values(), *header.metrics.values()}
    columns |= set() if header.step is None else {header.step}
    columns -= {header.parameters.get(d.name) for d in texts}
    numbers = [(line, row[i]) for line, row in lines for i in sorted(columns) if i < len(row)]
    if len(marks := cells.find_decimal_marks(cell for _, cell in numbers)) == 1:
        return marks.pop()
    # Between commas, a point is a decimal point unless something shows otherwise.
    plain = delimiter == "," and not marks
    for line, cell in numbers:
        if cells.is_ambiguous(cell) and not (plain and "," not in cell):
            raise SweepletError(
                f"{name}, line {line}: {cell.strip()} can be read in two ways. "
                "Give the decimal mark, with --decimal . or --decimal ,"
            )
    return "."


def _read_row(
    label: str, row: list[str], header: Header, spec: ExperimentSpec, space: Space, mark: str
) -> EarlierResult:
    if any(cell.strip() for cell in row[len(header.titles) :]):
        raise ValueError("it has more cells than the header")
    row = row + [""] * (len(header.titles) - len(row))
    state = "" if header.state is None else row[header.state].strip()
    if state.casefold() not in _FINISHED + _PRUNED:
        fix = "" if state.casefold() in _UNFINISHED else f"; to ignore it, give --column {STATE}="
        raise ValueError(f"its state is {state[:40]}{fix}")
    if header.left_out is not None and not cells.is_blank(row[header.left_out]):
        raise ValueError(row[header.left_out].strip()[:80])
    point: Json = {}
    metrics: dict[str, float] = {}
    judged, name = spec.judged_metrics, ""
    try:
        for dimension in (d for d in space.dimensions if d.name in header.parameters):
            name, cell = dimension.name, row[header.parameters[dimension.name]]
            if dimension.when and not dimension.when.holds(space.complete(point)):
                continue
            if isinstance(dimension, Choice) or not cells.is_blank(cell):
                value = cells.read_value(cell, dimension, mark)
                if not (cells.is_blank(cell) and dimension.find_error(value)):
                    point[name] = value
        for name, index in header.metrics.items():
            if not cells.is_blank(row[index]) and (name in judged or _is_number(row[index])):
                metrics[name] = cells.read_number(row[index], mark)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    fidelity, pruned = _read_training(row, header, spec, mark, state.casefold() in _PRUNED)
    result = ImportedResult(metrics=metrics, pruned=pruned or None, fidelity=fidelity)
    return EarlierResult(label, point, result, unit=spec.fidelity.name if spec.fidelity else None)


def _read_training(
    row: list[str], header: Header, spec: ExperimentSpec, mark: str, pruned: bool
) -> tuple[int | None, bool]:
    """How far a run had trained, if that is known, and whether it was stopped early."""
    if spec.fidelity is None or header.step is None:
        return None, pruned
    name, full = spec.fidelity.name, spec.fidelity.max
    if header.granted is not None:
        cell = row[header.step if pruned else header.granted]
        reached = 0 if cells.is_blank(cell) else round(cells.read_number(cell, mark))
        return (min(reached, MAX_FIDELITY) if reached > 0 else None), pruned
    fix = f"; to count every row as fully trained, give --column {name}="
    try:
        reached = round(cells.read_number(row[header.step], mark))
    except ValueError as error:
        raise ValueError(f"{name}: {error}{fix}") from None
    if reached < 1 or (reached < full and not spec.scheduler):
        raise ValueError(f"it trained only to {name} {reached} of {full}{fix}")
    return min(reached, MAX_FIDELITY), pruned or reached < full


def _is_number(cell: str) -> bool:
    return any(character.isdigit() for character in cell)
