"""The flags of `sweeplet run`, and the fields of a manifest that each one sets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from sweeplet.api.model import Json
from sweeplet.api.search import SamplerName, SchedulerName
from sweeplet.api.spec import MAX_HOURS
from sweeplet.api.units import parse_quantity
from sweeplet.convert.common import DEFAULT_TRIALS
from sweeplet.convert.quick.distributions import BadArgument
from sweeplet.workload.placeholders import escape_references

_LEAST_MEMORY = 4 * 2**20
_FIDELITY = re.compile(r"([^=]+)=(?:([0-9]{1,15})\.\.)?([0-9]{1,15})")
_LABEL = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_SELECTOR = re.compile(rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_LABEL}=({_LABEL})?")
_VARIABLE = re.compile(r"[-._A-Za-z][-._A-Za-z0-9]*=.*", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Flags:
    """The flags of `sweeplet run` that describe a search. Each is None unless it was given."""

    image: str | None = None
    minimize: Sequence[str] | None = None
    maximize: Sequence[str] | None = None
    metric: Sequence[str] | None = None
    trials: int | None = None
    gpu_hours: float | None = None
    cpu_hours: float | None = None
    name: str | None = None
    parallelism: int | None = None
    sampler: str | None = None
    scheduler: str | None = None
    fidelity: str | None = None
    env: Sequence[str] | None = None
    timeout: str | None = None
    claim: str | None = None
    url: str | None = None
    no_logs: bool | None = None
    gpus: int | None = None
    memory: str | None = None
    cpu: str | None = None
    node_selector: Sequence[str] | None = None
    workers: bool | None = None
    concurrency: int | None = None
    keep_entrypoint: bool | None = None
    notify: str | None = None

    @property
    def given(self) -> list[str]:
        names = (name for name, value in vars(self).items() if value is not None)
        return [f"--{name.replace('_', '-')}" for name in names]


def build_spec(flags: Flags, command: list[str], parameters: list[Json]) -> Json:
    """Return the spec, which has no field for a flag that was not given."""
    has_no_logs = flags.no_logs or flags.keep_entrypoint
    directions = {"Minimize": flags.minimize or (), "Maximize": flags.maximize or ()}
    fidelity, store = _parse_fidelity(flags.fidelity), _build_store(flags)
    search = _build_search(flags, fidelity)
    # PBT ends with its last generation, which a default budget would cut off.
    breeds = search.get("scheduler", {}).get("name") == SchedulerName.PBT
    hours = _build_hours(flags)
    trials = flags.trials or (None if breeds or hours else DEFAULT_TRIALS)
    workers = _drop_unset({"concurrency": flags.concurrency})
    spec = {
        "objectives": [{"metric": m, "direction": d} for d, ms in directions.items() for m in ms],
        "parameters": parameters or None,
        "budget": _drop_unset({"trials": trials}) | hours or None,
        "parallelism": flags.parallelism or flags.concurrency,
        "search": search or None,
        "fidelity": fidelity,
        "metrics": {"extra": list(dict.fromkeys(flags.metric))} if flags.metric else None,
        "timeouts": None if flags.timeout is None else {"run": flags.timeout},
        "checkpoints": store or None,
        "logs": {"keep": False} if has_no_logs else {"keep": True} if store else None,
        "workers": workers if workers or flags.workers else None,
        "notify": _build_notify(flags.notify),
        "template": {"spec": _build_pod(flags, command)},
    }
    return _drop_unset(spec)


def _build_hours(flags: Flags) -> Json:
    for flag, hours, needed, request in (
        ("--gpu-hours", flags.gpu_hours, "--gpus 1", flags.gpus),
        ("--cpu-hours", flags.cpu_hours, "--cpu 2", flags.cpu),
    ):
        if hours is not None and not 0 < hours <= MAX_HOURS:
            raise BadArgument(f"{flag} {hours:g}: write a number above 0, as in 50 or 0.5")
        if hours is not None and not request:
            raise BadArgument(
                f"{flag} counts what each trial requests. Add a flag such as {needed}"
            )
    return _drop_unset({"gpuHours": flags.gpu_hours, "cpuHours": flags.cpu_hours})


def _build_search(flags: Flags, fidelity: Json | None) -> Json:
    search: Json = {}
    if flags.sampler is not None:
        search["sampler"] = {"name": _choose("--sampler", flags.sampler, SamplerName)}
    if flags.scheduler is not None:
        name = _choose("--scheduler", flags.scheduler, SchedulerName)
        if fidelity is None or fidelity["min"] == fidelity["max"]:
            raise BadArgument(
                f"--scheduler {flags.scheduler} needs the least and the most that a trial "
                "trains, as in --fidelity epoch=1..27"
            )
        interval = fidelity["min"] if name == SchedulerName.PBT else None
        search["scheduler"] = _drop_unset({"name": name, "interval": interval})
    return search


def _choose(flag: str, typed: str, names: type[StrEnum]) -> str:
    for name in names:
        if name.lower() == re.sub("[-_]", "", typed.lower()):
            return name.value
    raise BadArgument(f"{flag} {typed:.40}: write one of {', '.join(names)}")


def _parse_fidelity(typed: str | None) -> Json | None:
    if typed is None:
        return None
    if not (match := _FIDELITY.fullmatch(typed)):
        raise BadArgument(
            f"--fidelity {typed:.80}: write what the trial calls its steps, and two whole "
            "numbers, as in epoch=1..27"
        )
    return {"name": match[1], "min": int(match[2] or 1), "max": int(match[3])}


def _build_store(flags: Flags) -> Json:
    if flags.claim is not None and flags.url is not None:
        raise BadArgument("--claim and --url each name a store, and a search has one. Drop one")
    return _drop_unset({"claimName": flags.claim, "url": flags.url})


def _build_notify(secret: str | None) -> Json | None:
    if secret is not None and "/" in secret:  # It is left out, since it may be the URL itself.
        raise BadArgument(
            "--notify takes the name of a Secret, and not the webhook. Make one with: "
            "kubectl create secret generic slack --from-literal=url=URL"
        )
    return None if secret is None else {"secretName": secret}


def _build_pod(flags: Flags, command: list[str]) -> Json:
    variables = _parse_pairs("--env", flags.env, _VARIABLE, "NAME=VALUE, as in SPLIT=test")
    container = {
        "name": "trial",
        "image": flags.image,
        "args" if flags.keep_entrypoint else "command": command,
        "env": [{"name": k, "value": escape_references(v)} for k, v in variables.items()] or None,
        "resources": _build_resources(flags) or None,
    }
    form = "a node's label as KEY=VALUE, as in pool=gpu"
    selector = _parse_pairs("--node-selector", flags.node_selector, _SELECTOR, form)
    return _drop_unset({"containers": [_drop_unset(container)], "nodeSelector": selector or None})


def _parse_pairs(
    flag: str, typed: Sequence[str] | None, pattern: re.Pattern[str], form: str
) -> dict[str, str]:
    """Return the pairs by key, so that their order makes no new search. The last of a key wins."""
    for pair in typed or ():
        if not pattern.fullmatch(pair):
            # The value is left out, since it may be a secret.
            raise BadArgument(f"{flag} {pair.partition('=')[0]:.80}: write {form}")
    pairs = {key: value for key, _, value in (pair.partition("=") for pair in typed or ())}
    return dict(sorted(pairs.items()))


def _build_resources(flags: Flags) -> Json:
    if flags.memory is not None and (parse_quantity(flags.memory) or 0) < _LEAST_MEMORY:
        raise BadArgument(f"--memory {flags.memory:.40}: write at least 4Mi, as in 512Mi or 8Gi")
    if flags.cpu is not None and (parse_quantity(flags.cpu) or 0) <= 0:
        raise BadArgument(f"--cpu {flags.cpu:.40}: write a number of cores, as in 2 or 500m")
    amounts: dict[str, Json] = {
        "requests": {"cpu": flags.cpu, "memory": flags.memory},
        "limits": {"memory": flags.memory, "nvidia.com/gpu": flags.gpus},
    }
    return {
        kind: {resource: amount for resource, amount in each.items() if amount}
        for kind, each in amounts.items()
        if any(each.values())
    }


def _drop_unset(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
