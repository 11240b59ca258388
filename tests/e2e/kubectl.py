"""Drives the local cluster as a user would: with kubectl and hack/cluster, and no Python client."""

import builtins
import json
import shlex
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from tests.sim.world import has_request

ROOT = Path(__file__).parents[2]
OPERATOR_PODS = "--selector=app.kubernetes.io/name=sweeplet"
_SWEEPLET = str(Path(sysconfig.get_path("scripts"), "sweeplet"))
_GROUPS = {"jobs": "batch/v1", "trials": "sweeplet.dev/v1alpha1"}

Object = dict[str, Any]
T = TypeVar("T")


class CommandError(Exception):
    def __init__(self, command: Sequence[str], stderr: str) -> None:
        super().__init__(f"{shlex.join(command)}\n{stderr}")
        self.stderr = stderr


def execute(
    *command: str, stdin: str | None = None, check: bool = True, env: dict[str, str] | None = None
) -> str:
    try:
        done = subprocess.run(
            command,
            input=stdin or "",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=ROOT,
            env=env,
            timeout=600,
        )
    except subprocess.TimeoutExpired as error:
        raise CommandError(command, f"no answer in {error.timeout:g} s") from None
    if check and done.returncode:
        raise CommandError(command, done.stderr)
    return done.stdout


@cache
def cluster_environment() -> dict[str, str]:
    """This process's environment, with KUBECONFIG and PATH set for the local cluster."""
    script = 'exports=$(hack/cluster env); eval "$exports"; exec "$@"'
    show = (sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))")
    return json.loads(execute("bash", "-ec", script, "bash", *show))


