"""Warnings about a trial's output, for the operator and for `sweeplet check --log`."""

from collections.abc import Iterable, Iterator, Mapping

from sweeplet.api.attempt import Attempt, BareCause
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import StatusWarning, TrialStatus, WarningReason
from sweeplet.logs import ReportedMetrics, find_step_names
from sweeplet.logs.metrics.steps import Training
from sweeplet.protocol.pod import LOG_NOT_KEPT, NOT_SAVED, SCRIPT_RELOADED
from sweeplet.terminal_text import one_line
from sweeplet.workload.unused_inputs import find_unused_inputs

_MAX_MESSAGE = 512


def add_warnings(status: TrialStatus, found: Iterable[StatusWarning]) -> TrialStatus:
    """Add warnings to a status. Only the first for each reason is kept."""
    warnings = {warning.reason: warning for warning in status.warnings}
    for warning in found:
        warnings.setdefault(
            warning.reason, warning.but(message=one_line(warning.message, _MAX_MESSAGE))
        )
    return status.but(warnings=tuple(warnings.values()))


def find_runner_warnings(said: Mapping[str, str]) -> Iterator[StatusWarning]:
    """Return the warnings in the runner's notes, which are keyed by their prefix."""
    if why := said.get(LOG_NOT_KEPT):
        yield WarningReason.LOG_NOT_KEPT.warn(f"Its log may not be whole: {why}")
    if why := said.get(SCRIPT_RELOADED):
        yield WarningReason.SCRIPT_RELOADED.warn(f"Its worker loaded the script afresh: {why}")
    if NOT_SAVED in said:
        yield WarningReason.CHECKPOINT_NOT_KEPT.warn(
            "It calls trial.save, and what it saves is thrown away. To keep it, set "
            "spec.checkpoints to a claim or a URL"
        )


def find_input_warnings(reports: ReportedMetrics, spec: ExperimentSpec) -> Iterator[StatusWarning]:
    """Warn of inputs that the template never passes, unless the output shows that they arrived."""
    if reports.uses_helper:
        return
    for warning in find_unused_inputs(spec):
        if not (warning.reason == WarningReason.FIDELITY_NOT_PASSED and reports.step_is_printed):
            yield warning


def find_silence_warnings(
    printed: ReportedMetrics | None, spec: ExperimentSpec
) -> Iterator[StatusWarning]:
    """Warn if a scheduler or a timeout needs reports, and the trial has only `metrics.file`."""
    if not (spec.metrics.file and spec.metric_names) or (printed and printed.step is not None):
        return
    fix = f"metrics.file is read only at the end. Print {spec.metric_names[0]}=VALUE too"
    if spec.scheduler and not spec.pauses:
        yield WarningReason.NOTHING_PRINTED.warn(
            f"{spec.scheduler} cannot stop a trial that prints no reports, and {fix}, or use ASHA"
        )
    elif spec.timeouts.progress:
        yield WarningReason.NOTHING_PRINTED.warn(
            f"timeouts.progress ends a trial that prints no reports, and {fix}, or use timeouts.run"
        )


def find_output_warnings(reports: ReportedMetrics, spec: ExperimentSpec) -> Iterator[StatusWarning]:
    """Yield the warnings that can be seen while a trial runs."""
    if spec.fidelity and reports.steps_before_restart:
        name = spec.fidelity.name
        yield WarningReason.STEP_RESTARTED.warn(
            f"Its {name} went back within one attempt, as it does between folds, so a scheduler "
            f"judges it on one fold alone. Report the mean of the folds once for each {name}"
        )
    elif reports.steps_before_restart:
        yield WarningReason.STEP_RESTARTED.warn(
            "Its epoch or step went back within one attempt, as it does between folds, so its "
            "result may be that of one fold alone. Make the mean of the folds the objective"
        )
    for advice in reports.ambiguous.values():
        yield WarningReason.AMBIGUOUS_METRIC.warn(advice)


def find_result_warnings(
    reports: ReportedMetrics, spec: ExperimentSpec, *, training: Training | None, log: str
) -> Iterator[StatusWarning]:
    """Yield the warnings that can be seen once an attempt has completed."""
    reported = {*reports.latest, *reports.diverged}
    constrained = [each.metric for each in spec.constraints or ()]
    for field, names in (("constraints", constrained), ("metrics.extra", spec.metrics.extra)):
        if not (missing := [name for name in dict.fromkeys(names) if name not in reported]):
            continue
        advice = reports.unreadable.get(
            missing[0], f"Print {missing[0]}=VALUE, or correct the name"
        )
        yield WarningReason.METRIC_NOT_REPORTED.warn(
            f"It never reported {', '.join(missing)}, which {field} names. {advice}"
        )
    if training and reports.step is not None:
        yield from _find_step_warnings(reports, spec, training, log)


def _find_step_warnings(
    reports: ReportedMetrics, spec: ExperimentSpec, training: Training, log: str
) -> Iterator[StatusWarning]:
    assert spec.fidelity is not None
    name, granted = spec.fidelity.name, training.granted
    if not reports.step_is_printed:
        counters = (*reports.file_counters, *find_step_names(log))
        others = [other for other in counters if other.lower() != name.lower()]
        # A single report at the end is taken to be at the grant, unless a scheduler needs more.
        needs_steps = (reports.step or 0) > 1 or (spec.scheduler and not spec.pauses)
        if reports.step != granted and (others or needs_steps):
            fix = f"Print {name}=N beside each report"
            if others:
                fix = (
                    f"It prints {others[0]}: if that is the one, set fidelity.name to it in a new "
                    f"Experiment, or print it as {name}"
                )
            yield WarningReason.STEP_NOT_READ.warn(
                f"It never printed {name}, so its reports were counted, and they came to "
                f"{reports.step} where {granted} was granted. {fix}"
            )
        return
    if training.reached == granted:
        return
    if training.reached > granted:
        advice = "Have it stop at ${trial.fidelity}"
    elif reports.steps_before_resume and not training.stopped_itself:
        advice = "Have it go on counting from its checkpoint when it resumes"
    elif training.stopped_itself:
        advice = "If it stops early by itself, that is fine: its value is final"
    else:
        advice = f"Have it report at its last {name} too"
    yield WarningReason.STEP_MISMATCH.warn(
        f"Its last report was at {name} {training.reached}, where {granted} was granted. {advice}"
    )


def find_bare_warnings(attempt: Attempt) -> Iterator[StatusWarning]:
    if attempt.bare is BareCause.RUNNER_FAILED:
        yield WarningReason.RUNNER_NOT_USED.warn(
            "It gave a result only without the runner, so trials of this template now run without "
            "it. Check that python3 starts in the container, and that the command does not signal "
            "itself. If that is meant, set runner: Never"
        )
