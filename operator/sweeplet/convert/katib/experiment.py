"""A Katib Experiment as a whole: its name, its objective and its limits."""

import json

from sweeplet.api.model import Json
from sweeplet.api.policy import FailurePolicy
from sweeplet.convert.common import convert_budget
from sweeplet.convert.fields import Fields
from sweeplet.convert.katib.collector import convert_collector
from sweeplet.convert.katib.pbt import convert_pbt
from sweeplet.convert.katib.search import convert_search
from sweeplet.convert.katib.trial import convert_trial_template

INPUT_KEYS = {"budget.trials": "spec.maxTrialCount", "parallelism": "spec.parallelTrialCount"}
_DEFAULT_PARALLELISM = 3
_MAX_KEPT_JOBS = 1000
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def is_experiment(body: Json) -> bool:
    is_kubeflow = str(body.get("apiVersion")).startswith("kubeflow.org/")
    return is_kubeflow and body.get("kind") == "Experiment"


def translate(root: Fields, *, name: str | None, image: str | None) -> tuple[Json, Json]:
    """Return the Experiment's metadata and spec."""
    root.get_enum("apiVersion", {"kubeflow.org/v1beta1": None})
    root.get_raw("kind")
    metadata, source = _convert_metadata(root.get_object("metadata"), name), root.get_object("spec")
    objective, extra = _convert_objective(source.get_object("objective"))
    spec, placeholders, pbt = convert_search(source)
    spec["objectives"] = [objective]
    spec["parallelism"] = source.get_int("parallelTrialCount", _DEFAULT_PARALLELISM)
    is_grid = spec["search"]["sampler"]["name"] == "Grid"
    spec["budget"] = convert_budget(source, "maxTrialCount", is_grid=is_grid)

    template = source.get_object("trialTemplate")
    spec |= convert_trial_template(
        template, placeholders, namespace=metadata.get("namespace"), image=image
    )
    if pbt is not None:
        convert_pbt(source, pbt, spec, name=metadata["name"])
    text = json.dumps(spec.get("template"))
    if unused := [p["name"] for p in spec["parameters"] if f"${{params.{p['name']}}}" not in text]:
        source.warn(
            "parameters",
            f"the template never passes {', '.join(unused)}. Unless the trial reads "
            "SWEEPLET_PARAMS, add ${params} to its command",
        )
    spec["failurePolicy"] = spec.get("failurePolicy", {}) | _convert_failure_limits(source)
    if template.get("retain", bool, False):
        spec["keepJobs"] = min(spec["budget"].get("trials", _MAX_KEPT_JOBS), _MAX_KEPT_JOBS)
        if spec["keepJobs"] == _MAX_KEPT_JOBS:
            template.warn("retain", f"at most {_MAX_KEPT_JOBS} finished Jobs are kept")
    elif "retain" in template:
        spec["keepJobs"] = 0
    names = [objective["metric"], *extra]
    reading = convert_collector(source.get_object("metricsCollectorSpec"), names, spec)
    spec["metrics"] = {k: v for k, v in {"extra": extra, **reading}.items() if v}
    if "resumePolicy" in source:
        source.warn("resumePolicy", "left out. A larger budget reopens any finished Experiment")
    return metadata, spec


def _convert_metadata(source: Fields, name: str | None) -> Json:
    metadata: Json = {"name": source.get("name", str, name)} | ({"name": name} if name else {})
    if namespace := source.get("namespace", str, ""):
        metadata["namespace"] = namespace
    for key in ("labels", "annotations"):
        values = dict(source.get(key, dict, {}))
        if values.pop(_LAST_APPLIED, None):
            source.warn(key, f"{_LAST_APPLIED} describes the Katib object, and was left out")
        if values:
            metadata[key] = values
    return metadata


def _convert_objective(source: Fields) -> tuple[Json, list[str]]:
    metric = source.get("objectiveMetricName", str)
    direction = source.get_enum("type", {"minimize": "Minimize", "maximize": "Maximize"})
    # Unlike Sweeplet, Katib takes a trial's best report unless it is told otherwise.
    objective: Json = {"metric": metric, "direction": direction, "take": "Best"}
    if "goal" in source:
        objective["target"] = source.get_number("goal")
        source.warn("goal", "it is reached only by a trial that has ended. The rest are cancelled")
    strategies = source.get_settings("metricStrategies")
    best = direction[:3].lower()
    if (strategy := strategies.get(metric, str, best)) == "latest":
        objective["take"] = "Last"
    elif strategy != best:
        strategies.refuse(metric, f"{strategy} has no equivalent here. Use {best} or latest")
    extra = [name for name in source.get_strings("additionalMetricNames") if name != metric]
    for name in extra:
        if (strategy := strategies.get(name, str, best)) != "latest":
            source.warn(
                "additionalMetricNames", f"{name} is shown at its latest value, not its {strategy}"
            )
    return objective, extra


def _convert_failure_limits(source: Fields) -> Json:
    in_a_row = FailurePolicy().max_consecutive_failed
    key = "maxFailedTrialCount"
    if key not in source:
        source.warn(key, f"not set, but the search halts after {in_a_row} failures in a row")
        return {}
    # Katib gives up on reaching its count, and Sweeplet on passing its own.
    count = max(1, source.get_int(key))
    source.warn(key, f"at failure {count} the search halts, and can go on after a retry")
    return {"maxFailed": count - 1} | ({"maxConsecutiveFailed": count} if count > in_a_row else {})