class Kubectl:
    """kubectl in one namespace."""

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace

    def run(self, *args: str, stdin: str | None = None, check: bool = True) -> str:
        command = ("kubectl", f"--namespace={self.namespace}", *args)
        # The tests poll, and kubectl spends a quarter of its short life on collecting garbage.
        env = cluster_environment() | {"GOGC": "1000"}
        return execute(*command, stdin=stdin, check=check, env=env)

    def sweeplet(self, *args: object, env: dict[str, str] | None = None) -> str:
        """Run the `sweeplet` command of this Python environment, with `env` added to its own."""
        command = (_SWEEPLET, f"--namespace={self.namespace}", *map(str, args))
        return execute(*command, env=cluster_environment() | (env or {}))

    def ship(self, manifest: Object, code: Path) -> None:
        """Apply an Experiment with `sweeplet run --code`, and detach from it."""
        command = (_SWEEPLET, f"--namespace={self.namespace}", "run", "-f", "-", f"--code={code}")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=cluster_environment(), text=True, **pipes) as run:
            run.stdin.write(json.dumps(manifest))
            run.stdin.close()
            said = ""
            for line in run.stdout:
                if line.startswith("experiment.sweeplet.dev/"):
                    run.kill()
                    return
                said += line
        raise CommandError(command, said)

    def refusal(self, *args: str, stdin: str | None = None) -> str:
        """What kubectl says of a command that must fail."""
        try:
            output = self.run(*args, stdin=stdin)
        except CommandError as error:
            return error.stderr
        raise AssertionError(f"kubectl {shlex.join(args)} was not refused: {output}")

    def apply(self, manifest: Object | str | Path) -> None:
        if isinstance(manifest, Path):
            manifest = manifest.read_text()
        text = manifest if isinstance(manifest, str) else json.dumps(manifest)
        self.run("apply", "--filename=-", stdin=text)

    def get(self, kind: str, name: str) -> Object:
        return self._read(kind, name)

    def list(self, kind: str, *args: str) -> builtins.list[Object]:
        return self._read(kind, *args)["items"]

    def _read(self, *args: str) -> Object:
        # A paused control plane accepts the connection and never answers.
        return json.loads(self.run("get", *args, "--output=json", "--request-timeout=10s"))

    def until(self, predicate: Callable[[], T | None], what: str, timeout: float = 90) -> T:
        """Poll for a truthy value. An API outage, or a missing object or field, means "not yet"."""
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        while True:
            try:
                if value := predicate():
                    return value
                last = repr(value)
            except (CommandError, LookupError) as error:
                last = f"{type(error).__name__}: {error}"
            if time.monotonic() > deadline:
                raise AssertionError(f"Waited {timeout:g} s for {what}. Last seen: {last}")
            time.sleep(0.5)

    @contextmanager
    def watch(self, kind: str) -> Iterator[builtins.list[Object]]:
        """A list that grows by each state of each object, the one at its deletion included."""
        group = "api/v1" if kind == "pods" else f"apis/{_GROUPS[kind]}"
        path = f"/{group}/namespaces/{self.namespace}/{kind}"
        version = json.loads(self.run("get", "--raw", path))["metadata"]["resourceVersion"]
        command = ["kubectl", "get", "--raw", f"{path}?watch=true&resourceVersion={version}"]
        states: builtins.list[Object] = []
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=cluster_environment()) as watch:
            events = (json.loads(line)["object"] for line in watch.stdout or () if b"\n" in line)
            reader = threading.Thread(target=states.extend, args=[events])
            reader.start()
            try:
                yield states
            finally:
                watch.terminate()
                reader.join()

    def finish(self, name: str = "exp", timeout: float = 120) -> Object:
        """Wait as the docs tell a script to, and return the Experiment's status."""
        generation = self.get("swexp", name)["metadata"]["generation"]
        self.until(
            lambda: not any(map(has_request, self.trials(name))),
            "the requests to be taken",
        )
        for what in (f"jsonpath={{.status.observedGeneration}}={generation}", "condition=Finished"):
            self.run("wait", f"swexp/{name}", f"--for={what}", f"--timeout={timeout}s")
        return self.get("swexp", name)["status"]

    def trials(self, name: str = "exp") -> builtins.list[Object]:
        found = self.list("swtrial", f"--field-selector=spec.experiment={name}")
        return sorted(found, key=lambda trial: trial["spec"]["number"])

    def status(self, trial: str = "exp-1") -> Object:
        return self.get("swtrial", trial)["status"]

    def outcomes(self, trial: str = "exp-1") -> builtins.list[str | None]:
        return [attempt.get("outcome") for attempt in self.status(trial)["attempts"]]

    def reporting(self, trial: str = "exp-1", attempt: int = 1) -> Object:
        """The attempt, once it runs and has reported."""

        def find() -> Object | None:
            last = self.status(trial)["attempts"][-1]
            return last if last["number"] == attempt and "reportedAt" in last else None

        return self.until(find, f"attempt {attempt} of {trial} to report")

    def patch(self, name: str = "exp", **spec: Any) -> None:
        self.run("patch", "swexp", name, "--type=merge", "--patch", json.dumps({"spec": spec}))

    def evict(self, pod: str) -> None:
        """Ask the Eviction API, as a node drain does."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{self.namespace}/pods/{pod}/eviction"
        self.run("create", "--raw", path, "--filename=-", stdin=json.dumps(eviction))

    def claim(self, name: str) -> Path:
        """Create a ReadWriteMany claim that any user may write, and return its folder."""
        volume = f"{self.namespace}-{name}"
        folder = Path(execute("hack/cluster", "storage").strip()) / volume
        folder.mkdir()
        folder.chmod(0o777)
        shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        size = {"storage": "1Gi"}
        self.apply(
            {
                "apiVersion": "v1",
                "kind": "PersistentVolume",
                "metadata": {"name": volume},
                "spec": {**shared, "capacity": size, "hostPath": {"path": str(folder)}},
            }
        )
        self.apply(
            {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "metadata": {"name": name},
                "spec": {**shared, "resources": {"requests": size}, "volumeName": volume},
            }
        )
        self.until(lambda: self.get("pvc", name)["status"]["phase"] == "Bound", f"{name} to bind")
        return folder


class Cluster:
    """Faults. Each stays until the test undoes it, or until `restore`."""

    UNDO = (("control-off", "control-on"), ("power-off", "power-on"), ("unplug", "plug"))

    def __init__(self) -> None:
        self.operator = Kubectl("sweeplet")
        self._owed: set[tuple[str, ...]] = set()

    def run(self, command: str, *args: str) -> str:
        """Run `hack/cluster COMMAND ARGS`. A node goes by its name in Kubernetes."""
        output = execute("hack/cluster", command, *args)
        self._owed.discard((command, *args))
        self._owed.update((undo, *args) for fault, undo in self.UNDO if fault == command)
        return output

    def kill_operator(self) -> None:
        """SIGKILL, so it leaves its Lease held. The Deployment starts another."""
        for pod in self._operator_pods():
            self.run("kill-pod", self.operator.namespace, pod["metadata"]["name"])

    def stop_operator(self) -> None:
        self.operator.run("scale", "deployment/sweeplet", "--replicas=0")
        self.operator.until(lambda: not self._operator_pods(), "the operator to stop")

    def start_operator(self) -> None:
        self.operator.run("scale", "deployment/sweeplet", "--replicas=1")
        self.operator.until(lambda: any(map(is_ready, self._operator_pods())), "the operator", 180)

    def restore(self) -> None:
        """Undo every fault, and wait until the next test can rely on the cluster."""
        for command in sorted(self._owed):
            self.run(*command)
        self.operator.until(lambda: all(map(is_ready, self.operator.list("nodes"))), "the nodes")
        self.start_operator()

    def helm(self, *args: str) -> str:
        return execute("helm", *args, env=cluster_environment())

    def node_without_operator(self) -> str:
        taken = {pod["spec"]["nodeName"] for pod in self._operator_pods()}
        nodes = self.operator.list("nodes", "--selector=!node-role.kubernetes.io/control-plane")
        return next(name for node in nodes if (name := node["metadata"]["name"]) not in taken)

    def _operator_pods(self) -> list[Object]:
        return self.operator.list("pods", OPERATOR_PODS)


@contextmanager
def open_namespace(kubectl: Kubectl) -> Iterator[Kubectl]:
    """Create kubectl's namespace, and delete it afterwards."""
    kubectl.run("create", "namespace", kubectl.namespace)
    try:
        kubectl.until(lambda: kubectl.get("serviceaccount", "default"), "the service account")
        yield kubectl
    finally:
        kubectl.run("delete", "namespace", kubectl.namespace, "--wait=false", "--ignore-not-found")


def find_operator_image() -> str:
    """It is on every node, and has Python and the `sweeplet.trial` of the installed release."""
    pod = Kubectl("sweeplet").get("deployment", "sweeplet")["spec"]["template"]["spec"]
    return pod["containers"][0]["image"]


def operator_metrics() -> dict[str, float]:
    """By name and labels, as Prometheus writes them."""
    path = "/api/v1/namespaces/sweeplet/services/sweeplet:http/proxy/metrics"
    lines = Kubectl("sweeplet").run("get", "--raw", path).splitlines()
    samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
    return {name: float(value) for name, _, value in samples}


def is_ready(pod_or_node: Object) -> bool:
    return "deletionTimestamp" not in pod_or_node["metadata"] and any(
        (condition["type"], condition["status"]) == ("Ready", "True")
        for condition in pod_or_node["status"].get("conditions", [])
    )
