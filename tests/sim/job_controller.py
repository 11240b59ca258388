"""The Job controller, for Jobs that replace no failed pod. A plain Job has one index.

As in Kubernetes, an index that has ended stays so through a suspension, the pods that a suspension
deletes are not counted, and each of them is replaced as soon as it has stopped.
"""

from dataclasses import dataclass, field

from sweeplet.kube.api import JOB, POD, Forbidden

INDEX = "batch.kubernetes.io/job-completion-index"


def is_indexed(job):
    return job["spec"].get("completionMode") == "Indexed"


@dataclass
class _Progress:
    pods: dict = field(default_factory=dict)
    """By index."""
    succeeded: set = field(default_factory=set)
    failed: set = field(default_factory=set)
    failure: str = ""
    retry: object = None


class JobController:
    def __init__(self, cluster):
        self.cluster, self.store, self.loop = cluster, cluster.store, cluster.loop
        self._progress = {}

    def on_job(self, old, job):
        self._progress.setdefault(job["metadata"]["uid"], _Progress())
        if old is None or old["spec"] != job["spec"]:
            self.loop.call_later(0.05, self._sync, job)

    def on_pod_end(self, life):
        if life.job:
            self.loop.call_later(0.2, self._count, life)

    def _count(self, life):
        progress = self._progress[life.job["metadata"]["uid"]]
        if progress.pods.get(life.index) is not life:
            return
        del progress.pods[life.index]
        if life.is_tracked and life.body["status"]["phase"] == "Succeeded":
            progress.succeeded.add(life.index)
        elif life.is_tracked or _matches_exit_rule(life):
            progress.failed.add(life.index)
            progress.failure = progress.failure or _find_job_failure(life)
        self._sync(life.job)

    def _sync(self, seen):
        metadata = seen["metadata"]
        job = self.store.find(JOB, metadata["namespace"], metadata["name"])
        if job is None or job["metadata"]["uid"] != metadata["uid"]:
            return
        progress = self._progress[metadata["uid"]]
        ended = progress.succeeded | progress.failed
        left = [index for index in range(job["spec"].get("completions", 1)) if index not in ended]
        if progress.failure or not left:
            self._end(job, progress)
            return
        self._record(job, progress)
        if job["spec"].get("suspend"):
            self._delete_active_pods(progress)
        elif missing := [index for index in left if index not in progress.pods]:
            self._create_pods(job, progress, missing)

    def _end(self, job, progress):
        progress.failed |= {index for index, life in progress.pods.items() if life.is_tracked}
        self._delete_active_pods(progress)
        for life in progress.pods.values():
            life.is_tracked = False
        conditions = [*job["status"].get("conditions", ())]
        end = {"type": "Complete", "status": "True"}
        if progress.failed:
            end["type"] = "FailureTarget" if progress.pods else "Failed"
            end["message"] = progress.failure or "Job has failed indexes"
        conditions += [] if end in conditions else [end]
        self.store.change(JOB, job, {"status": _count_ends(progress) | {"conditions": conditions}})

    def _record(self, job, progress):
        status, suspended = _count_ends(progress), bool(job["spec"].get("suspend"))
        if suspended != any(c["status"] == "True" for c in job["status"].get("conditions", ())):
            status["conditions"] = [{"type": "Suspended", "status": str(suspended)}]
            status["startTime"] = (
                None if suspended else self.loop.stamp()
            )  # As from 1.36, and by Kueue.
        self.store.change(JOB, job, {"status": status})

    def _delete_active_pods(self, progress):
        for life in progress.pods.values():
            if life.holds_room and "deletionTimestamp" not in life.body["metadata"]:
                life.is_tracked = False
                life.delete()

    def _create_pods(self, job, progress, indexes):
        """One at a time, so that the pods of several Jobs come in turn."""
        if progress.retry:
            progress.retry.cancel()
        try:
            self.cluster.check_pod_quota()
            life = self.cluster.start_pod(self.store.create(POD, _build_pod(job, indexes[0])))
        except Forbidden as error:
            self.cluster.complain(job, "FailedCreate", f"Error creating: {error}")
            progress.retry = self.loop.call_later(30, self._sync, job)
            return
        life.job, life.index = job, indexes[0]
        progress.pods[life.index] = life
        if indexes[1:]:
            progress.retry = self.loop.call_later(0.05, self._sync, job)


def _count_ends(progress):
    return {"succeeded": len(progress.succeeded) or None, "failed": len(progress.failed) or None}


def _matches_exit_rule(life):
    """Such a rule is put to every failed pod, even to one that a suspension has deleted."""
    rules = life.job["spec"].get("podFailurePolicy", {}).get("rules", ())
    return life.body["status"]["phase"] == "Failed" and any("onExitCodes" in r for r in rules)


def _find_job_failure(life):
    spec, status = life.job["spec"], life.body["status"]
    rules = spec.get("podFailurePolicy", {}).get("rules", ())
    fatal = {key for rule in rules if rule["action"] == "FailJob" for key in rule}
    disrupted = any(c["type"] == "DisruptionTarget" for c in status.get("conditions", ()))
    if disrupted and "onPodConditions" in fatal:
        return f"Pod {life.name} has condition DisruptionTarget"
    if "onExitCodes" in fatal or spec.get("backoffLimitPerIndex") != 0:
        return f"Pod {life.name} failed with an exit code"
    return ""


def _build_pod(job, index):
    template, name = job["spec"]["template"], job["metadata"]["name"]
    metadata, spec = template.get("metadata", {}), template["spec"]
    metadata = metadata | {
        "generateName": f"{name}-",
        "namespace": job["metadata"]["namespace"],
        "ownerReferences": [{"kind": "Job", "uid": job["metadata"]["uid"], "controller": True}],
    }
    if is_indexed(job):
        metadata["generateName"] = f"{name}-{index}-"
        metadata["annotations"] = metadata.get("annotations", {}) | {INDEX: str(index)}
        spec = spec | {"hostname": f"{name}-{index}"}
    return {"metadata": metadata, "spec": spec}
