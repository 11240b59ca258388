"""An Experiment at a glance: what `status` prints, and what `run` keeps up to date."""

from datetime import datetime, timedelta

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from sweeplet.api.experiment import Experiment, ExperimentPhase
from sweeplet.api.model import Json
from sweeplet.api.names import LOCAL_NAMESPACE, format_namespace_flag
from sweeplet.api.trial import Trial
from sweeplet.cli.views.terminal import make_table, render_fields, render_phase, render_text
from sweeplet.formatting import (
    format_count,
    format_elapsed,
    format_mean,
    format_point,
    format_value,
)
from sweeplet.operations.status.progress import estimate_progress
from sweeplet.operations.status.watch import WatchState, is_invalid
from sweeplet.results.best import (
    describe_best,
    describe_better_import,
    describe_failed,
    describe_missing_seeds,
)
from sweeplet.results.hours import describe_hours, describe_improvement, list_resources
from sweeplet.search_space import build_space
from sweeplet.terminal_text import one_line

_BAR = 24
_TRIALS_SHOWN, _CAUSES_SHOWN, _PACKAGES_SHOWN = 8, 4, 6
_NO_OPERATOR_AFTER = timedelta(seconds=15)


def render_overview(state: WatchState) -> RenderableType:
    experiment, status = state.experiment, state.experiment.status
    title = Text.assemble(
        (experiment.metadata.name, "bold"), "  ", render_phase(_format_phase(experiment))
    )
    rows = {
        "Progress": _render_progress_bar(experiment, state.now),
        "Trials": render_text(_format_counts(experiment)),
        "Used": render_text(_format_usage(experiment)),
        "Best": _render_best(experiment, state.now),
        "": render_text(format_point(_best_point(experiment))),
        "Imported": render_text(_format_better_import(experiment), "yellow"),
        "Infeasible": render_text(_format_infeasible(experiment), "yellow"),
        "Pareto front": render_text(", ".join(member.trial for member in status.pareto_front)),
        "Packages": render_text(_format_packages(experiment)),
        "Recoveries": render_text(_format_recoveries(state)),
        "Note": render_text(_format_note(state), "yellow" if state.outage else ""),
    }
    parts: list[RenderableType] = [title, render_fields(rows)]
    if status.warnings:
        parts += [Text(), *(render_text(line, "yellow") for line in _format_warnings(experiment))]
    if state.active:
        parts += [Text(), _render_active_trials(experiment, state.active, state.now)]
    if status.failures:
        parts += [Text(), _render_failures(experiment)]
    return Group(*parts)


def format_log_lines(state: WatchState) -> list[str]:
    """The overview for a log file. It has no times, so a line changes only when the state does."""
    experiment, best = state.experiment, _format_best(state.experiment)
    is_outdated = 0 <= experiment.status.observed_generation < (experiment.metadata.generation or 0)
    if is_outdated and not state.outage:
        return [f"{experiment.metadata.name} waits for the operator to see its new spec"]
    parts = [
        estimate_progress(experiment, state.now).format_ended(),
        best and f"best {best}",
        f"{experiment.status.infeasible} infeasible" if experiment.status.infeasible else "",
        _format_recoveries(state),
    ]
    head = (
        f"{experiment.metadata.name} {_format_phase(experiment)}: {', '.join(filter(None, parts))}"
    )
    failures = [f"failed ({g.reason}): {g.message}" for g in experiment.status.failures]
    used = _format_usage(experiment) if experiment.status.holds("Finished") else ""
    lines = (
        head + (used and f"; used {used}"),
        *_format_warnings(experiment),
        *failures,
        _format_note(state),
    )
    return [one_line(line, 2000) for line in lines if line]


def _format_warnings(experiment: Experiment) -> list[str]:
    return [f"warning ({each.reason}): {each.message}" for each in experiment.status.warnings]


def _format_phase(experiment: Experiment) -> str:
    return "Invalid" if is_invalid(experiment) else experiment.status.phase.value


def _render_progress_bar(experiment: Experiment, now: datetime) -> Text:
    progress = estimate_progress(experiment, now)
    words = progress.describe(experiment.status.clock.spent(now))
    if progress.fraction is None:
        return Text(words)
    full = int(progress.fraction * _BAR)
    style = render_phase(_format_phase(experiment)).style
    return Text.assemble(("━" * full, style), ("─" * (_BAR - full), "dim"), "  ", words)


def _format_counts(experiment: Experiment) -> str:
    spec, status = experiment.spec, experiment.status
    counts = {name: f"{count} {name}" for name, count in status.trials.to_json().items() if count}
    among = [counts.pop(name) for name in ("withdrawn", "repeats") if name in counts]
    text = ", ".join(counts.values()) + (f" (among them {' and '.join(among)})" if among else "")
    text = text.replace(" 1 repeats", " 1 repeat")
    if spec.fidelity and spec.budget.fidelity and status.fidelity:
        text += f"; {spec.fidelity.name} budget {status.fidelity.spent}/{spec.budget.fidelity}"
    return text


