"""What must hold after every single write. It reads raw JSON, and shares no code with the plan."""

import contextlib
import json
from collections import defaultdict, deque

from sweeplet.kube.api import CONFIG_MAP, EXPERIMENT, JOB, POD, TRIAL
from tests.sim.rank_rules import RankRules
from tests.sim.usage_rules import UsageRules
from tests.sim.worker_rules import WorkerRules

ENDS = ("Succeeded", "Pruned", "Failed", "Cancelled")


def open_attempts(trial):
    return [a for a in trial["status"].get("attempts", ()) if "outcome" not in a]


def conditions(experiment):
    return {c["type"]: c for c in experiment["status"].get("conditions", ())}


def holds(experiment, condition):
    return conditions(experiment).get(condition, {}).get("status") == "True"


def _count_withdrawn(trial):
    return sum(each.get("doubt") == "WorkerState" for each in trial["status"].get("attempts", ()))


def _has_owner(body):
    return bool(body["metadata"].get("ownerReferences"))


class Invariants:
    def __init__(self, cluster):
        self.store = store = cluster.store
        self.workers = WorkerRules(cluster)
        self.ranks = RankRules(cluster)
        self.usage = UsageRules(cluster)
        cluster.on_begin, cluster.on_start = self._begin, self._start
        self.violations = []
        self.one_leader = True
        self.left_alone = set()
        """Trials whose attempts the operator cannot close, and that hold no slot for good."""
        self._by_operator = False
        self._most = {}
        self._written = defaultdict(lambda: deque(maxlen=40))
        store.watchers.append(self._check)

    @contextlib.contextmanager
    def operator_writes(self):
        self._by_operator = True
        try:
            yield
        finally:
            self._by_operator = False

    def _check(self, kind, old, new, deleted):
        self.usage.note(kind, new, deleted=deleted, by_operator=self._by_operator)
        try:
            if kind == EXPERIMENT and not deleted:
                self._experiment(old, new)
            elif kind == TRIAL and self._by_operator:
                assert not deleted, "the operator deleted a Trial"
                self._trial(old, new)
            elif kind == JOB and self._by_operator:
                self._job(new, deleted)
            elif kind == POD and self._by_operator:
                self.ranks.check_pod_write(old, new)
        except AssertionError as error:
            self.violations.append(f"{new['metadata']['name']}: {error}")

    def _begin(self, process):
        try:
            self.workers.check_begin(process)
        except AssertionError as error:
            self.violations.append(f"{process.trial}: {error}")

    def _start(self, life):
        if self.one_leader and (old := self.ranks.find_overlap(life)):
            self.violations.append(f"{life.name} started while {old.name} was running")

    def _experiment(self, old, new):
        # The operator may act on a limit for a moment after it is lowered.
        spec, most = new["spec"], self._most.setdefault(new["metadata"]["uid"], {})
        for key, limit in [
            ("trials", spec.get("budget", {}).get("trials", 50_000)),
            ("fidelity", spec.get("budget", {}).get("fidelity", 10**15)),
            ("max", spec.get("fidelity", {}).get("max", 0)),
            ("parallelism", spec.get("parallelism", 1)),
        ]:
            most[key] = max(most.get(key, 0), limit)
        if not self._by_operator:
            return
        status = new["status"]
        assert len(json.dumps(status)) < 64_000, "the status is not bounded"
        if status == old["status"]:
            return
        self.usage.check_write(new["metadata"]["uid"], old["status"], status)
        assert status["lastTrialNumber"] >= old["status"].get("lastTrialNumber", 0), "the mark fell"
        assert holds(new, "Ready") != holds(new, "Stalled"), "Ready is not the opposite of Stalled"
        if holds(new, "Finished"):
            counts = status["trials"]
            assert status["phase"] in ("Succeeded", "Failed", "Halted"), "Finished too soon"
            assert counts["running"] == counts["stopping"] == 0, "Finished while trials run"
            if not holds(old, "Finished"):
                self.workers.check_finish(new)
        if holds(new, "Complete"):
            assert holds(new, "Finished"), "Complete but not Finished"
            assert (status["phase"], status["trials"]["failed"]) == ("Succeeded", 0), "not Complete"
        for kind, before in conditions(old).items():
            after = conditions(new)[kind]
            if before["status"] == after["status"]:
                assert before["lastTransitionTime"] == after["lastTransitionTime"], "a time moved"

    def _trial(self, old, new):
        if not _has_owner(new):
            # A restore may give it another directory, or none.
            files = dict.fromkeys(["checkpoint", "counters", "message"])
            is_kept = old["status"] | files == new["status"] | files
            assert is_kept or old["status"] == {"phase": "Pending"}, "an ownerless Trial changed"
            return
        (owner,) = new["metadata"]["ownerReferences"]
        most, status = self._most[owner["uid"]], new["status"]
        assert new["spec"].get("repeatOf", new["spec"]["number"]) <= most["trials"], "over budget"
        assert len(open_attempts(new)) <= 1, "two open attempts"
        assert not (status["phase"] in ENDS and open_attempts(new)), "ended with an open attempt"
        times = self._written[new["metadata"]["uid"]]
        times.append(self.store.loop.time())
        if self.one_leader and len(times) == times.maxlen:
            assert times[-1] - times[0] > 5, "its status flaps"
        family = [
            t for t in self.store.list(TRIAL) if t["metadata"].get("ownerReferences") == [owner]
        ]
        spent = sum(trial["status"].get("spentFidelity", 0) for trial in family)
        assert spent <= most["fidelity"], "over the fidelity budget"
        if old is None:
            return
        if _count_withdrawn(new) > _count_withdrawn(old):
            warned = [each["reason"] for t in family for each in t["status"].get("warnings", ())]
            assert "WorkerKeptState" in warned, "a result was withdrawn for no cause"
            self._attempts(old, new)
            return
        rungs = [(rung["fidelity"], rung.get("value")) for rung in status.get("rungs", ())]
        starts_afresh = "withdrawn" in old["status"] and "nextAttempt" in status
        if (versions := self._find_versions(new)) and "rungs" not in status:
            first = min(versions, key=lambda each: each["number"])["id"]
            used = (
                {status.get("version", first), status["attempts"][-1].get("version", first)}
                if "attempts" in status
                else ()
            )
            starts_afresh |= any("outdatedBy" in each and each["id"] in used for each in versions)
        for rung in () if starts_afresh else old["status"].get("rungs", ()):
            assert (rung["fidelity"], rung.get("value")) in rungs, "a rung's value changed"
        assert status.get("fidelity", 0) >= old["status"].get("fidelity", 0), (
            "a promotion was undone"
        )
        goes_on = status.get("fidelity") != old["status"].get("fidelity")
        if old["status"]["phase"] == "Succeeded" and goes_on:
            final = [rung for rung in status.get("rungs", ()) if rung.get("final")]
            assert final, "a result was not kept"
            assert final[-1].get("value") == old["status"].get("value"), "a result was not kept"
            assert final[-1]["fidelity"] < most["max"], "a result was reopened with no raise"
        elif old["status"]["phase"] == "Succeeded":
            for key in ("phase", "value", "attempts"):
                assert status.get(key) == old["status"].get(key), f"a result's {key} changed"
        self._attempts(old, new)
        if self.one_leader and open_attempts(new) and not open_attempts(old):
            busy = [t for t in family if t["metadata"]["name"] not in self.left_alone]
            jobs = {attempt["job"] for trial in busy for attempt in open_attempts(trial)}
            assert len(jobs) <= most["parallelism"], "over parallelism"

    def _find_versions(self, trial):
        owner = self.store.find(
            EXPERIMENT, trial["metadata"]["namespace"], trial["spec"]["experiment"]
        )
        return owner["status"].get("versions") if owner else None

    def _attempts(self, old, new):
        now = {attempt["number"]: attempt for attempt in new["status"].get("attempts", ())}
        for before in old["status"].get("attempts", ()):
            assert max(now, default=0) >= before["number"], "an attempt was forgotten"
            if "outcome" in before and before["number"] in now:
                assert now[before["number"]].get("outcome") == before["outcome"], (
                    "an outcome changed"
                )
            elif "worker" in before and "outcome" in now.get(before["number"], ()):
                self.workers.check_outcome(new, now[before["number"]])
            elif "ranks" in before and "outcome" in now.get(before["number"], ()):
                self.ranks.check_outcome(now[before["number"]], now.get(before["number"] - 1, {}))

    def _job(self, job, deleted):
        metadata = job["metadata"]
        if not deleted and (paths := metadata.get("annotations", {}).get("sweeplet.dev/deletes")):
            used = {t["status"].get("checkpoint", {}).get("path") for t in self.store.list(TRIAL)}
            assert used.isdisjoint(paths.split()), "deletes files that a Trial still counts on"
        if deleted and not _has_owner(job):
            return
        (owner,) = metadata["ownerReferences"]
        if "sweeplet.dev/worker" in metadata["labels"] and not deleted and self.one_leader:
            self.workers.check_new_job(job, self._most[owner["uid"]]["parallelism"])
        trial = self.store.find(TRIAL, metadata["namespace"], owner["name"])
        if trial is None or trial["metadata"]["uid"] != owner["uid"]:
            return
        for volume in job["spec"]["template"]["spec"].get("volumes", ()):
            if not deleted and volume["name"] == "sweeplet-runner":
                name = volume["configMap"]["name"]
                assert self.store.find(CONFIG_MAP, metadata["namespace"], name), "has no runner"
        attempt = next((a for a in open_attempts(trial) if a["job"] == metadata["name"]), None)
        if deleted:
            is_abandoned = attempt and "bare" in attempt and "jobUid" not in attempt
            assert attempt is None or "stopCause" in attempt or is_abandoned, (
                "deleted before its outcome was stored"
            )
        elif self.one_leader:
            assert attempt is not None, "created with no open attempt"
