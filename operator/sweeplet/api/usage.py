"""GPU-hours and CPU-hours: what a pod holds, and how much of that has been used."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pydantic import AwareDatetime

from sweeplet.api.containers import is_sidecar
from sweeplet.api.model import Model
from sweeplet.api.units import parse_quantity

HOUR = 3600
_GPU = re.compile(
    r".+/v?gpu(\.shared)?|gpu\.intel\.com/(i915|xe)|habana\.ai/gaudi|google\.com/tpu"
    r"|aws\.amazon\.com/neuron(device)?|huawei\.com/Ascend[0-9]+[A-Z]?"
)
_MIG = re.compile(r"nvidia\.com/mig-([1-7])g\..+")
_MIG_SLICES = 7


class Amount(NamedTuple):
    """So many GPUs and CPUs, or so many seconds or hours of each."""

    gpu: float = 0
    cpu: float = 0

    def __bool__(self) -> bool:
        return any(self)

    def plus(self, other: "Amount") -> "Amount":
        return Amount(self.gpu + other.gpu, self.cpu + other.cpu)

    def minus(self, other: "Amount") -> "Amount":
        return self.plus(other.times(-1))

    def times(self, factor: float) -> "Amount":
        return Amount(self.gpu * factor, self.cpu * factor)

    def at_least(self, other: "Amount") -> "Amount":
        return Amount(max(self.gpu, other.gpu), max(self.cpu, other.cpu))


NOTHING = Amount()


def add_up(amounts: Iterable[Amount]) -> Amount:
    return Amount(*map(sum, zip(*amounts, strict=True)))


class Hours(Model):
    gpu_hours: float = 0
    """GPUs requested, times the hours for which they were held."""
    cpu_hours: float = 0
    """CPUs requested, times the hours for which they were held."""

    @property
    def amount(self) -> Amount:
        return Amount(self.gpu_hours, self.cpu_hours)

    def with_amount(self, hours: Amount) -> "Hours":
        return self.but(gpu_hours=_round(hours.gpu), cpu_hours=_round(hours.cpu))


class Usage(Hours):
    lost: Hours = Hours()
    """The part that went on attempts that were disrupted or failed."""

    def with_amounts(self, hours: Amount, lost: Amount) -> "Usage":
        return self.but(
            gpu_hours=_round(hours.gpu),
            cpu_hours=_round(hours.cpu),
            lost=self.lost.with_amount(lost),
        )


class Meter(Model):
    read_at: AwareDatetime
    """When the pods were last counted."""
    pods: str = ""
    """As `id=seconds`, how much is counted of each pod that exists, and of the last few to go."""
    lost_by_deleted: Hours | None = None
    """The part of `usage.lost` that belongs to deleted Trials."""


def _round(hours: float) -> float:
    return max(0.0, round(hours, 9))


def count_gpus(resource: str) -> float:
    """Return how many GPUs one unit of a resource is. A MIG slice is so many sevenths of one."""
    if mig := _MIG.fullmatch(resource):
        return int(mig[1]) / _MIG_SLICES
    return float(bool(_GPU.fullmatch(resource)))


def read_requests(resources: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return what a container requests. Kubernetes takes a limit for a request that is absent."""
    given = resources if isinstance(resources, Mapping) else {}
    parts = (given.get(kind) for kind in ("limits", "requests"))
    return {
        name: amount for part in parts if isinstance(part, dict) for name, amount in part.items()
    }


def measure_container(resources: Mapping[str, Any] | None) -> Amount:
    asked = {name: float(parse_quantity(q) or 0) for name, q in read_requests(resources).items()}
    return Amount(sum(count_gpus(name) * n for name, n in asked.items()), asked.get("cpu", 0))


def measure_pod(spec: Mapping[str, Any]) -> Amount:
    """Return what a node sets aside for a pod, from its placement to its end.

    That is the sum of its containers and sidecars, or what an init container needs if that is more.
    """
    sidecars = peak = Amount()
    for container in spec.get("initContainers") or ():
        own = measure_container(container.get("resources"))
        peak = peak.at_least(sidecars.plus(own))
        sidecars = sidecars.plus(own) if is_sidecar(container) else sidecars
    containers = add_up(measure_container(each.get("resources")) for each in spec["containers"])
    held = peak.at_least(sidecars.plus(containers))
    held = Amount(held.gpu, measure_container(spec.get("resources")).cpu or held.cpu)
    return held.plus(measure_container({"requests": spec.get("overhead")}))
