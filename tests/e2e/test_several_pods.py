"""Trials of several pods, whose ranks meet over plain sockets."""

from sweeplet.api.units import parse_quantity
from tests.e2e.manifests import experiment
from tests.sim.world import grid

NAME = "1" + "a" * 47
"""The longest, and no valid start for a Service's name."""

MEET = """\
import os, signal, socket, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
rank, pods, x = ${trial.rank}, ${trial.pods}, ${params.x}
port = int(os.environ["MASTER_PORT"])
if rank == 0:
    server = socket.create_server(("", port))
    links = [server.accept()[0] for _ in range(1, pods)]
else:
    links = []
    while not links:
        try:
            links = [socket.create_connection((os.environ["MASTER_ADDR"], port))]
        except OSError:
            time.sleep(0.1)

def receive(link):
    if data := link.recv(1):
        return data[0]
    raise ConnectionResetError("Connection closed by peer")

def all_reduce(value):
    if rank == 0:
        value += sum(map(receive, links))
    for link in links:
        link.send(bytes([value]))
    return receive(links[0]) if rank else value
"""

TRAIN = """\
state = "${trial.checkpointDir}/rank-" + str(rank)
done, weight = map(int, open(state).read().split()) if os.path.exists(state) else (0, 0)
for epoch in range(done + 1, ${trial.fidelity} + 1):
    weight += all_reduce(x * rank + epoch)
    print(f"epoch={epoch} loss={weight} resumed={done}", flush=True)
    with open(state, "w") as file:
        file.write(f"{epoch} {weight}")
    if (x, ${trial.attempt}) == (1, 1):
        all_reduce(0)
        print("waiting for the eviction", flush=True)
        receive(links[0])
"""


def meeting(script, *, pods, resources=None, **spec):
    command = ["python3", "-c", MEET + script]
    container = {
        "image": "localhost/sweeplet:dev",
        "command": command,
        "resources": resources or {},
    }
    return experiment(container=container, podsPerTrial=pods, resources=None, **spec)


def test_an_evicted_rank_costs_nothing_and_changes_no_value(kubectl):
    kubectl.claim("store")
    spec = grid(2) | {
        "fidelity": {"name": "epoch", "min": 2, "max": 4},
        "metrics": {"extra": ["resumed"]},
        "checkpoints": {"claimName": "store"},
    }
    spec["search"]["scheduler"] = {"name": "ASHA", "eta": 2}
    kubectl.apply(meeting(TRAIN, pods=2, name=NAME, parallelism=2, **spec))

    def find_waiting_pod():
        pod = kubectl.status(f"{NAME}-1")["attempts"][0]["ranks"][1]["pod"]
        return "waiting" in kubectl.run("logs", pod) and pod

    kubectl.evict(kubectl.until(find_waiting_pod, "rank 1 to train"))
    assert kubectl.finish(NAME)["phase"] == "Succeeded"

    evicted, calm = (trial["status"] for trial in kubectl.trials(NAME))
    assert kubectl.outcomes(f"{NAME}-1") == ["Preempted", "Completed", "Completed"]
    # Each epoch adds x + 2 * epoch.
    assert (evicted["phase"], evicted["curve"]["values"]) == ("Succeeded", [3, 8, 15, 24])
    assert evicted["metrics"]["resumed"] == 2
    assert (calm["phase"], calm["curve"]["values"]) == ("Pruned", [4, 10])


def test_the_error_of_rank_2_is_the_cause_though_it_exits_last(kubectl):
    script = """\
all_reduce(1)
if rank == 2:
    links[0].close()
    time.sleep(2)
    {}["momentum"]
all_reduce(1)
"""
    kubectl.apply(meeting(script, pods=3))
    kubectl.finish()

    status = kubectl.status()
    (attempt,) = status["attempts"]
    line = (MEET + script).splitlines().index('    {}["momentum"]') + 1
    assert (status["phase"], attempt["rank"]) == ("Failed", 2)
    assert attempt["message"].endswith(f"KeyError: 'momentum' (<string>:{line})")
    assert "KeyError" in attempt["log"]
    assert "KeyError" in kubectl.run("logs", attempt["pod"])


def test_two_experiments_with_room_for_three_pods_both_finish(kubectl):
    # No other test asks for much disk, so this takes no room from them.
    node = kubectl.list("nodes", "--selector=!node-role.kubernetes.io/control-plane")[0]
    disk = parse_quantity(node["status"]["allocatable"]["ephemeral-storage"])
    crowded = {
        "pod": {"nodeSelector": {"kubernetes.io/hostname": node["metadata"]["name"]}},
        "resources": {"requests": {"ephemeral-storage": str(disk * 3 // 10)}},
    }
    waits = """\
while rank == 0 and not os.path.exists("/tmp/go"):
    time.sleep(0.1)
"""
    ends = 'print(f"loss={all_reduce(1)}")'
    kubectl.apply(meeting(waits + ends, pods=2, name="first", **crowded))
    kubectl.until(lambda: kubectl.status("first-1")["phase"] == "Running", "both pods to run")
    leader = kubectl.status("first-1")["attempts"][0]["pod"]
    kubectl.apply(meeting(ends, pods=2, name="second", **crowded))
    kubectl.until(lambda: "1 of" in kubectl.status("second-1")["message"], "it to say why it waits")
    kubectl.run("exec", leader, "--", "touch", "/tmp/go")

    for name in ("first", "second"):
        assert kubectl.finish(name)["best"]["value"] == 2