def _format_usage(experiment: Experiment) -> str:
    return ", ".join(describe_hours(experiment, each) for each in list_resources(experiment))


def _render_best(experiment: Experiment, now: datetime) -> Text:
    when = describe_improvement(experiment, now)
    return Text.assemble(render_text(_format_best(experiment), "bold green"), when and f", {when}")


def _format_best(experiment: Experiment) -> str:
    if not (best := experiment.status.best):
        return ""
    value = format_mean(best.value, best.standard_deviation)
    basis = ", ".join(filter(None, [best.trial, describe_missing_seeds(experiment.spec, best)]))
    return f"{experiment.spec.objectives[0].metric}={value} ({basis})"


def _format_better_import(experiment: Experiment) -> str:
    """Once the search has ended, its message says the same."""
    status = experiment.status
    if status.better_import is None or status.phase is ExperimentPhase.SUCCEEDED:
        return ""
    return describe_better_import(experiment.spec, status.better_import)


def _format_packages(experiment: Experiment) -> str:
    pins = experiment.status.packages or ()
    rest = f" and {len(pins) - _PACKAGES_SHOWN} more, which -o json lists"
    return " ".join(pins[:_PACKAGES_SHOWN]) + (rest if pins[_PACKAGES_SHOWN:] else "")


def _format_infeasible(experiment: Experiment) -> str:
    status = experiment.status
    if not status.infeasible:
        return ""
    return format_count(status.infeasible, "trial") + ("" if status.best else "; none is feasible")


def _best_point(experiment: Experiment) -> Json:
    best = experiment.status.best
    return build_space(experiment.spec).complete(best.parameters) if best else {}


def _format_recoveries(state: WatchState) -> str:
    count = state.recoveries
    how = "" if state.experiment.metadata.namespace == LOCAL_NAMESPACE else " by the cluster"
    return f"{format_count(count, 'attempt')} cut short{how}, at no cost" if count else ""


def _format_note(state: WatchState) -> str:
    metadata, status = state.experiment.metadata, state.experiment.status
    if state.outage:
        return f"Still trying: {state.outage}"
    age = state.now - (metadata.creation_timestamp or state.now)
    if status.observed_generation < 0 and not status.message and age > _NO_OPERATOR_AFTER:
        return "No operator has seen this Experiment. Check that it is running"
    if status.phase is ExperimentPhase.SUSPENDED and not is_invalid(state.experiment):
        flag = format_namespace_flag(metadata.namespace)
        return f"Go on with: sweeplet resume {metadata.name}{flag}"
    # The best trial and the failures have rows of their own.
    note = status.message.replace(f". {describe_failed(status.trials)}", "")
    if status.best:
        note = note.replace(f". {describe_best(state.experiment.spec, status.best)}", "")
    return note


def _render_active_trials(
    experiment: Experiment, trials: tuple[Trial, ...], now: datetime
) -> Table:
    space = build_space(experiment.spec)
    result = make_table("TRIAL", "PHASE", "ATTEMPT", "AGE", "STEP", "VALUE", "REPORTED", "DETAILS")
    for trial in sorted(trials, key=_rank_for_attention)[:_TRIALS_SHOWN]:
        status, attempt = trial.status, trial.status.open_attempt
        started_at, reported_at = attempt and attempt.started_at, attempt and attempt.reported_at
        reported = f"{format_elapsed(now - reported_at)} ago" if reported_at else "not yet"
        result.add_row(
            render_text(trial.metadata.name),
            render_phase(status.phase),
            render_text(status.counters.attempts or ""),
            render_text(format_elapsed(now - started_at) if started_at else ""),
            render_text("" if status.step is None else status.step),
            render_text(format_value(status.value)),
            render_text(reported if started_at else "", "yellow" if _is_silent(trial) else ""),
            render_text(
                one_line(status.message or format_point(space.complete(trial.spec.parameters)), 120)
            ),
        )
    if len(trials) > _TRIALS_SHOWN:
        result.add_row(render_text(f"+{len(trials) - _TRIALS_SHOWN} more", "dim"))
    return result


def _is_silent(trial: Trial) -> bool:
    return bool((attempt := trial.status.open_attempt) and attempt.silent_since)


def _rank_for_attention(trial: Trial) -> tuple[bool, bool]:
    return not _is_silent(trial), not trial.status.open_attempt


def _render_failures(experiment: Experiment) -> Table:
    groups, result = experiment.status.failures, make_table("FAILED", "REASON", "MESSAGE")
    for group in groups[:_CAUSES_SHOWN]:
        result.add_row(
            render_text(group.count), render_text(group.reason, "red"), render_text(group.message)
        )
    if rest := experiment.status.trials.failed - sum(g.count for g in groups[:_CAUSES_SHOWN]):
        result.add_row(render_text(rest), render_text("other causes", "dim"))
    return result
