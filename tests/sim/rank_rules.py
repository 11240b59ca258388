"""What must hold for attempts of several pods, judged by what their processes really did."""

from sweeplet.kube.api import TRIAL
from tests.sim.job_controller import is_indexed


def _find_trial_uid(life):
    owners = life.job["metadata"].get("ownerReferences", ()) if life.job else ()
    return next((owner["uid"] for owner in owners if owner["kind"] == "Trial"), None)


def _age(life):
    return int(life.job["metadata"]["name"].rpartition("-")[2])


class RankRules:
    def __init__(self, cluster):
        self.cluster = cluster

    def find_overlap(self, new):
        """A pod of an earlier Job that still runs, on a node that is not given up."""
        trial, now = _find_trial_uid(new), self.cluster.loop.time()
        for old in self.cluster.pods.values() if trial else ():
            if old.is_running and _find_trial_uid(old) == trial and _age(old) < _age(new):
                patience = old.body["spec"]["tolerations"][-1].get("tolerationSeconds", 0)
                if is_indexed(old.job) and now < old.unheard_since + patience:
                    return old
        return None

    def check_pod_write(self, old, new):
        metadata = new["metadata"]
        if "deletionTimestamp" in old["metadata"] or "deletionTimestamp" not in metadata:
            return
        name = metadata["labels"].get("sweeplet.dev/trial")
        trial = self.cluster.store.find(TRIAL, metadata["namespace"], name)
        if trial and metadata.get("ownerReferences"):
            is_stopped = any("stopCause" in each for each in trial["status"]["attempts"])
            is_stranded = self.cluster.pods[metadata["name"]].is_stranded
            assert is_stopped or is_stranded, "deleted with no cause stored"

    def check_outcome(self, attempt, before):
        ran = {process.pod["metadata"]["name"]: process for process in self.cluster.processes}
        processes = [ran.get(rank.get("pod")) for rank in attempt["ranks"]]
        if attempt["outcome"] == "Completed" and "stopCause" not in attempt:
            assert all(each and each.exit_code == 0 for each in processes), "a rank did not finish"
        if attempt["outcome"] != "Error":
            return
        blamed = processes[attempt["rank"]]
        assert attempt["pod"] == blamed.pod["metadata"]["name"], "names another rank's pod"
        if blamed.exit_code is None and "Traceback" in blamed.termination_message:
            return  # It raised an error, and then hung.
        assert blamed.exit_code, "the blamed rank did not fail by itself"
        assert attempt["exitCode"] == blamed.exit_code, "has another rank's exit code"
        if blamed.lost_a_peer:
            assert before.get("outcome") == "Lost", "one broken connection counts against it"
