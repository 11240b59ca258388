"""The `sweeplet` command and the Python client, as a user has them."""

import json
import signal

import pytest

from sweeplet.client import Client, Experiment, ExperimentFailed
from tests.e2e.command import start, sweeplet
from tests.e2e.kubectl import cluster_environment
from tests.e2e.manifests import experiment
from tests.sim.world import grid

FAILS_AT_TWO = """
echo model ${params.x} > $SWEEPLET_CHECKPOINT_DIR/model
ln -sf model $SWEEPLET_CHECKPOINT_DIR/link
if [ ${params.x} = 2 ]; then echo 'ValueError: two is too many'; exit 1; fi
echo loss=${params.x}
"""


def test_from_a_failure_to_the_best_files(kubectl, tmp_path):
    kubectl.claim("files")
    spec = {"budget": {"trials": 2}, "parallelism": 2, "checkpoints": {"claimName": "files"}}
    manifest = json.dumps(experiment(FAILS_AT_TWO, **grid(3), **spec))
    assert "two is too many" in sweeplet(kubectl, "run", "-f", "-", stdin=manifest, code=3)
    assert sweeplet(kubectl, "logs", "exp-2") == "ValueError: two is too many\n"

    assert "Trial 2: Dismissed" in sweeplet(kubectl, "retry", "exp", "--set", "x=3")
    assert "3/3 trials, best loss=1 (exp-1)" in sweeplet(kubectl, "status", "--watch")

    kubectl.run("label", "ns", kubectl.namespace, "pod-security.kubernetes.io/enforce=restricted")
    sweeplet(kubectl, "cp", "best", tmp_path)
    copied = {"model": "model 1\n", "link": "model 1\n"}
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == copied
    assert (tmp_path / "link").is_symlink()
    assert not kubectl.list("pods", "--selector=sweeplet.dev/copy")


def test_ctrl_c_only_detaches(kubectl):
    with start(kubectl, "run", "-f", "-") as process:
        process.stdin.write(json.dumps(experiment(suspend=True)))
        process.stdin.close()
        assert any("exp Suspended" in line for line in process.stdout)
        process.send_signal(signal.SIGINT)
        assert "Detached" in process.stderr.read()
        assert process.wait() == 130
    sweeplet(kubectl, "resume", "exp")
    assert kubectl.finish()["phase"] == "Succeeded"


def test_python_waits_retries_and_waits_again(kubectl):
    script = '[ "$FIXED" ] || { echo "KeyError: 7"; exit 1; }; echo loss=0.5'
    with Client(cluster_environment()["KUBECONFIG"], namespace=kubectl.namespace) as client:
        client.apply(Experiment.model_validate(experiment(script)))
        with pytest.raises(ExperimentFailed, match="KeyError: 7") as caught:
            client.wait("exp", timeout=120)
        assert caught.value.failure.exit_code == 1
        assert client.retry("exp", overrides={"env.FIXED": 1})[1].accepted
        assert client.wait("exp", timeout=120).status.best.value == 0.5


def test_a_search_from_flags_and_its_failure_reproduced(kubectl):
    flags = ["--image=localhost/busybox:1", "--minimize=loss", "--trials=1", "--name=exp"]
    script = 'echo "$0 $SWEEPLET_SEED $(echo text)"; exit 9'
    sweeplet(kubectl, "run", *flags, "--", "sh", "-c", script, "--v~choice(3.10)", code=4)
    (before,) = kubectl.list("swtrial")
    sweeplet(kubectl, "run", *flags, "--", "echo", "--v~choice(3.10)", code=4)
    printed = f"--v=3.10 {before['spec']['seed']} text\n"
    assert sweeplet(kubectl, "reproduce", "exp-1", code=9) == printed
    assert sweeplet(kubectl, "reproduce", "exp-1", "--local", code=9) == printed
    assert kubectl.list("swtrial") == [before]
    assert not kubectl.list("jobs", "--selector=sweeplet.dev/reproduction")
