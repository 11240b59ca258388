"""The invariants that compare what the operator records with what the workers really did."""

from sweeplet.kube.api import JOB, TRIAL


class WorkerRules:
    def __init__(self, cluster):
        self.cluster, self.store = cluster, cluster.store
        self._runs = {}

    def check_begin(self, process):
        """A pod that Velero made again has no Job, and runs its old queue until it is deleted."""
        life = process.parent.life
        trial = self.store.find(TRIAL, life.body["metadata"]["namespace"], process.trial)
        if trial and life.job:
            key = trial["metadata"]["uid"], process.attempt
            assert self._runs.setdefault(key, process) is process, "an attempt ran twice"

    def check_outcome(self, trial, attempt):
        process = self._runs.get((trial["metadata"]["uid"], attempt["number"]))
        if attempt["outcome"] == "Completed":
            assert process, "a result of an attempt that never ran"
            assert process.exit_code == 0, "a result of an attempt that did not end by itself"
        elif attempt["outcome"] == "Error":
            assert process, "an attempt failed that never ran"

    def check_new_job(self, job, parallelism):
        workers = self._list_at_work(job["metadata"]["ownerReferences"][0]["uid"])
        assert len(workers) < parallelism, "more workers than parallelism"

    def check_finish(self, experiment):
        assert not self._list_at_work(experiment["metadata"]["uid"]), "Finished while a worker runs"

    def _list_at_work(self, experiment_uid):
        """One that is being deleted, or is cut off, is beyond the operator's power."""
        jobs = {
            job["metadata"]["uid"]
            for job in self.store.list(JOB, labels="sweeplet.dev/worker")
            if any(o["uid"] == experiment_uid for o in job["metadata"].get("ownerReferences", ()))
        }
        return [
            life
            for life in self.cluster.pods.values()
            if life.job and life.job["metadata"]["uid"] in jobs
            if life.is_running and life.node.reachable.is_set()
            if "deletionTimestamp" not in life.body["metadata"]
        ]
