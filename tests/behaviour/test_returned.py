"""What a served function returns is its result, unless it has given one in any other way."""

import pytest

from sweeplet.protocol.pod import RETURNED
from tests.behaviour import rungs
from tests.behaviour.disruptions import FAULTS
from tests.sim.world import prints, template


def returned(value):
    return f'{RETURNED}[[{value}], [""]]'


@pytest.mark.parametrize("workers", [None, {}])
@pytest.mark.parametrize(
    ("output", "value", "reason", "warnings"),
    [
        (returned(3), 3, None, []),
        (returned('"nan"'), None, "Diverged", []),
        (f'{RETURNED}[[1, 2], ["other", "loss"]]', 2, None, []),
        (f'{RETURNED}[[1], ["other"]]', None, "NoMetrics", []),
        (f"loss=0.31\n{returned(0.3149)}", 0.31, None, []),
        (f"loss=1\n{returned(3)}", 1, None, ["AmbiguousMetric"]),
        (f"loss=nan\n{returned(3)}", None, "Diverged", []),
        (f"loss: 95/100\n{returned(3)}", None, "NoMetrics", []),
    ],
)
def test_it_counts_only_where_nothing_was_reported(world, workers, output, value, reason, warnings):
    world.train_with(prints(output))
    world.apply(workers=workers, template=template(command=["train"]))
    world.finish()
    status = world.trial()
    assert (status.value, status.failure and status.failure.reason) == (value, reason)
    assert [w.reason for w in status.warnings if w.reason != "ParameterNotPassed"] == warnings


@pytest.mark.parametrize("store", [{}, rungs.CLAIM])
@pytest.mark.slow
def test_under_asha_it_is_the_value_at_the_granted_step(world, store):
    async def trainer(process):
        await process.work(3)
        process.print(returned(process.params["x"] + 9 / process.fidelity))

    world.train_with(trainer)
    rungs.apply(world, **store)
    world.finish()
    best = world.trial(1)
    assert [(rung.fidelity, rung.value) for rung in best.rungs] == [(1, 10), (3, 4), (9, 2)]
    assert (best.value, best.step, best.counters.attempts, best.warnings) == (2, 9, 3, ())


@pytest.mark.parametrize("fault", ["evicted", "node deleted"])
@pytest.mark.parametrize("reports", [True, False])
@pytest.mark.slow
def test_after_a_resume_it_does_not_stand_in_for_an_earlier_report(world, fault, reports):
    async def trainer(process):
        if not process.files.get("done"):
            process.files["done"] = True
            process.print("loss=1" if reports else "training")
            await process.work(60)
        process.print(returned(3))

    world.train_with(trainer)
    world.apply(**rungs.CLAIM)
    world.run(30)
    FAULTS[fault][0](world, world.pod())
    world.finish()
    assert world.values() == [1 if reports else 3]
