"""Progress moves with the training done, and ends full."""

from datetime import UTC, datetime

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.kube.api import EXPERIMENT
from sweeplet.operations.status.progress import estimate_progress
from tests.sim.world import NAMESPACE


async def train(process):
    for epoch in range(process.files.get("epoch", 0) + 1, process.fidelity + 1):
        await process.work(12)
        process.print(f"epoch={epoch} loss={process.params['x'] / epoch}")
        process.files["epoch"] = epoch


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheduler", "trials"),
    [
        ({"name": "ASHA"}, 9),
        ({"name": "Hyperband"}, 9),
        ({"name": "ASHAStopping"}, 4),
        ({"name": "MedianStopping"}, 3),
        ({"name": "PBT", "population": 3, "interval": 3}, 20),
    ],
    ids=lambda each: each["name"] if isinstance(each, dict) else "",
)
def test_progress_under_a_scheduler(world, scheduler, trials):
    world.train_with(train)
    world.apply(
        parameters=[{"name": "x", "type": "Float", "min": 1, "max": 2}],
        search={"scheduler": scheduler, "seed": 1},
        fidelity={"name": "epoch", "min": 1, "max": 9},
        checkpoints={"claimName": "files"},
        budget={"trials": trials},
        parallelism=3,
    )
    fractions, columns = [], set()
    while not world.is_finished():
        world.run(10)
        experiment = Experiment.from_api(world.store.get(EXPERIMENT, NAMESPACE, "exp"))
        fractions.append(estimate_progress(experiment, datetime.now(UTC)).fraction)
        columns.add(experiment.status.display.progress)
    moves = [after - before for before, after in zip([0, *fractions], fractions, strict=False)]
    assert all(-0.2 < move < 0.3 for move in moves), fractions
    assert len(columns) > 5
    status = world.status()
    count, spent = status.last_trial_number, status.fidelity.spent
    assert status.display.progress == f"{count}/{count}, epoch {spent}/{spent}"
