"""Takes one search through its change and its fault, with kubectl and the `sweeplet` command."""

import json
import re
import time

from tests.differential import manifest
from tests.differential.answers import check_confirmation, list_errors
from tests.e2e.kubectl import CommandError

_PATIENCE = 300
"""Seconds. It is no measure of speed: a search that hangs must fail and say where."""


class Search:
    def __init__(self, lab, case, name):
        self.lab, self.kubectl, self.case, self.name = lab, lab.kubectl, case, name
        self.gate, self.archive = lab.folder / name, lab.scratch / f"{name}.tar.gz"
        self.target, self.seen_tickets = manifest.find_target(case, name), set()

    def run(self):
        try:
            self.start()
            self.strike(self._change_midway(self.await_gate()))
            self.check()
        except (AssertionError, CommandError) as error:
            raise AssertionError(f"{error}\n\n{self._describe_trials()}") from None
        finally:
            self.kubectl.run("delete", "swexp", self.name, "--ignore-not-found")

    def check(self):
        self._check_answers(manifest.EPOCHS)
        self._check_notice()
        self._check_listing()
        self._change_afterwards()
        self._check_files()
        self._check_log()
        self._confirm()
        self._redeploy()

    def start(self):
        lab = self.lab
        self.gate.mkdir()
        self.gate.chmod(0o777)
        (self.gate / "armed").touch()
        places = {"pod": lab.pod, "container": lab.container, "url": lab.url}
        body = manifest.build_manifest(self.case, self.name, **places)
        if lab.receiver:
            body["spec"]["notify"] = {"secretName": "webhook"}
        if self.case.code == "shipped":
            self.kubectl.ship(body, lab.folder / "scripts")
        else:
            self.kubectl.apply(body)

    def await_gate(self):
        """Return the ticket of the next attempt to arrive. It waits until that file is gone."""

        def find_ticket():
            for _ in range(20):  # A look at the folder costs far less than one at the cluster.
                if new := set(self.gate.glob("waiting-*")) - self.seen_tickets:
                    self.seen_tickets |= new
                    return new.pop()
                time.sleep(0.2)
            status = self.kubectl.get("swexp", self.name)["status"]
            if status["phase"] in ("Succeeded", "Failed", "Halted"):
                self._check_answers(manifest.EPOCHS)
                raise AssertionError(f"the search ended, and {self.target} never came to its gate")
            return None

        return self._until(find_ticket, f"{self.target} to come to its gate")

    def _change_midway(self, ticket):
        """Return the ticket of the attempt that waits at the gate after the change."""
        match self.case.change:
            case "edit":
                template = {"metadata": {"annotations": {"example.com/edited": "true"}}}
                parameters = manifest.build_parameters(self.case)
                self.kubectl.patch(self.name, parameters=parameters, template=template)
            case "suspension":
                self.kubectl.patch(self.name, suspend=True)
                self._until(lambda: self.kubectl.outcomes(self.target)[-1], "the suspension")
                self.kubectl.patch(self.name, suspend=False)
                return self.await_gate()
            case "move":
                self._export()
                place = self.kubectl.status(self.target).get("checkpoint")
                self._delete()
                if place:
                    self.lab.lose_files(place)
                self.lab.sweeplet("restore", self.archive)
                return self.await_gate()
            case "rewind":
                self._export()
        return ticket

    def _change_afterwards(self):
        match self.case.change:
            case "longer":
                self.kubectl.patch(self.name, fidelity={"max": manifest.find_last_epoch(self.case)})
            case "rewind":  # The store still holds all that the original went on to write.
                self._await_cleaning()
                self._delete()
                self.lab.sweeplet("restore", self.archive)
            case _:
                return
        self._check_answers(manifest.find_last_epoch(self.case))

    def strike(self, ticket):
        """An attempt that is struck keeps its ticket, so only the fault can end its wait."""
        (self.gate / "armed").unlink()
        pod = ticket.name.split("-", 2)[2]
        match self.case.fault:
            case "eviction" | "prestop":
                self.kubectl.evict(pod)
            case "deletion":
                self.kubectl.run("delete", "pod", pod, "--wait=false")
            case "sigterm":  # As when a node shuts down. The container may end before the exec.
                self.kubectl.run("exec", pod, "--", "sh", "-c", "kill -TERM 1", check=False)
            case "operator":
                self.lab.kill_operator()
                ticket.unlink()
            case "ECC":
                error = (
                    self.gate / "error"
                )  # The ticket is the pod's user's, and not ours to write.
                error.write_text("CUDA error: uncorrectable ECC error encountered")
                error.replace(ticket)
            case "calm" | "burst":
                ticket.unlink()

    def _export(self):
        case = self.case
        if case.take == "Best" and case.moment != "start" and case.script != "tabulating":
            epoch = manifest.find_gate_epoch(case) - 1
            self._until(lambda: self.kubectl.status(self.target)["step"] == epoch, "the reports")
        files = ["--files", "all"] * (case.store != "storeless")
        logs = ["--logs"] * (case.logs == "logged")
        self.lab.sweeplet("export", self.name, "-o", self.archive, *files, *logs)

    def _delete(self):
        self.kubectl.run("delete", "swexp", self.name)
        ours = ("swtrial,jobs,pods,services,configmaps", f"-l=sweeplet.dev/experiment={self.name}")
        self._until(lambda: not self.kubectl.list(*ours), "the search to be gone")

    def _check_answers(self, last_epoch):
        assert not self.lab.is_closing, "the test run was interrupted"
        status = self.kubectl.finish(self.name, _PATIENCE)
        errors = list(list_errors(self.case, status, self.kubectl.trials(self.name), last_epoch))
        assert not errors, "\n".join(errors)

    def _check_notice(self):
        """Whatever the search went through, its end is told, and no halt or stall is."""
        if not (receiver := self.lab.receiver):
            return

        def list_posts():  # A trial that waits long at its gate is rightly taken for a hung one.
            return [post for post in receiver.list_posts(self.name) if post["event"] != "Silent"]

        posts = self._until(list_posts, "the notice")
        status = self.kubectl.get("swexp", self.name)["status"]
        told = {(post["event"], post["id"], post["best"]["trial"]) for post in posts}
        assert told == {("Ended", posts[0]["id"], status["best"]["trial"])}, posts
        assert 0 < posts[0]["usage"]["cpuHours"] <= status["usage"]["cpuHours"], posts

    def _check_listing(self):
        rows = json.loads(self.lab.sweeplet("list", "-o", "json"))
        (row,) = (each for each in rows if each["name"] == self.name)
        best = self.kubectl.finish(self.name, _PATIENCE)["best"]["value"]
        assert (row["phase"], row["best"]) == ("Succeeded", best), row
        assert row["startedBy"] or self.case.code != "shipped", row

    def _await_cleaning(self):
        def is_done():
            statuses = [trial["status"] for trial in self.kubectl.trials(self.name)]
            is_pending = any("filesToDelete" in status for status in statuses)
            return not is_pending and any("filesDeletedAt" in status for status in statuses)

        if self.case.files == "cleaned":
            self._until(is_done, "the clean-up")

    def _check_files(self):
        self._await_cleaning()
        if not manifest.saves_in_store(self.case):
            return
        best = self.kubectl.get("swexp", self.name)["status"]["best"]["trial"]
        for trial in (each for each in self.kubectl.trials(self.name) if each["spec"]["number"]):
            name, status = trial["metadata"]["name"], trial["status"]
            is_kept = name == best or "filesDeletedAt" not in status
            has_files = "checkpoint" in status and self.lab.has_files(status["checkpoint"])
            assert has_files == is_kept, f"{name} has {'lost' if is_kept else 'kept'} its files"

    def _check_log(self):
        if self.case.logs == "logged":
            log = self.lab.sweeplet("logs", self.target)
            names = set(re.findall(rf"{self.name}-\d+", log))
            assert names == {self.target}, f"the log of {self.target} is:\n{log[-2000:]}"

    def _confirm(self):
        if self.case.winner != "confirmed":
            return
        self.kubectl.patch(self.name, search={"confirm": {"top": 2, "seeds": 2}})
        status, bodies = self.kubectl.finish(self.name, _PATIENCE), self.kubectl.trials(self.name)
        errors = list(check_confirmation(self.case, status, bodies))
        assert not errors, "\n".join(errors)
        if manifest.saves_in_store(self.case):
            assert self.lab.has_files(status["best"]["checkpoint"]), "the winner has no files"

    def _redeploy(self):
        """A new version that trains as the old one did must cost one check, and change nothing."""
        if self.case.version != "redeployed":
            return
        before = self.kubectl.get("swexp", self.name)
        template = before["spec"]["template"]
        template["spec"]["containers"][0]["env"].append({"name": "UNUSED", "value": "1"})
        self.kubectl.patch(self.name, template=template)
        status, bodies = self.kubectl.finish(self.name, _PATIENCE), self.kubectl.trials(self.name)
        checks = [body for body in bodies if body["spec"].get("repeatFor") == "VersionCheck"]
        assert (status["versions"][-1].get("verdict"), len(checks)) == ("Agrees", 1), status
        assert status["best"] == before["status"]["best"]

    def _until(self, predicate, what):
        def look():
            assert not self.lab.is_closing, "the test run was interrupted"
            return predicate()

        return self.kubectl.until(look, what, _PATIENCE)

    def _describe_trials(self):
        lines = []
        for trial in self.kubectl.trials(self.name):
            spec, status = trial["spec"], trial.get("status", {})
            facts = {key: status.get(key) for key in ("phase", "step", "value", "message")}
            lines.append(f"{trial['metadata']['name']} {spec['parameters']} {facts}")
            lines += [f"  warning: {each['message']}" for each in status.get("warnings", ())]
            for each in status.get("attempts", ()):
                ending = f"{each.get('outcome', 'open')} {each.get('message', '')}"
                lines.append(f"  {each['number']} {each['trigger']} in {each['job']}: {ending}")
        return "\n".join(lines)
