"""Each second for which a pod really held a GPU is in `status.usage`, and is there once."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from hashlib import sha256

from sweeplet.kube.api import EXPERIMENT, JOB, POD


@dataclass
class _Pod:
    life: object
    gpus: int
    experiment: str | None
    """The UID of the Experiment that there was when it was made."""
    gone_at: float = math.inf
    is_kept: bool = True
    """Its end was there to be read, until the operator itself removed it."""


def count_seconds(life):
    """A pod's true lifetime, by a clock that has only whole seconds."""
    return int(round(life.ended_at, 6)) - int(round(life.placed_at, 6))


def _hash(text):
    return sha256(text.encode()).hexdigest()


def _read_meter(status):
    entries = (entry.split("=") for entry in status.get("meter", {}).get("pods", "").split())
    return {key: int(seconds) for key, seconds in entries}


class UsageRules:
    def __init__(self, cluster):
        self.cluster, self.store = cluster, cluster.store
        self._pods = {}
        self._counted = defaultdict(Counter)
        """By Experiment and pod. Unlike the status, this never forgets one."""
        self._tidied = set()

    def note(self, kind, body, *, deleted, by_operator):
        metadata = body["metadata"]
        if kind == JOB and deleted and by_operator:
            self._tidied |= {
                k for k, p in self._pods.items() if _is_finished_in(p, metadata["uid"])
            }
        if kind != POD or not body["spec"].get("nodeName"):
            return
        key = _hash(metadata["name"])[:6] + _hash(metadata["uid"])[:4]
        limits = body["spec"]["containers"][0].get("resources", {}).get("limits", {})
        if key not in self._pods and (gpus := int(limits.get("nvidia.com/gpu", 0))):
            name = metadata.get("labels", {}).get("sweeplet.dev/experiment")
            owner = self.store.find(EXPERIMENT, metadata["namespace"], name)
            life = self.cluster.pods.get(metadata["name"])
            makers = (metadata, life.job["metadata"]) if owner and life and life.job else ()
            is_own = makers and not any("velero.io/restore-name" in m["labels"] for m in makers)
            self._pods[key] = _Pod(life, gpus, owner["metadata"]["uid"] if is_own else None)
        if deleted and (pod := self._pods.get(key)):
            pod.gone_at, pod.is_kept = self.store.loop.time(), key in self._tidied

    def check_write(self, uid, old, new):
        """The total grows by just the seconds that were not in it before."""
        meter, counted = _read_meter(new), self._counted[uid]
        for key, seconds in _read_meter(old).items():  # A backup may have brought these.
            counted.setdefault(key, seconds)
        is_restoring = any(c["reason"] == "Restoring" for c in new.get("conditions", ()))
        if "usage" in old and not is_restoring and meter.keys() <= self._pods.keys():
            added = sum(self._pods[k].gpus * (n - counted[k]) for k, n in meter.items())
            growth = (new["usage"]["gpuHours"] - old["usage"]["gpuHours"]) * 3600
            assert abs(growth - added) < 0.01, f"usage grew by {growth} s, and not by {added} s"
        for key, seconds in meter.items():
            counted[key] = seconds

    def check_end(self, experiment, *, was_watching):
        """Each pod counts for its true lifetime, if there was any way to know that."""
        for key, pod in self._pods.items():
            life, counted = pod.life, self._counted[pod.experiment][key]
            if pod.experiment != experiment["metadata"]["uid"]:
                continue
            was_told = life.reported_end_at < pod.gone_at
            if was_told and (pod.is_kept or was_watching) and life.is_end_exact:
                seconds = count_seconds(life)
                assert counted == seconds, f"{life.name} ran {seconds} s, not {counted} s"
            elif was_watching:
                ran_to = life.ended_at if life.process else life.placed_at
                least = min(ran_to, life.unheard_since, pod.gone_at - 31) - life.placed_at
                most = min(pod.gone_at, life.reported_end_at) - life.placed_at
                assert least - 1 <= counted <= most + 1, f"{life.name} counts for {counted} s"


def _is_finished_in(pod, job):
    life = pod.life
    return life and life.job and life.job["metadata"]["uid"] == job and not life.holds_room
