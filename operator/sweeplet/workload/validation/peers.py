"""Fields of the pod and flags of `torchrun` that keep a trial's pods from training together."""

import re
from collections.abc import Iterator, Sequence

from sweeplet.api.model import FieldError
from sweeplet.api.spec import ExperimentSpec

_POD = "spec.template.spec"
_NAMING_FIELDS = ("hostname", "hostnameOverride", "subdomain", "setHostnameAsFQDN")
_CONTAINER = "spec.template.spec.containers[0]"
_LAUNCHER = re.compile(
    r"(?<![-.\w])(?:torchrun|torch\.distributed\.(?:run|launch)|accelerate\s+launch|deepspeed)"
    r"(?=[ \t]([^;&|\n]*))"
)
_SUBSTITUTION = re.compile(r"(?<=[= ])\"?(?:\$\([^()]*\)|`[^`]*`)")
_SWITCHES = ("m", "module", "no-python", "standalone")
_COUNTS = ("nnodes", "num-machines", "num-nodes")
_ADDRESSES = ("master-addr", "rdzv-endpoint", "main-process-ip")
_COUNT = re.compile(r"([0-9]{1,9})(?::([0-9]{1,9}))?")
_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|0\.0\.0\.0)(:.*)?")


def find_peer_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    """Refuse fields of the pod that keep its peers from finding it by name."""
    if spec.pods == 1:
        return
    pod = spec.template["spec"]
    for field in filter(pod.get, _NAMING_FIELDS):
        yield FieldError(
            f"{_POD}.{field}",
            "with several pods, Sweeplet names the hosts. Remove it, and reach "
            "pod 0 at ${trial.leader}",
        )
    if pod.get("dnsPolicy") == "Default":
        yield FieldError(
            f"{_POD}.dnsPolicy", "a trial's pods find each other in the cluster's DNS. Remove it"
        )


def find_launcher_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    """Check the trial's command, also inside `sh -c`, and the `PET_` variables of torchrun."""
    if spec.pods == 1:
        return
    container = spec.template["spec"]["containers"][0]
    lists = (container.get(field) for field in ("command", "args"))
    line = " ".join(str(word) for words in lists if isinstance(words, list) for word in words)
    for arguments in _LAUNCHER.findall(_SUBSTITUTION.sub("$", line.replace("\\\n", " "))):
        for flag, value in _read_flags([word.strip("\"'") for word in arguments.split()]):
            if error := _check_setting(_normalise(flag), value, spec.pods):
                written = flag if value is None else f"{flag}={value}"
                yield FieldError(f"{_CONTAINER}.command", f"{written} {error}")
    for index, entry in enumerate(container.get("env") or ()):
        name, value = entry["name"], str(entry.get("value"))
        if name.startswith("PET_") and (
            error := _check_setting(_normalise(name.removeprefix("PET_")), value, spec.pods)
        ):
            yield FieldError(f"{_CONTAINER}.env[{index}]", f"{name}={value} {error}")


def _normalise(flag: str) -> str:
    return flag.lower().replace("_", "-").lstrip("-")


def _read_flags(words: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Yield the launcher's own flags with their values. Those after the script are the script's."""
    rest = list(words)
    while rest and rest[0].startswith("-"):
        flag, equals, value = rest.pop(0).partition("=")
        if equals:
            yield flag, value
        elif _normalise(flag) in _SWITCHES or not rest or re.search(r"^-|\.py$", rest[0]):
            yield flag, None
        else:
            yield flag, rest.pop(0)


def _check_setting(name: str, value: str | None, pods: int) -> str | None:
    alone = f"makes each of the {pods} pods train alone"
    if name == "standalone" and value != "0":
        return f"{alone}. Remove it, or remove spec.podsPerTrial"
    if name in _COUNTS and (count := _COUNT.fullmatch(value or "")):
        least, most = int(count[1]), int(count[2] or count[1])
        if not least <= pods <= most:
            why = alone if most == 1 else f"does not fit podsPerTrial, which is {pods}"
            return f"{why}. Give it ${{trial.pods}}"
    if name in _ADDRESSES and _OWN_HOST.fullmatch(value or ""):
        return "keeps the pods from finding each other. Give it ${trial.leader} as the host"
    return None
