"""What every scheduler promises. A new scheduler joins by adding its name to SCHEDULERS."""

import math
from dataclasses import replace
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sweeplet.search import (
    Float,
    Observation,
    RemainingBudget,
    Score,
    Space,
    TrialState,
    make_scheduler,
)

SCHEDULERS = [None, "ASHA", "ASHA+GP", "Hyperband", "ASHAStopping", "MedianStopping"]
pytestmark = pytest.mark.parametrize("name", SCHEDULERS)
quick = settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
FAULTS = ["fail", "void", "nan", "delete", "retry"]
LINE = Space([Float(name="x", low=0, high=1)])


def build(name, **options):
    if name == "ASHA+GP":
        return make_scheduler("ASHA", modelled=LINE, **options)
    return make_scheduler(name, **options)


class Search:
    """Drives a scheduler as the operator does, and checks each answer that it gives."""

    def __init__(self, name, *, low, high, eta, trials, fidelity, resumes, parallelism, seed):
        self.build = lambda: build(name, low=low, high=high, eta=eta)
        self.scheduler, self.high, self.parallelism = self.build(), high, parallelism
        self.budget = RemainingBudget(trials=trials, fidelity=fidelity, resumes=resumes)
        self.rng = Random(seed)
        self.trials, self.last, self.lost, self.undisturbed = {}, 0, set(), True
        self.objectives, self.constraints = 1, 0

    def having(self, *states):
        return [trial for trial in self.trials.values() if trial.state in states]

    def change(self, trial, **changes):
        self.trials[trial.number] = replace(trial, **changes)

    def allocate(self, scheduler, slots):
        history = list(self.trials.values())
        return scheduler.allocate(history, last_number=self.last, slots=slots, budget=self.budget)

    def run(self, faults=()):
        for _ in range(5000):
            self.prune()
            self.fill()
            if not (running := self.having(TrialState.RUNNING)):
                return
            fault = self.rng.choice(faults) if faults and self.rng.random() < 0.25 else None
            self.advance(self.rng.choice(running), fault)
        raise AssertionError("the search does not end")

    def fill(self):
        slots = max(0, self.parallelism - len(self.having(TrialState.RUNNING)))
        batch = self.allocate(self.scheduler, slots)
        assert len(batch) <= slots
        for move in batch:
            assert self.allocate(self.build(), 1) == [move]
            self.grant(move)
        assert len(batch) == slots or not self.allocate(self.build(), 1)

    def grant(self, move):
        trial, paid, new = self.trials.get(move.number), 0, move.number > self.last
        if new:
            assert move.number == self.last + 1
            assert move.fidelity == self.scheduler.first_fidelity(move.number)
            point, self.last = {"x": move.number * 0.37 % 1}, move.number
            trial = Observation(number=move.number, point=point, state=None)
        else:
            assert self.scheduler.pauses
            assert trial.state is TrialState.DONE
            assert math.isfinite(trial.rungs[trial.fidelity])
            assert trial.fidelity < move.fidelity
            assert not (self.undisturbed and move.number in self.lost)
            paid = trial.fidelity if self.budget.resumes else 0
        assert move.fidelity in self.scheduler.rungs
        assert move.cost == move.fidelity - paid
        self.change(trial, state=TrialState.RUNNING, fidelity=move.fidelity, losses=())
        self.add(trials=-new, fidelity=-move.cost)
        assert self.budget.trials >= 0
        assert (self.budget.fidelity or 0) >= 0

    def add(self, *, trials=0, fidelity=0):
        left = None if self.budget.fidelity is None else self.budget.fidelity + fidelity
        self.budget = replace(self.budget, trials=self.budget.trials + trials, fidelity=left)

    def prune(self):
        history = list(self.trials.values())
        pruned = self.scheduler.pruned(history, last_number=self.last)
        assert pruned == self.build().pruned(history, last_number=self.last)
        self.lost |= pruned
        for trial in map(self.trials.get, pruned):
            if self.scheduler.pauses:
                assert trial.state is TrialState.DONE
                assert trial.fidelity < self.high
            else:
                assert trial.state is TrialState.RUNNING
                self.change(trial, state=TrialState.DONE, losses=trial.curve[-1][1:])
                self.add(fidelity=self.high - trial.curve[-1][0])
        for trial in self.having(TrialState.RUNNING):
            self.change(trial, cleared=max(trial.rungs, default=0))

    def advance(self, trial, fault):
        self.undisturbed &= fault not in ("delete", "retry")
        if fault == "delete":
            del self.trials[self.rng.choice(list(self.trials))]
        elif fault == "retry":
            for ended in self.having(TrialState.FAILED, TrialState.VOID)[:1]:
                self.change(ended, state=TrialState.RUNNING)
        elif fault in ("fail", "void"):
            self.change(trial, state=TrialState.FAILED if fault == "fail" else TrialState.VOID)
        else:
            self.report(trial, math.inf if fault else round(self.rng.random(), 1))

    def report(self, trial, loss):
        step = trial.fidelity
        if not self.scheduler.pauses:
            stops = {*self.scheduler.rungs, max(1, self.high // 2)}
            step = min(stop for stop in stops if stop > (trial.curve or [(0,)])[-1][0])
        rungs = {**trial.rungs, step: loss} if step in self.scheduler.rungs else trial.rungs
        ended = {"state": TrialState.DONE, "losses": (loss,)} if step == trial.fidelity else {}
        others = (round(self.rng.random(), 1) for _ in range(self.objectives - 1))
        misses = tuple(self.rng.choice([-1, 0, 0.5, math.inf]) for _ in range(self.constraints))
        if self.constraints or self.objectives > 1:
            scores = {**(trial.scores or {}), step: Score((loss, *others), misses)}
            trial = replace(trial, scores=scores, violations=misses)
        self.change(trial, rungs=rungs, curve=(*trial.curve, (step, loss)), **ended)

    def reached_the_top(self):
        return any(math.isfinite(t.rungs.get(self.high, math.inf)) for t in self.trials.values())


@st.composite
def searches(draw, name):
    low = draw(st.sampled_from([1, 2, 3, 7]))
    high = low * draw(st.sampled_from([9, 27, 4, 10, 1, 2, 243, 10**9])) + draw(st.integers(0, 2))
    evaluations = draw(st.sampled_from([3, None, 1.2, 2, 8, 1, 0.5, 0]))
    search = Search(
        name,
        low=low,
        high=high,
        eta=draw(st.sampled_from([3, 2, 4, 10])),
        trials=draw(st.sampled_from([20, 40, 10, 5, 2, 1])),
        fidelity=None if evaluations is None else int(high * evaluations),
        resumes=draw(st.booleans()),
        parallelism=draw(st.sampled_from([3, 1, 8, 50])),
        seed=draw(st.integers(0, 1000)),
    )
    search.objectives, search.constraints = draw(st.sampled_from([(1, 0), (1, 2), (2, 0), (3, 1)]))
    return search


@pytest.mark.slow
@quick
@given(data=st.data())
def test_the_best_trial_reaches_full_fidelity_if_the_budget_allows(name, data):
    search = data.draw(searches(name))
    first, budget = search.scheduler.first_fidelity(1), search.budget
    needed = search.high + (0 if budget.resumes or first == search.high else first)
    search.run()
    assert search.reached_the_top() or budget.fidelity < needed


@pytest.mark.slow
@quick
@given(data=st.data())
def test_it_ends_within_the_budget_whatever_happens_and_goes_on_with_more(name, data):
    search = data.draw(searches(name))
    faults = data.draw(st.sampled_from([FAULTS, FAULTS[:3], ["nan"], ["fail", "retry"]]))
    search.run(faults)
    before = search.last
    search.add(trials=5, fidelity=100 * search.high)
    search.run(faults)
    assert search.last > before


@pytest.mark.slow
@quick
@given(data=st.data())
def test_it_does_not_end_while_there_is_plenty_of_room(name, data):
    search = data.draw(searches(name))
    search.run(FAULTS)
    assert search.budget.trials == 0 or search.budget.fidelity < 2 * search.high


@pytest.mark.parametrize("state", [TrialState.FAILED, TrialState.VOID, TrialState.DONE])
def test_trials_with_no_finite_result_are_never_promoted(name, state):
    scheduler = build(name, low=1, high=9)
    rungs = {1: math.inf if state is TrialState.DONE else 0.5}
    history = [
        Observation(number=n, point={}, state=state, fidelity=1, rungs=rungs) for n in range(1, 10)
    ]
    budget = RemainingBudget(trials=0, fidelity=None, resumes=True)
    assert scheduler.allocate(history, last_number=9, slots=9, budget=budget) == []


@pytest.mark.parametrize("bad", [{"low": 0}, {"low": 10}, {"eta": 1}])
def test_a_range_that_makes_no_sense_is_refused(name, bad):
    with pytest.raises(ValueError, match="1 <= min <= max, and an eta of at least 2"):
        build(name, **{"low": 1, "high": 9} | bad)
