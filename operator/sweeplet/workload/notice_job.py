"""The Job that posts a notice. Only its pod sees the Secret, as a file."""

from typing import NamedTuple

from sweeplet.api.experiment import Experiment
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.model import Json
from sweeplet.api.names import CONTAINER_ANNOTATION, EXPERIMENT_LABEL
from sweeplet.workload.helper_jobs import wrap_helper_pod
from sweeplet.workload.helper_pod import HELPER_RESOURCES, build_helper_pod
from sweeplet.workload.placeholders import escape_dollars
from sweeplet.workload.scripts import NOTICE_SCRIPT
from sweeplet.workload.validation.sample_job import build_sample_trial

_CONTAINER, _VOLUME, _SECRET_DIR = "notify", "sweeplet-notify", "/sweeplet/notify"
_NOBODY = 65532


class PodKind(NamedTuple):
    is_plain: bool
    """It takes nothing from the template but what pulls an image."""
    image: str | None
    """The one to use in place of the trial's."""


def list_pod_kinds(operator_image: str | None) -> list[PodKind]:
    """Return the pods to try in turn, since what stopped the trials may stop a helper pod too."""
    kinds = [(False, None), (False, operator_image), (True, operator_image), (True, None)]
    return [PodKind(*each) for each in dict.fromkeys(kinds)]


def notice_job_prefix(experiment: Experiment) -> str:
    return f"{experiment.metadata.name}-tell-"


def name_notice_job(experiment: Experiment) -> str | None:
    """Return the name for the next try of the stored notice, if there is one to send."""
    notices = experiment.status.notices
    if not (experiment.spec.notify and notices and (sending := notices.sending)):
        return None
    key = fingerprint(experiment.metadata.uid, sending.notice.id, sending.tries)
    return notice_job_prefix(experiment) + key


def build_notice_job(experiment: Experiment, kind: PodKind, body: str) -> Json:
    notify, name = experiment.spec.notify, name_notice_job(experiment)
    assert notify is not None
    assert name is not None
    if kind.is_plain:
        template = _build_plain_pod(experiment, user=None if kind.image else _NOBODY)
    else:  # The template's variables and files may name a proxy, or hold certificates.
        trial = build_sample_trial(experiment)
        template = build_helper_pod(experiment, trial, _CONTAINER, credentials=True)
    pod, (container,) = template["spec"], template["spec"]["containers"]
    if kind.image:
        container |= {"image": kind.image, "imagePullPolicy": "IfNotPresent"}
    command = ["python3", "-I", "-S", "-c", NOTICE_SCRIPT, f"{_SECRET_DIR}/url", body]
    container["command"] = [*map(escape_dollars, command)]
    container["volumeMounts"].append({"name": _VOLUME, "mountPath": _SECRET_DIR, "readOnly": True})
    # As it is optional, the pod starts without it, and can say what is missing.
    items = [{"key": "url", "path": "url"}]
    secret = {"secretName": notify.secret_name, "items": items, "optional": True}
    pod["volumes"].append({"name": _VOLUME, "secret": secret})
    pod["terminationGracePeriodSeconds"] = 1
    return wrap_helper_pod(template, experiment, name)


def _build_plain_pod(experiment: Experiment, *, user: int | None) -> Json:
    """Return a pod that meets the restricted Pod Security level, whatever the template holds."""
    own = experiment.spec.template["spec"]
    container = {
        "name": _CONTAINER,
        "image": own["containers"][0].get("image"),
        "imagePullPolicy": "IfNotPresent",
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "resources": HELPER_RESOURCES,
        "volumeMounts": [],
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    security = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    given = own.get("imagePullSecrets")
    pull_secrets = [
        {"name": each["name"]}
        for each in (given if isinstance(given, list) else ())
        if isinstance(each, dict) and isinstance(each.get("name"), str)
    ]
    return {
        "metadata": {
            "labels": {EXPERIMENT_LABEL: experiment.metadata.name},
            "annotations": {CONTAINER_ANNOTATION: _CONTAINER},
        },
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "imagePullSecrets": pull_secrets,
            "securityContext": security | ({"runAsUser": user} if user else {}),
            "containers": [container],
            "volumes": [],
        },
    }
