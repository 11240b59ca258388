"""Errors in a template that many attempts are to share as a worker."""

import posixpath
import re
from collections.abc import Iterator

from sweeplet.api.model import FieldError
from sweeplet.api.spec import ExperimentSpec
from sweeplet.protocol.queue import HOME
from sweeplet.workload.placeholders import find_placeholders

_POD = "spec.template.spec"
_IN_A_LAUNCH = re.compile(rf"{_POD}\.containers\[0\]\.((command|args)\[\d+\]|env\[\d+\]\.value)")


def find_worker_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    """Check a template that has passed `find_template_errors`."""
    if spec.workers is None:
        return
    for path, placeholder in find_placeholders(spec.template):
        if not _IN_A_LAUNCH.fullmatch(path):
            yield FieldError(
                path,
                f"{placeholder} cannot vary within a worker's pod. Move it to the first "
                "container's command, args or env values, or remove spec.workers",
            )
    pod = spec.template["spec"]
    container = pod["containers"][0]
    for index, entry in enumerate(container.get("env") or ()):
        if entry.get("value") and entry.get("valueFrom"):
            yield FieldError(
                f"{_POD}.containers[0].env[{index}]", "has both value and valueFrom. Remove one"
            )
    if pod.get("activeDeadlineSeconds") is not None:
        yield FieldError(
            f"{_POD}.activeDeadlineSeconds",
            "it would end a worker, whichever trial it is running. "
            "Use spec.timeouts.run, which limits each attempt",
        )
    for index, mount in enumerate(container.get("volumeMounts") or ()):
        path = posixpath.normpath(f"/{str(mount.get('mountPath')).lstrip('/')}")
        if f"{path}/".startswith(f"{HOME}/"):
            yield FieldError(
                f"{_POD}.containers[0].volumeMounts[{index}].mountPath",
                f"a worker keeps its own files in {HOME}. Mount the volume somewhere else",
            )
