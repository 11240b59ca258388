"""How far a trial has really trained, by the steps that it printed, beside what it was granted."""

from dataclasses import dataclass, replace
from math import gcd

from sweeplet.logs import ReportedMetrics
from sweeplet.protocol.curves import Curve


@dataclass(frozen=True, kw_only=True)
class Training:
    granted: int
    reached: int
    """The step that its value belongs to."""
    trained: int
    """The steps that it is charged for."""
    stopped_itself: bool = False
    """It ended at least one report short of its grant, so a larger grant would not help."""


def measure_training(
    reports: ReportedMetrics, *, granted: int, rungs: tuple[int, ...] = (), before: int = 0
) -> Training:
    """Of an attempt that has completed. `before` is how far the trial's last one had got."""
    step = reports.step or 0
    done = count_steps(reports)
    if not reports.step_is_printed:
        return Training(granted=granted, reached=granted, trained=granted)
    if reports.steps_before_restart:
        trained = reports.steps_before_restart + done
        return Training(granted=granted, reached=granted, trained=max(granted, trained))
    if granted in (step, done) or (may_end_from_zero(reports, granted) and step > before):
        return Training(granted=granted, reached=granted, trained=granted)
    if reports.steps_before_resume + done == granted:
        return Training(granted=granted, reached=step, trained=granted)
    reached = done if done in rungs else step
    if step > granted:
        return Training(granted=granted, reached=reached, trained=done)
    if len(reports.curve) <= 1:
        stopped = granted == max(rungs, default=granted) or 2 * step <= granted
    else:
        stopped = done + step - reports.curve[-2][0] <= granted
    if stopped or step <= before:
        return Training(granted=granted, reached=reached, trained=done, stopped_itself=True)
    return Training(granted=granted, reached=reached, trained=granted)


def count_steps(reports: ReportedMetrics) -> int:
    """The steps that are done: one more than the last, for a trial that counts from 0."""
    counts_from_zero = bool(reports.curve) and reports.curve[0][0] == 0
    return (reports.step or 0) + counts_from_zero


def may_end_from_zero(reports: ReportedMetrics, fidelity: int) -> bool:
    """Whether the steps fit a count from 0 that is over: 4 and 9 of 10, or 9 alone."""
    is_regular = gcd(*(step + 1 for step, _ in reports.curve)) != 1
    is_printed = reports.step_is_printed and not reports.steps_before_restart
    return is_printed and reports.step == fidelity - 1 and is_regular


def has_trained_to(reports: ReportedMetrics, fidelity: int) -> bool:
    """Whether the latest report is known to be the last of the training."""
    if not reports.step_is_printed:
        return reports.step == fidelity
    return not reports.steps_before_restart and count_steps(reports) >= fidelity


def cap_counted_steps(reports: ReportedMetrics, granted: int) -> ReportedMetrics:
    """For a resumed attempt, which may report again on steps that were counted already."""
    if reports.step_is_printed or reports.inherited or (reports.step or 0) <= granted:
        return reports
    others = {
        name: _end_at(curve, granted) if granted < curve[-1][0] <= (reports.step or 0) else curve
        for name, curve in reports.other_curves.items()
        if curve
    }
    curve = _end_at(reports.curve, granted)
    return replace(reports, step=granted, curve=curve, other_curves=others)


def _end_at(curve: Curve, step: int) -> Curve:
    earlier = tuple(point for point in curve[:-1] if point[0] < step)
    return earlier + tuple((step, value) for _, value in curve[-1:])
