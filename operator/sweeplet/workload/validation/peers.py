"""What a template may not hold when a trial's pods must find each other by name."""

from collections.abc import Iterator

from sweeplet.api.spec import ExperimentSpec

_POD = "spec.template.spec"
_NAMING_FIELDS = ("hostname", "hostnameOverride", "subdomain", "setHostnameAsFQDN")


def find_peer_errors(spec: ExperimentSpec) -> Iterator[str]:
    """The template must be well formed."""
    if spec.pods == 1:
        return
    pod = spec.template["spec"]
    for field in filter(pod.get, _NAMING_FIELDS):
        yield (
            f"{_POD}.{field}: with several pods, Sweeplet names the hosts. Remove it, and reach "
            "pod 0 at ${trial.leader}"
        )
    if pod.get("dnsPolicy") == "Default":
        yield f"{_POD}.dnsPolicy: a trial's pods find each other in the cluster's DNS. Remove it"
