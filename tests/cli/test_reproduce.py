"""`sweeplet reproduce`, against a server on loopback."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sweeplet.api.names import EXPERIMENT_LABEL
from sweeplet.client import Client, SweepletError
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster import Cluster
from sweeplet.operations.code.bundle import pack
from sweeplet.operations.code.shipping import apply_with_code
from sweeplet.protocol.pod import RUNNER_COMMAND
from tests.client.server import TIME, Refusal, failed, ran
from tests.sim.world import manifest

DIGEST = "example.com/train@sha256:" + "a" * 64
RUNNER = [*RUNNER_COMMAND, "run", "--"]
SCRIPT = """
import json, os, sys
seen = {"argv": sys.argv[2:], "env": dict(os.environ), "config": open(sys.argv[2]).read()}
json.dump(seen, open(sys.argv[1], "w"))
sys.exit(7)
"""


def template(*command, **fields):
    container = {"name": "main", "image": "example.com/train:1", "command": [*command], **fields}
    return {"spec": {"containers": [container]}}


def record(server, *command, container=None, **fields):
    """The template that the attempts ran, which is no longer the Experiment's."""
    fields |= {"template": template(*command, **container or {})}
    body = {"metadata": {"name": "exp-template-h"}, "data": {"template.json": json.dumps(fields)}}
    server.put("configmaps", body)


@pytest.fixture
def cluster(server):
    """Its pods end with `codes` as soon as there is a Job."""
    server.objects |= {"jobs": {}, "services": {}}
    server.codes, server.log = [3], b"from the pod\n"

    def start_pods(method, plural, query):
        for rank, code in enumerate(server.codes if plural == "pods" else ()):
            end = {"exitCode": code, "reason": "Error", "startedAt": TIME, "finishedAt": TIME}
            annotations = {"sweeplet.dev/container": "main"}
            annotations["batch.kubernetes.io/job-completion-index"] = str(rank)
            pod = template() | {"metadata": {"name": f"p{rank}", "annotations": annotations}}
            status = {"containerStatuses": [{"name": "main", "state": {"terminated": end}}]}
            server.put("pods", pod | {"status": status})

    server.before = start_pods
    server.experiment(template=template("today"))
    return server


def created(server, plural):
    return [body for kind, body in server.writes if kind == plural and "metadata" in body]


def last_container(server):
    container = created(server, "jobs")[-1]["spec"]["template"]["spec"]["containers"][0]
    return container | {"env": {entry["name"]: entry.get("value") for entry in container["env"]}}


def test_an_attempt_runs_as_it_did_and_apart_from_the_search(cluster, sweeplet):
    record(cluster, "old", "${params}", "${trial.seed}", checkpoints={"claimName": "files"})
    resources = {"limits": {"memory": "1Gi"}}
    first = ran(seed=5, fidelity=3, imageId=f"docker-pullable://{DIGEST}", resources=resources)
    retried = [ran(number=n, request=n, env={"A": str(n)}, worker="New") for n in (2, 3)]
    place = {"claimName": "files", "path": "exp/1-1"}
    overrides = {"env": {"A": "3"}, "memory": "2Gi"}
    cluster.trial(1, attempts=[first, *retried], overrides=overrides, checkpoint=place, logs=place)

    result = sweeplet("reproduce", "exp-1", "--attempt=1")
    assert result[:2] == (3, "from the pod\n")
    assert "warning" not in result.err
    container = last_container(cluster)
    assert container["command"][-4:] == ["--", "old", "--x=1", "5"]
    assert (container["image"], container["resources"]) == (DIGEST, resources)
    assert (container["env"]["SWEEPLET_FIDELITY"], container["env"].get("A")) == ("3", None)

    assert "may have resumed from a checkpoint" in sweeplet("reproduce", 1, "--attempt=2").err
    assert last_container(cluster)["env"]["A"] == "2"
    assert "no digest that can be pulled" in sweeplet("reproduce", 1).err
    assert last_container(cluster)["env"]["A"] == "3"

    assert {plural for plural, _ in cluster.writes} == {"jobs", "configmaps"}
    assert not any(text in json.dumps(cluster.writes) for text in (EXPERIMENT_LABEL, "claimName"))
    assert not cluster.objects["jobs"]


