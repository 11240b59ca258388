"""Random schedules of faults and edits, each compared with a run that had none.

python -m tests.proof.schedules --runs 100 --seed 7
"""

import argparse
import logging
import math
import random
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache

from sweeplet.kube.api import EXPERIMENT
from tests.proof.faults import (
    BLINDING,
    EDITS,
    GPUS,
    HARMLESS,
    ON_SEVERAL_PODS,
    ON_WORKERS,
    REORDERING,
    delete_a_trial,
    orphan_and_apply,
)
from tests.sim.world import World, grid, template

X = [{"name": "x", "type": "Float", "min": 1, "max": 4}]
SEARCHES = {
    "Grid": grid(4),
    "Random": {"parameters": X, "search": {"sampler": {"name": "Random"}}, "budget": {"trials": 4}},
    "TPE": {"parameters": X, "search": {"sampler": {"name": "TPE"}}, "budget": {"trials": 12}},
    "GP": {"parameters": X, "search": {"sampler": {"name": "GP"}}, "budget": {"trials": 9}},
    **{
        name: {
            "parameters": X,
            "search": {"sampler": {"name": sampler}, "scheduler": {"name": name, **eta}},
            "fidelity": {"name": "epoch", "max": 4},
            "budget": budget,
        }
        for name, sampler, eta, budget in [
            ("ASHA", "PriorBand", {"eta": 2}, {"fidelity": 12}),
            ("Hyperband", "Random", {"eta": 2}, {"trials": 5}),
            ("ASHAStopping", "Random", {"eta": 2}, {"fidelity": 14}),
            ("MedianStopping", "Random", {}, {"trials": 5}),
            ("PBT", "Random", {"population": 3, "interval": 2}, {"fidelity": 14}),
        ]
    },
}
SEARCHES["Constrained"] = SEARCHES["ASHA"] | {
    "objectives": [{"metric": metric, "direction": "Minimize"} for metric in ("loss", "ms")],
    "constraints": [{"metric": "ms", "max": 3.5}],
}
SEARCHES["BOHB"] = SEARCHES["Hyperband"] | {
    "search": SEARCHES["Hyperband"]["search"] | {"sampler": {"name": "TPE"}},
    "budget": {"trials": 14},
}
SEARCHES["LongGrid"] = grid(10)
WEIGHTS = (12, 5, 1, 1, 4, 3, 2, 1, 3, 2, 0, 0)
WEIGHTS_ON_WORKERS = (4, 3, 1, 0, 4, 2, 2, 1, 3, 1, 0, 5)
IN_ANY_ORDER = ("Grid", "Random", "LongGrid")
IN_TURN = ("TPE", "GP", "ASHA", "Hyperband", "PBT", "Constrained", "BOHB")
"""These give the same results only at parallelism 1. When a stop lands depends on timing."""


@dataclass(frozen=True)
class Setup:
    search: str = "Grid"
    parallelism: int = 2
    checkpoints: bool = False
    sigterm_exit_code: int = 0
    workers: bool = False
    epoch_seconds: float = 1.5
    pods: int = 1
    room: float = math.inf
    """For how many pods, on each of the two nodes."""

    def start(self, world):
        world.train_with(self.train)
        for node in world.cluster.nodes.values():
            node.room = self.room
        spec, has_store = SEARCHES[self.search], self.checkpoints or self.search == "PBT"
        world.apply(
            **spec | {"search": spec["search"] | {"seed": 5}},
            parallelism=self.parallelism,
            checkpoints={"claimName": "store", "keep": 1} if has_store else None,
            logs={"keep": True} if self.checkpoints else None,
            podsPerTrial=self.pods if self.pods > 1 else None,
            workers={} if self.workers else None,
            template=template(command=["train"], resources=GPUS),
            failurePolicy={"retries": 1, "backoff": "1s", "maxConsecutiveFailed": 100},
            timeouts={"nodeLost": "1m"},
        )

    async def train(self, process):
        """The loss falls to x. From 2 to 2.3 it always crashes, in its last pod's second epoch."""
        process.sigterm_exit_code = self.sigterm_exit_code
        x, last = process.params["x"], process.fidelity or 3
        await process.meet()
        for epoch in range(min(process.files.get("epoch", 0) + 1, last), last + 1):
            await process.work(self.epoch_seconds)
            if 2 <= x < 2.3 and epoch == 2 and process.rank == process.pods - 1:
                return 1
            await process.meet()
            process.print(f"epoch={epoch} loss={x + 3 - epoch} ms={5 - x}")
            if process.rank == 0:
                process.files["epoch"] = epoch


def results(world):
    return {
        t.spec.number: (
            t.spec.parameters,
            t.spec.seed,
            t.status.phase,
            t.status.value,
            t.status.rungs,
        )
        for t in world.trials()
        if not t.spec.repeat_of
    }


@cache
def without_faults(setup):
    with World() as world:
        setup.start(world)
        world.finish()
        return results(world)


def has_counted_deletions(world):
    status, trials = world.status(), [trial for trial in world.trials() if trial.spec.number]
    repeats = status.trials.repeats or 0
    return len(trials) - repeats + status.trials.deleted == status.last_trial_number


def has_a_pod_for_each_job(world):
    pods = {life.job["metadata"]["name"] for life in world.cluster.pods.values() if life.job}
    return pods.issuperset(world.jobs())


