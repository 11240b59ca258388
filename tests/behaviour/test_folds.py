"""`${trial.repeat}`, and ASHA over a point's seeds or folds."""

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import RepeatPurpose
from sweeplet.kube.api import EXPERIMENT, TRIAL
from sweeplet.workload.new_trial import build_manifest, build_repeat
from tests.sim.world import grid, template

BY_FOLD = template(command=["train", "${params}", "--fold=${trial.repeat}"])


async def cross_validate(process):
    """Each fold is harder than the last by 100, which is more than any two points differ."""
    await process.work(1)
    process.print(f"loss={process.params['x'] + 100 * int(process.env['SWEEPLET_REPEAT'])}")


def train_again(world, number):
    experiment = Experiment.from_api(world.store.get(EXPERIMENT, "ml", "exp"))
    original = next(each for each in world.trials() if each.spec.number == number)
    trial = build_repeat(experiment, 100_001, original, RepeatPurpose.RERUN)
    world.store.create(TRIAL, build_manifest(experiment, trial))
    world.run(1)
    return world.finish()


@pytest.mark.parametrize("workers", [None, {}])
def test_each_trial_is_told_its_fold_and_needs_no_seed(world, workers):
    world.train_with(cross_validate)
    spec = grid(2) | {"search": {"sampler": {"name": "Grid"}, "repeats": 2}}
    world.apply(**spec, template=BY_FOLD, workers=workers)
    world.finish()
    status = train_again(world, 4)
    assert (world.values(), status.warnings) == ([1, 101, 2, 102, 102], ())
    folds = [p.argv[-1] for p in world.cluster.processes if p.trial]
    assert folds == [f"--fold={n}" for n in (0, 1, 0, 1, 1)]
