"""The scheduler contract, for the one scheduler whose moves are all new trials."""

import math
from dataclasses import replace
from random import Random

import pytest

from sweeplet.search import (
    Choice,
    Float,
    Int,
    Observation,
    RemainingBudget,
    Space,
    TrialState,
    make_scheduler,
)

SPACE = Space(
    [
        Float(name="lr", low=1e-4, high=1, log=True),
        Int(name="batch", low=1, high=3),
        Choice(name="width", values=(8, 16)),
    ]
)


def search(seed, faults):
    """Drives PBT to its end as the operator does, and checks each answer."""
    rng = Random(seed)
    high, parallelism = rng.choice([4, 7, 12]), rng.choice([1, 3, 50])
    pbt = make_scheduler("PBT", low=1, high=high, interval=3, population=rng.choice([2, 5, 8]))
    fidelity = rng.choice([None, high, 2 * high + 1, 100])
    budget = RemainingBudget(trials=rng.choice([4, 9, 60]), fidelity=fidelity, resumes=True)
    trials, last = {}, 0
    for _ in range(2000):
        history = list(trials.values())
        running = [each for each in history if each.state is TrialState.RUNNING]
        slots = max(0, parallelism - len(running))
        batch = pbt.allocate(history, last_number=last, slots=slots, budget=budget)
        for move in batch:
            history = list(trials.values())
            assert pbt.allocate(history, last_number=last, slots=1, budget=budget) == [move]
            point, parent, start = SPACE.draw(rng), None, move.fidelity - move.cost
            children = pbt.propose_children(
                history, SPACE, last_number=last, budget=budget, seed=seed
            )
            assert (children is None) == (start == 0)
            if children is not None:
                child = children[0]
                point, parent = child.point, child.parent.number
                assert parent in pbt.find_needed_checkpoints(history)
                assert math.isfinite(trials[parent].rungs[start])
                assert move.cost == move.fidelity - trials[parent].fidelity
                assert point["width"] == child.parent.point["width"]
                assert (point != child.parent.point, SPACE.find_error(point)) == (
                    child.explores,
                    None,
                )
            last = move.number
            trials[last] = Observation(
                number=last,
                point=point,
                state=TrialState.RUNNING,
                fidelity=move.fidelity,
                parent=parent,
                inherited=start,
            )
            left = None if budget.fidelity is None else budget.fidelity - move.cost
            budget = replace(budget, trials=budget.trials - 1, fidelity=left)
            assert min(budget.trials, left or 0) >= 0
        if batch:
            continue
        if not running:
            return pbt.has_ended(history), budget
        trial, fault = rng.choice(running), rng.choice(faults) if rng.random() < 0.4 else None
        if fault == "delete":
            del trials[rng.choice(list(trials))]
        elif isinstance(fault, TrialState):
            trials[trial.number] = replace(trial, state=fault)
        else:
            rungs = {trial.fidelity: fault or rng.random()}
            trials[trial.number] = replace(trial, state=TrialState.DONE, rungs=rungs)
    pytest.fail("the search does not end")


def test_one_line_reaches_full_fidelity_if_the_budget_allows():
    assert all(search(seed, [None])[0] for seed in range(60))


def test_whatever_happens_it_ends_only_at_full_fidelity_or_with_the_budget():
    for seed in range(150):
        ended, left = search(seed, ["delete", TrialState.FAILED, TrialState.VOID, math.inf])
        assert ended or left.trials == 0 or left.fidelity < 3, seed