def settle(world, setup, *, comparable=True):
    """Once the faults stop it finishes, with the usual results, and then writes nothing."""
    for trial in world.trials():
        if trial.status.phase == "Cancelled" and not trial.spec.repeat_of:
            world.annotate(trial.spec.number, retry="true")
    world.finish()
    # If the watch missed a deletion, a finished search learns of it from the next audit.
    world.until(lambda: has_counted_deletions(world) and has_a_pod_for_each_job(world), within=660)
    status = world.finish()
    assert status.trials.paused == status.trials.pending == 0, "a trial is stranded"
    assert not status.trials.withdrawn, "an edit that changed no value has outdated results"
    if comparable:
        expected, found = without_faults(setup), results(world)
        assert found == {number: expected[number] for number in found}, "other results"
        assert len(found) + status.trials.deleted == len(expected)
    world.run(90)
    version = world.store.version
    world.run(700)
    assert world.store.version == version, "it goes on writing"
    assert not any(pod.is_running for pod in world.cluster.pods.values())


def crashed_only_while_resuming(trial):
    """By design, that teaches a sampler less than the same crash in a run with no faults."""
    crashes = [attempt for attempt in trial.status.attempts if attempt.outcome == "Error"]
    return crashes and all(attempt.was_resuming for attempt in crashes)


def play(setup, faults):
    with World() as world:
        setup.start(world)
        for seconds, fault, n in faults:
            world.run(seconds)
            fault(world, n)
        world.run(401)
        world.until(lambda: not world.restoring)
        world.operator.api.mishaps.clear()
        for node in world.cluster.nodes.values():
            node.refusals = 0
        world.finish()
        in_order = setup.parallelism == 1 and all(
            fault in HARMLESS + ON_WORKERS + ON_SEVERAL_PODS for _, fault, _ in faults
        )
        # A second operator may grant a promotion twice, which wastes budget but never exceeds it.
        in_order &= world.invariants.one_leader or setup.search in ("TPE", "GP")
        in_order &= not any(map(crashed_only_while_resuming, world.trials()))
        comparable = setup.search in IN_ANY_ORDER + (IN_TURN if in_order else ())
        comparable &= not any(fault in EDITS for _, fault, _ in faults)
        # Only the status, which an orphaning delete loses, knows the points of deleted Trials.
        forgets = {delete_a_trial, orphan_and_apply} <= {fault for _, fault, _ in faults}
        comparable &= not ((forgets or world.has_lost_a_point) and setup.search.endswith("Grid"))
        settle(world, setup, comparable=comparable)
        was_watching = not any(fault in BLINDING for _, fault, _ in faults)
        experiment = world.store.get(EXPERIMENT, "ml", "exp")
        world.invariants.usage.check_end(experiment, was_watching=was_watching)


def draw(seed):
    """Of four seeds in a row, one is on workers and one on several pods.

    Hypothesis would draw others after any change to the source, whose constants it reads.
    """
    rng, workers, several_pods = random.Random(seed), seed % 4 == 1, seed % 4 == 2
    search = rng.choices(list(SEARCHES), WEIGHTS_ON_WORKERS if workers else WEIGHTS)[0]
    ordered = search in IN_TURN and rng.random() < 0.5
    setup = Setup(
        search, 1 if ordered else rng.randint(1, 3), rng.random() < 0.5, rng.choice([0, 143])
    )
    edits = EDITS * 3 if rng.random() < 0.3 else ()
    harmless = HARMLESS
    if workers:  # Queues form only behind short attempts.
        setup = replace(setup, workers=True, epoch_seconds=rng.choice([0.1, 0.1, 1.5]))
        harmless += ON_WORKERS * 2
    if several_pods:
        setup = replace(setup, pods=rng.choice([2, 2, 3]), room=rng.choice([2, math.inf]))
        harmless += ON_SEVERAL_PODS * 2
    kinds = harmless if ordered else harmless + REORDERING + edits
    return setup, [
        (rng.choice([0, 0.02, 0.1, 0.4, 1, 1.7, 3, 5]), rng.choice(kinds), rng.randrange(60))
        for _ in range(rng.randint(rng.choice([1, 4, 8]), 16))
    ]


def fails(setup, faults):
    try:
        play(setup, faults)
    except Exception:
        return True
    return False


def check(seed):
    """Play a seed's schedule. If it fails, say which of its faults are needed for that."""
    setup, faults = draw(seed)
    try:
        play(setup, faults)
    except Exception as error:
        for index in reversed(range(len(faults))):
            fewer = faults[:index] + faults[index + 1 :]
            faults = fewer if fails(setup, fewer) else faults
        steps = ", ".join(f"({wait}, {fault.__name__}, {n})" for wait, fault, n in faults)
        error.add_note(f"Seed {seed} fails as: play({setup}, [{steps}])")
        raise


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1000, help="the first run's seed")
    options = parser.parse_args()
    logging.getLogger("sweeplet").propagate = False
    with ProcessPoolExecutor() as pool:
        runs = [pool.submit(check, options.seed + n) for n in range(options.runs)]
        errors = 0
        for error in filter(None, (run.exception() for run in runs)):
            print(*traceback.format_exception_only(error), sep="", flush=True)
            errors += 1
    print(f"{options.runs - errors} of {options.runs} schedules passed")
    sys.exit(errors > 0)
