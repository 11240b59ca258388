"""Errors in the pod template."""

import json
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from sweeplet.api.containers import find_resources, is_sidecar, memory_of
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import FieldError, Json, find_first_error
from sweeplet.api.spec import ExperimentSpec, RunnerUse
from sweeplet.api.units import parse_quantity
from sweeplet.formatting import as_text
from sweeplet.workload.code import find_code_errors
from sweeplet.workload.placeholders import TemplateError
from sweeplet.workload.validation.sample_job import build_sample_job

MAX_TEMPLATE_BYTES = 128 * 1024


class _Named(BaseModel):
    name: str


def _check_quantity(value: object) -> object:
    # The API server refuses these too, but does not say where.
    if "${" not in str(value) and parse_quantity(value) is None:
        raise ValueError(f"{str(value)[:40]!r} is not a quantity, such as 2, 500m or 4Gi")
    return value


class _Resources(BaseModel):
    requests: dict[str, Annotated[object, AfterValidator(_check_quantity)]] | None = None
    limits: dict[str, Annotated[object, AfterValidator(_check_quantity)]] | None = None


class _Container(_Named):
    env: list[_Named] | None = None
    resources: _Resources | None = None
    volumeMounts: list[Json] | None = None
    securityContext: Json | None = None


class _InitContainer(BaseModel):
    env: list[_Named] | None = None
    volumeMounts: list[Json] | None = None


class _Volume(_Named):
    persistentVolumeClaim: dict[str, str | bool] | None = None


class _PodSpec(BaseModel):
    containers: list[_Container] = Field(min_length=1)
    initContainers: list[_InitContainer] | None = None
    restartPolicy: Literal["Never"] = "Never"
    resources: _Resources | None = None
    tolerations: list[Json] | None = None
    securityContext: Json | None = None
    volumes: list[_Volume] | None = None


class _PodMetadata(BaseModel):
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class _Template(BaseModel):
    """The parts of a pod template that the operator edits. The API server checks the rest."""

    metadata: _PodMetadata | None = None
    spec: _PodSpec


def _require_runner(spec: ExperimentSpec) -> None:
    if not spec.needs_runner or spec.allows_runner:
        return
    if spec.runner is RunnerUse.NEVER:
        raise TemplateError(
            "spec.runner", "the runner writes ${trial.paramsFile}. Remove runner: Never"
        )
    raise TemplateError(
        "spec.template.spec.containers[0].command",
        "Sweeplet's runner needs a command, since it cannot see the image's ENTRYPOINT",
    )


def find_template_errors(experiment: Experiment) -> Iterator[FieldError]:
    spec = experiment.spec
    if (size := len(as_text(spec.template).encode())) > MAX_TEMPLATE_BYTES:
        yield FieldError(
            "spec.template",
            f"it takes {size} bytes, and the limit is {MAX_TEMPLATE_BYTES}. "
            "Move scripts and data to the image or a ConfigMap",
        )
    try:
        template = _Template.model_validate(spec.template)
        _require_runner(spec)
        job = build_sample_job(experiment)
        # If one value cannot be spread, find it now, even if its parameter is seldom active.
        always = tuple(parameter.but(when=None) for parameter in spec.parameters)
        unconditional = experiment.but(spec=spec.but(parameters=always))
        for parameter in spec.parameters:
            for value in [v for v in parameter.values or () if not isinstance(v, list)][:1]:
                build_sample_job(unconditional, {parameter.name: value})
    except ValidationError as error:
        path, message = find_first_error(error)
        # Pydantic goes on to name a class of this module.
        yield FieldError(f"spec.template.{path}", message.partition(" or instance of")[0])
    except TemplateError as error:
        yield error.error
    else:
        yield from find_code_errors(spec)
        yield from _find_restart_errors(spec.template["spec"])
        for index, variable in enumerate(template.spec.containers[0].env or ()):
            if variable.name.startswith("SWEEPLET_"):
                yield FieldError(
                    f"spec.template.spec.containers[0].env[{index}]",
                    f"names that begin with SWEEPLET_ are the operator's. Rename {variable.name}",
                )
        pod = job["spec"]["template"]["spec"]
        resources = find_resources(pod, pod["containers"][0])
        for index, rule in enumerate(spec.failure_policy.rules):
            if rule.memory_factor and memory_of(resources) is None:
                yield FieldError(
                    f"spec.failurePolicy.rules[{index}].memoryFactor",
                    "there is nothing to "
                    "multiply. Give the trial's container a memory limit or request",
                )


def _find_restart_errors(pod: Json) -> Iterator[FieldError]:
    """Refuse what has the kubelet restart the trial in place, which would mix two runs in one."""
    why = "Sweeplet starts each attempt in a new container. Use failurePolicy to run a trial again"
    for key in ("containers", "initContainers"):
        for index, each in enumerate(pod.get(key) or ()):
            path, rules = f"spec.template.spec.{key}[{index}]", each.get("restartPolicyRules")
            runs_beside = index > 0 if key == "containers" else is_sidecar(each)
            if rules and (not runs_beside or "RestartAllContainers" in as_text(rules)):
                yield FieldError(f"{path}.restartPolicyRules", why)
            elif not runs_beside and each.get("restartPolicy") not in (None, "Never"):
                yield FieldError(f"{path}.restartPolicy", why)


def find_container_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    """Yield common mistakes for which the API server refuses a Job. It reads a null as empty."""
    for index, container in enumerate(spec.template["spec"]["containers"]):
        path = f"spec.template.spec.containers[{index}]"
        if not container.get("image"):
            yield FieldError(f"{path}.image", "is required")
        texts = {
            f"env[{at}].value": variable.get("value")
            for at, variable in enumerate(container.get("env") or ())
        }
        for field in ("command", "args"):
            if isinstance(words := container.get(field), list):
                texts |= {f"{field}[{at}]": word for at, word in enumerate(words)}
            elif words is not None:
                yield FieldError(f"{path}.{field}", "must be a list, as in [python, train.py]")
        for place, value in texts.items():
            if not isinstance(value, str | None):
                found = json.dumps(value)[:40]
                yield FieldError(f"{path}.{place}", f"must be text, not {found}. Put it in quotes")
