"""Capture all that a release stores from the local cluster, once for each release.

In a checkout of the release, with that release installed: python -m tests.stored.capture RELEASE
"""

import json
import sys
from pathlib import Path

from tests.e2e.kubectl import Kubectl, open_namespace
from tests.e2e.manifests import experiment
from tests.sim.world import grid
from tests.stored import pins
from tests.stored.capture_archives import capture_archives

WAITS = "echo loss=9; sleep 600 & wait"
FAILS = "echo loss=${params.x}; [ ${params.x} != 2 ] || { echo 'no such column'; exit 1; }"
EPOCHS = """
trap 'exit 143' TERM
for epoch in 1 2 3; do echo epoch=$epoch loss=${params.x}; sleep 2; done
"""
REPEATS = {"sampler": {"name": "Grid"}, "repeats": 2}
ENQUEUE = {"enqueue": [{"x": 7}, {"x": 7}]}
CLAIM = {"claimName": "store"}
TWO = [{"metric": "loss", "direction": "Minimize"}, {"metric": "speed", "direction": "Maximize"}]
PYTHON = {"image": "localhost/sweeplet:dev"}
WARM_START = {"sampler": {"name": "Grid"}, "warmStart": [{"experiment": "cleaned"}]}
WAITS_LATER = f"""
touch $SWEEPLET_CHECKPOINT_DIR/model
if [ $SWEEPLET_FIDELITY = 1 ]; then echo loss=${{params.x}}; else {WAITS}; fi
"""
PBT = {
    "parameters": [{"name": "x", "type": "Float", "min": 1, "max": 4}],
    "search": {"scheduler": {"name": "PBT", "population": 2, "interval": 1}},
    "fidelity": {"name": "epoch", "max": 2},
}


def halving(scheduler, size):
    search = {"sampler": {"name": "Grid"}, "scheduler": {"name": scheduler}}
    return grid(size) | {"search": search, "fidelity": {"name": "epoch", "max": 3}}


MANIFESTS = [
    experiment("echo ${params.typo}", name="invalid"),
    experiment(WAITS, name="running", **grid(3), parallelism=2, checkpoints=CLAIM),
    experiment(WAITS, name="stopping", pod={"terminationGracePeriodSeconds": 60}),
    experiment(WAITS, name="suspended", pod={"terminationGracePeriodSeconds": 0}),
    experiment(name="unschedulable", pod={"nodeSelector": {"gpu": "none"}}),
    experiment(FAILS, name="halted", **halving("ASHA", 4), failurePolicy={"maxFailed": 0}),
    experiment(name="pruned", **halving("Hyperband", 3), budget={"fidelity": 20}),
    experiment(FAILS, name="dismissed", **grid(2), failurePolicy={"retries": 1, "backoff": "1s"}),
    experiment("exit 1", name="failed"),
    experiment("echo loss=${params.x} speed=${params.x}", name="front", **grid(2), objectives=TWO),
    experiment(name="repeats", **grid(2) | {"search": REPEATS}, parallelism=2),
    experiment(name="enqueued", **grid(9) | {"search": ENQUEUE}, budget={"trials": 3}),
    experiment(EPOCHS, name="stopped-early", **halving("ASHAStopping", 4)),
    experiment(name="promoted", **halving("ASHA", 3), checkpoints=CLAIM),
    experiment(WAITS, name="on-workers", **grid(2), workers={}, container=PYTHON),
    experiment(WAITS, name="on-two-pods", podsPerTrial=2, checkpoints=CLAIM),
    experiment(WAITS_LATER, name="breeding", **PBT, checkpoints=CLAIM),
    experiment(name="cleaned", **grid(2), checkpoints=CLAIM | {"keep": 1}),
]
WARM = experiment(name="warm", **grid(3) | {"search": WARM_START})


def capture_objects(kubectl):
    kubectl.claim("store")
    for manifest in MANIFESTS:
        kubectl.apply(manifest)
    for name in ("halted", "pruned", "dismissed", "failed", "front"):
        kubectl.finish(name, timeout=300)
    for name in ("repeats", "enqueued", "stopped-early", "promoted", "cleaned"):
        kubectl.finish(name, timeout=300)
    kubectl.apply(WARM)
    kubectl.finish("warm")
    for trial in ("on-workers-1", "on-two-pods-1", "breeding-3"):
        kubectl.reporting(trial)
    kubectl.run("annotate", "swtrial", "failed-1", "sweeplet.dev/retry=memory=64Mi,env.A=1")
    kubectl.run("annotate", "swtrial", "dismissed-2", "stopping-1", "sweeplet.dev/stop=true")
    kubectl.patch("suspended", suspend=True)
    kubectl.run("delete", "pod", kubectl.reporting("running-1")["pod"], "--now")
    kubectl.reporting("running-1", attempt=2)
    for name in ("failed", "dismissed"):
        kubectl.finish(name)
    kubectl.until(lambda: kubectl.outcomes("suspended-1") == ["Stopped"], "the suspension")
    for body in (objects := kubectl.list("swexp,swtrial")):
        body["metadata"].pop("annotations", None)
    return objects


def main(release):
    here = Path(__file__).parent
    with open_namespace(Kubectl("stored")) as kubectl:
        lines = ",\n".join(map(json.dumps, capture_objects(kubectl)))
    (here / f"{release}.json").write_text(f"[\n{lines}\n]\n")
    with open_namespace(Kubectl("archived")) as kubectl:
        capture_archives(kubectl, here / "archives" / release)
    (here / f"pinned/{release}.json").write_text(json.dumps(pins.derive_all(), indent=2) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
