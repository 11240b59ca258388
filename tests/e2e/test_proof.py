"""What only a real runtime shows: logs that it cuts, a worker's real folders, a frozen runner."""

import pytest

from tests.e2e.manifests import experiment
from tests.sim.world import grid

LEAVES_A_FILE = """
import os, sys
os.makedirs("/tmp/out", exist_ok=True)
if not os.path.exists("/tmp/out/last.ckpt"):
    open("/tmp/out/last.ckpt", "w").write(sys.argv[1])
print("loss=" + open("/tmp/out/last.ckpt").read())
"""
MOVES = """
import os
from sweeplet import trial
os.chdir("/tmp"); open("data.txt", "w").write("0")
def train():
    base = float(open("data.txt").read())
    os.makedirs("run"); os.chdir("run")
    trial.report(1, loss=base + trial.param("x", 0))
trial.serve(train)
"""
READS_EARLY = """
import json, os
x = json.loads(os.environ["SWEEPLET_PARAMS"])["x"]
from sweeplet import trial
trial.serve(lambda: trial.report(1, loss=x))
"""
REMEMBERS = """
from sweeplet import trial
seen = []
def train():
    seen.append(trial.param("x", 0))
    trial.report(1, loss=seen[0])
trial.serve(train)
"""
TRAINS_ON = """
from sweeplet import trial
model = []
def train():
    trial.report(1, loss=trial.param("x", 0) - 2 * len(model))
    model.append("trained")
trial.serve(train)
"""
IMPORTS_LATE = """
import functools, random
from sweeplet import trial
load_config = functools.cache(lambda: trial.param("x", 0))
trial.serve(lambda: trial.report(1, loss=load_config() + 0.001 * random.random()))
"""
LEAKS = """
from sweeplet import trial
kept = []
def train():
    kept.append(b"x" * 35_000_000)
    trial.report(1, loss=trial.param("x", 0))
trial.serve(train)
"""
MOUNTS = """
import ctypes, os, sys
os.makedirs("/tmp/data", exist_ok=True)
MS_BIND = 4096
assert ctypes.CDLL(None).mount(b"/data", b"/tmp/data", None, ctypes.c_ulong(MS_BIND), None) == 0
print("loss=" + sys.argv[1])
"""


def in_python(script, **container):
    command = ["python3", "-c", script, "${params.x}"]
    return {"image": "localhost/sweeplet:dev", "command": command, **container}


def list_values(kubectl, name="exp"):
    return {t["spec"]["parameters"]["x"]: t["status"].get("value") for t in kubectl.trials(name)}


def test_no_trial_gets_what_an_earlier_one_left_on_its_worker(kubectl):
    scripts = {"file": LEAVES_A_FILE, "moves": MOVES, "early": READS_EARLY}
    scripts |= {"remembers": REMEMBERS, "late": IMPORTS_LATE, "leaks": LEAKS, "on": TRAINS_ON}
    for name, script in scripts.items():
        container = in_python(script, resources={"limits": {"memory": "128Mi"}})
        if name != "file":
            del container["command"][-1]  # A changed command line would have it loaded afresh.
        kubectl.apply(experiment(name=name, container=container, workers={}, **grid(4)))
    for name in scripts:
        kubectl.finish(name, 240)
        expected = pytest.approx({x: x for x in range(1, 5)}, abs=0.001)
        assert list_values(kubectl, name) == expected, name
    assert "Unproven" in [each for n in range(1, 5) for each in kubectl.outcomes(f"leaks-{n}")]


def test_a_worker_deletes_nothing_on_a_volume_that_an_attempt_has_mounted(kubectl):
    (sample := kubectl.claim("data") / "sample").touch()
    container = in_python(
        MOUNTS,
        securityContext={"runAsUser": 0, "privileged": True},
        volumeMounts=[{"name": "data", "mountPath": "/data"}],
    )
    pod = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    kubectl.apply(experiment(container=container, pod=pod, workers={}, **grid(2)))
    kubectl.finish()
    assert (list_values(kubectl), sample.exists()) == ({1: 1, 2: 2}, True)


def test_the_last_line_of_a_burst_is_the_result(kubectl):
    script = "print('loss=9.25\\n' * 400_000 + 'loss=${params.x}')"
    kubectl.apply(experiment(container=in_python(script), parallelism=2, **grid(2)))
    kubectl.finish(timeout=240)
    assert list_values(kubectl) == {1: 1, 2: 2}


def test_a_frozen_worker_times_out_and_is_replaced(kubectl):
    script = "if [ ${params.x} = 1 ]; then kill -STOP $PPID; sleep 600; fi; echo loss=${params.x}"
    pod = {"shareProcessNamespace": True, "terminationGracePeriodSeconds": 1}
    spec = {"workers": {}, "timeouts": {"run": "10s"}, **grid(2)}
    kubectl.apply(
        experiment(script, container={"image": "localhost/sweeplet:dev"}, pod=pod, **spec)
    )
    kubectl.finish(timeout=240)
    assert (kubectl.outcomes(), list_values(kubectl)) == (["TimedOut"], {1: None, 2: 2})
