"""Katib's trial template: a Job, of which Sweeplet takes the pod."""

import re
from datetime import timedelta
from typing import Any

from sweeplet.api.model import Json
from sweeplet.api.units import format_duration
from sweeplet.convert.fields import Fields
from sweeplet.convert.katib.workloads import read_workload
from sweeplet.workload.placeholders import escape_placeholders

_CONDITION = 'status.conditions.#(type=="{}")#|#(status=="True")#'
_PLACEHOLDER = re.compile(r"\$\{trialParameters\.([^}]*)\}")
_MAX_RETRIES = 100


def convert_trial_template(
    source: Fields, placeholders: dict[str, str], *, namespace: str | None, image: str | None
) -> Json:
    """Return the spec's template, pods, retries and timeout, or nothing if the Job is refused."""
    if "configMap" in source:
        source.refuse("configMap", "the template is in a cluster. Paste it in as trialSpec")
        return {}
    job = source.get_object("trialSpec")
    if (workload := read_workload(job)) is None:
        return {}
    for key, condition in (("successCondition", workload.success), ("failureCondition", "Failed")):
        if source.get(key, str, "") not in ("", _CONDITION.format(condition)):
            source.refuse(key, "has no equivalent: a trial's exit code decides. Remove it")
    metadata = job.get_object("metadata")
    job_fields = {
        "Name": "${trial.name}",
        "Kind": job.get("kind", str),
        "APIVersion": job.get("apiVersion", str),
    }
    job_fields |= {"Namespace": namespace} if namespace else {}
    for key in ("labels", "annotations"):
        job_fields |= {
            f"{key.title()}[{k}]": str(v) for k, v in metadata.get(key, dict, {}).items()
        }
    known = placeholders | {f"${{trialSpec.{key}}}": value for key, value in job_fields.items()}

    template = _convert_pod_template(workload.template, metadata)
    replacements = _resolve_trial_parameters(source, known)
    template = _replace_placeholders(template, replacements, source)
    env = {name: _fill(value, replacements, source) for name, value in workload.env.items()}
    _move_primary_container_first(template["spec"]["containers"], source)
    _add_variables(template["spec"]["containers"][0], env)
    if image:
        template["spec"]["containers"][0]["image"] = image
    return {"template": template, "podsPerTrial": workload.pods} | _convert_job_limits(
        workload.limits
    )


def _convert_pod_template(source: Fields, job_metadata: Fields) -> Json:
    pod = source.get_object("spec")
    containers = pod.get("containers", list)
    if not containers or not all(isinstance(each, dict) for each in containers):
        raise pod.error("containers", "must be a list of containers")
    if pod.get("restartPolicy", str, "Never") != "Never":
        pod.warn("restartPolicy", "a container is never restarted. Use failurePolicy.retries")
    if "automountServiceAccountToken" not in pod:
        pod.warn("automountServiceAccountToken", "is now false. Set it if the trial calls the API")
    own = source.get_object("metadata")
    metadata = {key: own.get_raw(key) for key in own}
    for key, now in (("labels", "the pod too"), ("annotations", "the pod instead")):
        if of_job := job_metadata.get(key, dict, {}):
            metadata[key] = of_job | own.get(key, dict, {})
            job_metadata.warn(key, f"they are set on {now}")
    spec = {key: pod.get_raw(key) for key in pod if key != "restartPolicy"}
    return ({"metadata": metadata} if metadata else {}) | {"spec": spec}


def _resolve_trial_parameters(source: Fields, known: dict[str, str]) -> dict[str, str]:
    replacements, described = {}, False
    for parameter in source.get_objects("trialParameters"):
        name, reference = parameter.get("name", str), parameter.get("reference", str)
        if reference not in known:
            parameter.refuse("reference", f"{reference} is not defined in this file")
        replacements[name] = known.get(reference, "")
        described |= bool(parameter.get("description", str, ""))
    if described:
        source.warn("trialParameters", "their descriptions were left out")
    return replacements


def _fill(text: str, replacements: dict[str, str], source: Fields) -> str:
    def replace(match: re.Match[str]) -> str:
        if match[1] not in replacements:
            source.refuse("trialParameters", f"{match[0]} is used, and not listed here. Add it")
        return replacements.get(match[1], "")

    return _PLACEHOLDER.sub(replace, text)


def _replace_placeholders(node: Any, replacements: dict[str, str], source: Fields) -> Any:
    if isinstance(node, str):
        return _fill(escape_placeholders(node), replacements, source)
    if isinstance(node, list):
        return [_replace_placeholders(item, replacements, source) for item in node]
    if isinstance(node, dict):
        return {
            _replace_placeholders(key, replacements, source): _replace_placeholders(
                value, replacements, source
            )
            for key, value in node.items()
            if value is not None
        }
    return node


def _move_primary_container_first(containers: list[Json], source: Fields) -> None:
    primary = source.get("primaryContainerName", str, str(containers[0].get("name")))
    containers.sort(key=lambda container: container.get("name") != primary)
    if containers[0].get("name") != primary:
        source.refuse("primaryContainerName", f"the Job has no container named {primary}")
    if len(containers) > 1:
        source.warn("primaryContainerName", f"the trial ends with {primary}, whatever the rest do")


def _add_variables(container: Json, variables: dict[str, str]) -> None:
    """Add variables before the container's own, so that those can refer to them."""
    if variables and isinstance(own := container.get("env", []), list):
        names = [each.get("name") for each in own if isinstance(each, dict)]
        added = [{"name": k, "value": v} for k, v in variables.items() if k not in names]
        container["env"] = added + own


def _convert_job_limits(job: Fields) -> Json:
    limits: Json = {}
    if retries := min(job.get_int("backoffLimit", 0), _MAX_RETRIES):
        limits["failurePolicy"] = {"retries": retries}
        job.warn("backoffLimit", f"now failurePolicy.retries: {retries}. Preemption uses none")
    if "activeDeadlineSeconds" in job:
        seconds = min(job.get_int("activeDeadlineSeconds", least=1), 2**31)
        limits["timeouts"] = {"run": format_duration(timedelta(seconds=seconds))}
        job.warn("activeDeadlineSeconds", "now timeouts.run: each attempt's own running time")
    return limits
