"""The commands that are suggested to users for retrying failed trials."""

import shlex
from collections.abc import Mapping

from sweeplet.api.model import Metadata
from sweeplet.api.names import RETRY_ANNOTATION


def build_sweeplet_retry(name: str, cause: str, overrides: Mapping[str, str], flags: str) -> str:
    """Retries one failure group. `flags` selects the namespace and cluster, and is quoted."""
    options = (word for key, value in overrides.items() for word in (f"--{key}", value))
    return shlex.join(["sweeplet", "retry", name, "--cause", cause, *options]) + flags


def build_kubectl_retry(experiment: Metadata) -> str:
    """Retries every failed trial. It is for the status, whose reader may have only kubectl."""
    selector = f"spec.experiment={experiment.name},status.phase=Failed"
    return (
        f"kubectl annotate swtrial -n {experiment.namespace} --field-selector {selector} "
        f"{RETRY_ANNOTATION}=true"
    )
