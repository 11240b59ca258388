"""What a step means: which one a report belongs to, and how much training that stands for.

- A step is a whole number of finished units of training, in the unit that `fidelity.name` names.
- It is the counter that the trial prints. Until it prints one, the reports of the first metric are
  counted from 1. A metrics file without a counter is counted likewise, and lined up with the log.
- A trial whose first step is 0 has done one step more than its last says.
- A step that goes back replaces the curve from there on. Within one attempt that is a restart, as
  between folds, and the steps before it were trained too. After a resume it is no restart.

counters.py finds the counter in text, and protocol/curves.py rounds it.
"""

from dataclasses import dataclass, replace
from math import gcd

from sweeplet.logs.metrics.reports import ReportedMetrics
from sweeplet.protocol.curves import Curve, ThinnedCurve


class StepCount:
    """The step of a trial, as its reports move it on."""

    def __init__(self, start: ReportedMetrics) -> None:
        self.step, self.is_printed = start.step, start.step_is_printed
        self.before_restart = start.steps_before_restart
        self.before_resume = start.steps_before_resume

    def advance(self, printed: int | None, curve: ThinnedCurve, is_new: bool, resumes: bool) -> int:
        """Return the step of a report of the first metric, which is not yet on its curve.

        A report that is not new only amends the last. One that resumes is its attempt's first.
        """
        before = self.step or 0
        if printed is None:
            is_counted = (is_new and not self.is_printed) or self.step is None
            self.step = before + is_counted
            return self.step
        if self.is_printed and not resumes and printed < before:
            self.before_restart += before
        elif self.is_printed and resumes and printed <= min(1, before):
            self.before_resume += before + (curve.steps[:1] == [0])
        self.step, self.is_printed = printed, True
        return printed

    def count_other(self, curve: ThinnedCurve, is_own_report: bool) -> int:
        """Return the step for another metric's report that names none.

        On a line of its own, it may come before the first metric, and so has a count of its own.
        """
        is_counted = is_own_report and not self.is_printed
        own = curve.steps[-1] + is_counted if curve.steps else int(self.step is None)
        return max(own, self.step or 0)

    def uncount(self, curve: ThinnedCurve) -> None:
        """Take back the steps that were counted for the first metric's reports on this curve."""
        if curve.steps and not self.is_printed:
            self.step = curve.steps[0] - 1 or None

    def follows_on(self, printed: int | None, curve: ThinnedCurve) -> bool:
        """Whether a report's step shows that no report was missed before it."""
        steps = [0, *curve.steps[-2:]]
        interval = max(1, steps[-1] - steps[-2]) if curve.steps else 1
        return printed is not None and printed <= (self.step or 0) + interval


def find_file_offset(reports: ReportedMetrics, name: str, count: int, granted: int | None) -> int:
    """Return what to add to the positions of the `count` rows of a file that has no steps."""
    step = reports.step or 0
    if reports.step is None or count == granted:
        return 0
    if name in reports.inherited:
        return max(0, granted - count) if granted and count == 1 else step
    # The file ends where the log did, which may have counted from 0.
    if reports.step_is_printed or count == 1:
        return max(-1, step - count)
    return 0


@dataclass(frozen=True, kw_only=True)
class Training:
    """How far an attempt has really trained, beside what it was granted."""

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
    """Measure an attempt that has completed. `before` is how far the one before it had got."""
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
    """End counted steps at the grant, since a resumed attempt may report on some of them again."""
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
