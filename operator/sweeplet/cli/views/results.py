"""What `sweeplet best` and `sweeplet results` print as text."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.cells import cell_len
from rich.console import RenderableType
from rich.text import Text

from sweeplet.api.experiment import Best, Experiment
from sweeplet.api.names import LOCAL_NAMESPACE
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Phase, Trial
from sweeplet.cli.views.terminal import make_table, render_fields, render_text
from sweeplet.formatting import as_text, format_count, format_parameter, format_value
from sweeplet.results.best import describe_missing_seeds
from sweeplet.results.constraints import collect_rung_values, collect_values, explain_infeasible
from sweeplet.results.explored_space import widen_parameters
from sweeplet.results.hours import find_trial_usage, format_hours, list_resources
from sweeplet.results.ranking import Result, has_means, is_mean, measure_deviation, rank_trials
from sweeplet.results.trial_summary import find_reached_fidelity
from sweeplet.results.versions import (
    Versions,
    describe_standing,
    describe_version,
    has_several_versions,
)
from sweeplet.search.repeats import average_losses
from sweeplet.search_space import build_space
from sweeplet.terminal_text import one_line


def render_best(experiment: Experiment, best: Best) -> Iterator[RenderableType]:
    spec, checkpoint = experiment.spec, best.checkpoint
    # The last digits of a mean are only the error of its sum.
    value = float(f"{best.value:.14g}") if best.repeats else best.value
    result = f"{spec.objectives[0].metric}={value!r}"
    basis = f" at {spec.fidelity.name} {best.fidelity}" if spec.fidelity else ""
    if too_few := describe_missing_seeds(spec, best):
        basis += f", from {too_few}"
    elif best.repeats:
        seed = "fresh seed" if experiment.status.confirmed else "seed"
        basis += f", the mean of {format_count(best.repeats, seed)}"
    if best.standard_deviation is not None:
        basis += f", with standard deviation {format_value(best.standard_deviation)}"
    yield Text.assemble(render_text(best.trial, "bold"), "  ", render_text(result + basis, "green"))
    yield render_fields(
        {name: render_text(as_text(value)) or '""' for name, value in best.parameters.items()}
    )
    if (won := experiment.status.confirmed) and won[0].trial != best.trial:
        yield from (
            "",
            render_text(f"{best.trial} is a fully trained run of {won[0].trial}'s point"),
        )
    is_local = experiment.metadata.namespace == LOCAL_NAMESPACE and not (
        checkpoint and checkpoint.url
    )
    if checkpoint and is_local and not any(Path(checkpoint.describe(LOCAL_NAMESPACE)).glob("*")):
        fix = "To keep a model, have the script write it to ${trial.checkpointDir}"
        yield from ("", render_text(f"This folder has no files of it. {fix}."))
    elif checkpoint:
        yield ""
        yield render_text(f"Files: {checkpoint.describe(experiment.metadata.namespace)}")
    elif spec.checkpoints:
        again = f"sweeplet rerun {experiment.metadata.name} best --seeds 1"
        how = "A rerun trains its point in an Experiment of its own, and says how to copy from it"
        yield from ("", render_text(f"Its files were not kept. {how}: {again}"))
    if (listed := experiment.status.versions) and (listed[1:] or listed[0].commit):
        yield render_text(f"Version: {describe_version(Versions(listed).find(best.version))}")
    if front := experiment.status.pareto_front:
        members = make_table("PARETO FRONT", *(objective.metric for objective in spec.objectives))
        for member in front:
            members.add_row(
                render_text(member.trial), *(render_text(format_value(v)) for v in member.values)
            )
        yield from ("", members)


def format_rerun(spec: ExperimentSpec, original: Trial, runs: Sequence[Trial]) -> Iterator[str]:
    """A line for each objective, over the runs that have a result."""
    results = [_list_values(run) for run in runs if run.status.phase is Phase.SUCCEEDED]
    for index, objective in enumerate(spec.objectives):
        if not (values := [each[index] for each in results if each[index:]]):
            continue
        (mean,), deviation = average_losses((v,) for v in values), measure_deviation(values)
        line = f"{objective.metric}: mean {format_value(mean)}"
        line += "" if deviation is None else f", standard deviation {format_value(deviation)}"
        line += f", over {format_count(len(values), 'seed')}"
        if before := _list_values(original)[index:]:
            line += f". {original.metadata.name} had {format_value(before[0])}"
        yield one_line(line, 400)


def _list_values(trial: Trial) -> tuple[float, ...]:
    status = trial.status
    return status.values or (() if status.value is None else (status.value,))


def format_results_table(experiment: Experiment, trials: Sequence[Trial]) -> Iterator[str]:
    """Aligned by hand, as kubectl does it: Rich takes a minute over 20,000 rows."""
    spec, space = experiment.spec, build_space(experiment.spec)
    names = [parameter.name for parameter in widen_parameters(spec, trials).parameters]
    steps = [spec.fidelity.name] if spec.fidelity else []
    means = ["MEAN", "STD", "SEEDS"] if has_means(experiment) else []
    versions = Versions(experiment.status.versions)
    labels = ["VERSION"] if has_several_versions(experiment, trials) else []
    paid = list_resources(experiment, trials)[:1]
    titles = [*means, *spec.metric_names, *steps, *names, *labels]
    titles += [each.label.upper() for each in paid]
    rows = [["TRIAL", "PHASE", *map(one_line, titles), "REASON"]]
    ranked = {n: result for result in rank_trials(experiment, trials) for n in result.trials}
    places = {number: place for place, number in enumerate(ranked)}
    for trial in sorted(trials, key=lambda trial: places.get(trial.spec.number, len(places))):
        status, point = trial.status, space.complete(trial.spec.parameters)
        cells = [trial.metadata.name, "Imported" if trial.is_imported else status.phase.value]
        cells += _mean_cells(spec, ranked.get(trial.spec.number)) if means else []
        cells += _result_cells(spec, trial, ranked.get(trial.spec.number))
        cells += [one_line(format_parameter(point.get(name, "-")), 60) for name in names]
        reason = status.failure.reason if status.failure else explain_infeasible(spec, status)
        cells += [versions.label(status) or "-"] if labels else []
        cells += [format_hours(each.of(find_trial_usage(trial))) for each in paid]
        rows.append([*cells, one_line("; ".join(filter(None, [describe_standing(trial), reason])))])
    if not any(row[-1] for row in rows[1:]):
        rows[0][-1] = ""
    widths = [max(map(cell_len, column)) + 2 for column in zip(*rows, strict=True)]
    for row in rows:
        padded = (cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True))
        yield "".join(padded).rstrip()


def _mean_cells(spec: ExperimentSpec, result: Result | None) -> list[str]:
    if not (result and is_mean(spec, result)):
        return ["-"] * 3
    mean = spec.objectives[0].loss(result.losses[0])
    return [format_value(mean), format_value(result.deviation) or "-", str(result.seeds)]


def _result_cells(spec: ExperimentSpec, trial: Trial, result: Result | None) -> list[str]:
    """The metrics and the fidelity. A promoted trial shows the rung it is ranked by."""
    status = trial.status
    metrics, fidelity = collect_values(spec, status), find_reached_fidelity(status, spec)
    if result and not is_mean(spec, result) and status.phase is not Phase.SUCCEEDED:
        fidelity = result.step
        for rung in (r for r in status.rungs if r.fidelity == result.fidelity):
            metrics |= collect_rung_values(spec, rung) if spec.pauses or rung.final else {}
    cells = [format_value(metrics.get(name)) for name in spec.metric_names]
    cells += [str(fidelity or "")] if spec.fidelity else []
    return [cell or "-" for cell in cells]