def test_the_client_reproduces_in_the_cluster_and_here_from_any_thread(cluster, tmp_path, capfd):
    record(cluster, sys.executable, "train.py", "${params}")
    cluster.trial(1, attempts=[ran(imageId=DIGEST)])
    (tmp_path / "train.py").write_text("import sys; print(*sys.argv); sys.exit(4)")
    with Client() as client, ThreadPoolExecutor() as threads:
        row = client.dataframe("exp").loc[1]
        assert client.reproduce("exp", row) == 3
        assert threads.submit(client.reproduce, "exp", 1, local=True, code=tmp_path).result() == 4
        assert capfd.readouterr().out == "from the pod\ntrain.py --x=1\n"
        with pytest.warns(UserWarning, match="runs in the current folder"):
            client.reproduce("exp", 1, local=True)
        with pytest.raises(SweepletError, match="needs --local"):
            client.reproduce("exp", 1, code=tmp_path)
        with pytest.raises(SweepletError, match="is not a folder"):
            client.reproduce("exp", 1, local=True, code=tmp_path / "train.py")
    assert not cluster.objects["jobs"]


def test_several_pods_get_their_own_service_and_the_failed_one_decides(cluster, sweeplet):
    record(cluster, "${trial.leader}", podsPerTrial=2)
    cluster.trial(1, attempts=[ran(ranks=[{}, {}])])
    cluster.codes = [0, 9]
    result = sweeplet("reproduce", 1)
    assert result.code == 9
    assert "This is rank 1 of 2" in result.err
    (job,), (service,) = created(cluster, "jobs"), created(cluster, "services")
    name = job["metadata"]["name"]
    assert last_container(cluster)["command"] == [
        *RUNNER,
        f"{name}-0.{service['metadata']['name']}",
    ]
    assert service["spec"]["selector"] == job["spec"]["template"]["metadata"]["labels"]
    assert service["metadata"]["ownerReferences"][0]["name"] == name


def test_the_job_is_deleted_after_an_error_too(cluster, sweeplet):
    def refuse_pods(method, plural, query):
        if plural == "pods":
            raise Refusal(403, "pods is forbidden")

    cluster.before = refuse_pods
    cluster.trial(1, attempts=[ran()])
    result = sweeplet("reproduce", 1)
    assert (result.code, cluster.objects["jobs"]) == (1, {})
    assert "not on record, as after an older release" in result.err
    assert last_container(cluster)["command"] == [*RUNNER, "today"]


def test_a_pod_that_a_reboot_has_stranded_is_not_waited_for(cluster, sweeplet):
    start_pods = cluster.before

    def strand_pods(method, plural, query):
        start_pods(method, plural, query)
        if plural == "pods":
            lost = {"type": "PodReadyToStartContainers", "status": "False"}
            own = {"name": "main", "containerID": "containerd://1", "state": {"waiting": {}}}
            cluster.objects["pods"]["p0"]["status"] = {
                "phase": "Pending",
                "conditions": [lost | {"lastTransitionTime": TIME}],
                "containerStatuses": [own],
            }

    cluster.before = strand_pods
    cluster.trial(1, attempts=[ran()])
    result = sweeplet("reproduce", 1)
    assert (result.code, cluster.objects["jobs"]) == (1, {})
    assert "restarted while the pod was starting" in result.err


def test_a_parameter_that_was_added_later_is_left_out(cluster, sweeplet):
    added = {"name": "y", "type": "Int", "min": 1, "max": 2, "default": 1}
    cluster.experiment(parameters=[added])
    record(cluster, "${params}")
    cluster.trial(1, attempts=[ran()])
    sweeplet("reproduce", 1)
    assert last_container(cluster)["command"] == [*RUNNER, "--x=1"]


