"""What `sweeplet check` finds out about an Experiment, with the operator's own code, as JSON."""

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.spec import MAX_TRIALS, ExperimentSpec
from sweeplet.local.admission import find_local_errors
from sweeplet.logs import ReportedMetrics, add_summary, find_metric_names
from sweeplet.logs.metrics.steps import Training, measure_training
from sweeplet.manifests import Document
from sweeplet.manifests.schema import SchemaError, parse_experiment
from sweeplet.operations.check.samples import SampleFile, SampleLog
from sweeplet.protocol.references import expand
from sweeplet.results.reported_metrics import build_query, objective_value
from sweeplet.results.warnings import (
    find_input_warnings,
    find_output_warnings,
    find_result_warnings,
    find_silence_warnings,
)
from sweeplet.search_space import build_scheduler, build_space
from sweeplet.workload.runner import find_trial_command
from sweeplet.workload.validation import build_first_job, find_spec_errors
from sweeplet.workload.validation.sample_job import draw_first_trial


def check_experiment(
    document: Document,
    log: SampleLog | None,
    file: SampleFile | None = None,
    *,
    local: bool = False,
) -> Json:
    found: Json = {"object": describe_object(document), "errors": []}
    try:
        experiment = parse_experiment(document.body)
    except SchemaError as error:
        return found | {"errors": [*map(str, error.problems)]}
    spec = experiment.spec
    if errors := find_spec_errors(experiment) or list(find_local_errors(spec) if local else ()):
        return found | {"errors": [*map(str, errors)]}
    found["sampler"] = experiment.sampler
    found["budget"] = spec.budget.to_json()
    if experiment.sampler == "Grid":
        points = build_space(spec).size or 0
        limit = MAX_TRIALS if spec.budget.trials is None else spec.budget.trials
        found["grid"] = {"points": points, "trials": min(points * spec.search.repeats, limit)}
    if spec.scheduler and spec.fidelity:
        found["scheduler"] = {
            "name": spec.scheduler,
            "fidelity": spec.fidelity.to_json(),
            "rungs": [] if spec.scheduler == "MedianStopping" else build_scheduler(spec).rungs,
        }
    if spec.halves_repeats:
        found["scheduler"] = {"name": "ASHA", "repeats": spec.search.repeats}
    found["firstTrial"] = _preview_first_trial(experiment)
    reports = log.read(build_query(spec)) if log else ReportedMetrics()
    warnings = list(find_silence_warnings(reports, spec))
    if file:
        reports = add_summary(reports, build_query(spec), file.summarize(spec))
    warnings += find_input_warnings(reports, spec)
    if log or file:
        tail = log.tail if log else ""
        found["log"] = _preview_metrics(spec, reports, tail)
        warnings += find_output_warnings(reports, spec)
        if spec.metrics.file and not file:
            found["log"]["errors"] = []  # What the log lacks may be in the file.
        else:
            training = _guess_training(spec, reports)
            warnings += find_result_warnings(reports, spec, training=training, log=tail)
    return found | {"warnings": [warning.to_json() for warning in warnings]}


def _guess_training(spec: ExperimentSpec, reports: ReportedMetrics) -> Training | None:
    """Return the grant of fidelity that fits a log best, since the log does not say."""
    if spec.fidelity is None:
        return None
    rungs = build_scheduler(spec).rungs
    grants = (rung for rung in rungs if spec.pauses and rung >= (reports.step or 0))
    return measure_training(reports, granted=next(grants, spec.fidelity.max), rungs=rungs)


def _preview_first_trial(experiment: Experiment) -> Json:
    spec, trial = experiment.spec, draw_first_trial(experiment)
    job = build_first_job(experiment, trial)
    container = job["spec"]["template"]["spec"]["containers"][0]
    return {
        "parameters": trial.spec.parameters,
        "image": container["image"],
        "command": find_trial_command(expand_command(container)),
        "followsEntrypoint": not container.get("command"),
        "seedIsFixed": spec.search.seed is not None,
    }


def _preview_metrics(spec: ExperimentSpec, reports: ReportedMetrics, tail: str) -> Json:
    values = {
        o.metric: None if o.metric in reports.unreadable else objective_value(o, reports)
        for o in spec.objectives
    }
    unread = [n for n in spec.metric_names if n not in {*reports.latest, *reports.diverged}]
    seen = find_metric_names(tail) if unread or not spec.metric_names else ()
    return {
        "objectives": values,
        "latest": dict(reports.latest),
        "step": reports.step,
        "curve": reports.curve,
        "unread": unread,
        "namesSeen": seen,
        "matches": dict(reports.alerts),
        "errors": [
            _explain_missing_value(name, reports, tail)
            for name, value in values.items()
            if value is None
        ],
    }


def _explain_missing_value(name: str, reports: ReportedMetrics, log: str) -> str:
    if advice := reports.unreadable.get(name):
        return f"the trial would fail as NoMetrics. {advice}"
    if name in reports.diverged:
        return f"{name} ends as NaN or infinite, so the trial would fail as Diverged"
    if "\0" in log:
        return f"{name} is not in the log, which has NUL bytes, as UTF-16 does. Save it as UTF-8"
    return (
        f"{name} is not in the log, so the trial would fail as NoMetrics. Print {name}=VALUE, "
        "use a name that was seen, or add a pattern to spec.metrics.patterns"
    )


def describe_object(document: Document) -> str:
    metadata = document.body.get("metadata")
    name = metadata.get("name") if isinstance(metadata, dict) else None
    return f"{document.body.get('kind') or 'object'} {name or f'at line {document.line}'}"


def expand_command(container: Json) -> list[str]:
    """Return the command and args, with `$(VAR)` and `$$` expanded as the kubelet would."""
    known: dict[str, str] = {}
    for variable in container.get("env") or ():
        if "valueFrom" not in variable:
            known[variable["name"]] = expand(variable.get("value") or "", known)
    words = [word for field in ("command", "args") for word in container.get(field) or ()]
    return [expand(word or "", known) for word in words]