@pytest.mark.parametrize(("bare", "jobs"), [("NoPython", 1), (None, 2)])
def test_an_image_without_python_runs_bare_even_if_its_attempt_does_not_say_so(
    cluster, sweeplet, bare, jobs
):
    """An attempt from before the runner became the default does not."""
    start_pods = cluster.before

    def start_without_python(method, plural, query):
        start_pods(method, plural, query)
        if plural == "pods" and (command := last_container(cluster)["command"])[0] == "python3":
            pod = cluster.objects["pods"]["p0"]
            pod["spec"]["containers"][0]["command"] = command
            message = 'exec: "python3": executable file not found in $PATH'
            end = {"exitCode": 128, "reason": "StartError", "message": message}
            pod["status"]["containerStatuses"][0]["state"] = {"terminated": end}

    cluster.before = start_without_python
    record(cluster, "train")
    cluster.trial(1, attempts=[ran(bare=bare)])
    assert sweeplet("reproduce", 1)[:2] == (3, "from the pod\n")
    assert (last_container(cluster)["command"], len(created(cluster, "jobs"))) == (["train"], jobs)
    assert not cluster.objects["jobs"]


def test_it_runs_here_from_an_archive_and_so_does_the_printed_command(
    cluster, sweeplet, tmp_path, monkeypatch
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    code, seen, archive = tmp_path / "code", tmp_path / "seen.json", tmp_path / "search.tar.gz"
    code.mkdir()
    (code / "train.py").write_text(SCRIPT)
    bundle = pack(code)
    cluster.objects["experiments"].clear()
    with Caller(Cluster()) as caller:
        apply_with_code(caller, manifest("exp"), bundle)
    secret = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "hub", "key": "k"}}}
    command = [sys.executable, "train.py", str(seen), "${trial.paramsFile}", "${params.x}"]
    record(cluster, *command, container={"env": [secret]})
    text = "it's $(HOME) `a` \x1b[2J\n"
    cluster.trial(1, {"x": text}, **failed(seed=5, code=bundle.config_map_name("exp")))
    assert sweeplet("export", "-o", archive).code == 0
    assert f"sweeplet reproduce exp-1 --archive {archive}" in sweeplet(
        "failures", "--archive", archive
    ).out.replace("\n", "")
    (code / "train.py").write_text("print('fixed')")
    cluster.calls.clear()

    def check_seen():
        found = json.loads(seen.read_text())
        assert (found["argv"][1], json.loads(found["config"])) == (text, {"x": text})
        assert (found["env"]["SWEEPLET_SEED"], found["env"].get("TOKEN")) == ("5", None)
        seen.unlink()

    result = sweeplet("reproduce", 1, "--archive", archive, "--local")
    assert result.code == 7
    assert "TOKEN from the Secret hub" in result.err
    check_seen()
    assert sweeplet("reproduce", 1, "--archive", archive, "--local", "--code", code).code == 0
    assert not list(tmp_path.glob("sweeplet-*"))
    printed = sweeplet("reproduce", 1, "--archive", archive, "--dry-run").out
    assert "\x1b" not in printed
    assert subprocess.run(["bash", "-c", printed]).returncode == 7
    check_seen()
    assert not cluster.calls


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("2", "has never run here"),
        ("1 --attempt=4", "no attempt 4 on record. It has: 1"),
        ("1 --code=.", "--code needs --local"),
        ("1 --local", "cannot run no-such-program here"),
    ],
)
def test_what_cannot_be_reproduced_says_why(cluster, sweeplet, args, words):
    record(cluster, "no-such-program")
    cluster.trial(1, attempts=[ran()])
    cluster.trial(2, phase="Pending")
    result = sweeplet("reproduce", *args.split())
    assert result.code
    assert not cluster.writes
    assert words in result.err
