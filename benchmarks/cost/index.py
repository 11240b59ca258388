"""What a long search works out from all of its Trials, just after one of them has a result."""

import gc
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from random import Random
from statistics import median
from time import process_time

from benchmarks.cluster.lab import Row
from sweeplet.api.spec import MAX_IMPORTED, MAX_TRIALS, ExperimentSpec
from sweeplet.api.trial import ImportedResult, Phase, Trial
from sweeplet.results.imported import Imported
from sweeplet.results.trial_index import TrialIndex
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.search import Observation, TrialState
from tests.sim.world import manifest

_CALLS = 15
_SPACE = [{"name": "x", "type": "Float", "min": 0, "max": 1}]


def _build_spec(**search: object) -> ExperimentSpec:
    body = manifest(parameters=_SPACE, search=search, budget={"trials": MAX_TRIALS})
    return ExperimentSpec.model_validate(body["spec"])


def _observe(number: int, x: float, loss: float) -> Observation:
    return Observation(number=number, point={"x": x}, state=TrialState.DONE, losses=(loss,))


def _build_index(spec: ExperimentSpec) -> TrialIndex:
    """With repeats, the best third of the points have each further one."""
    body = {"metadata": {"name": "t"}, "spec": {"experiment": "e", "number": 1, "seed": 1}}
    trial = Trial.model_validate(body | {"spec": body["spec"] | {"parameters": {}}})
    blank = TrialSummary.of(trial, spec, b"")
    done = replace(blank, phase=Phase.SUCCEEDED, succeeded_at=datetime.now(UTC))
    rng, summaries = Random(0), list[TrialSummary]()
    while len(summaries) < MAX_TRIALS:
        point, x = len(summaries) + 1, rng.random()
        for repeat in (n for n in range(spec.search.repeats) if x < 3**-n):
            number = point + repeat
            seen = _observe(number, x, rng.gauss(x, 0.01))
            summaries.append(
                replace(done, number=number, point=point, repeat=repeat, observation=seen)
            )
    return TrialIndex(spec, summaries[:MAX_TRIALS])


def _time(work: str, index: TrialIndex, call: Callable[[TrialIndex], object], limit: float) -> Row:
    rng, seconds = Random(0), []
    for _ in range(_CALLS):
        old = rng.choice(index.summaries)
        new = replace(old, observation=replace(old.observation, losses=(rng.random(),)))
        began = process_time()
        call(index := index.apply_changes([old], [new]))
        seconds.append(process_time() - began)
    usual = median(seconds)
    measured = f"{usual * 1000:.0f} ms; {seconds[0] * 1000:.0f} ms at first"
    return Row(work, measured, "", f"{limit * 1000:.0f} ms", usual <= limit)


def index_views() -> Iterator[Row]:
    gc.set_threshold(20_000)  # As in the operator.
    index = _build_index(_build_spec(repeats=5, scheduler={"name": "ASHA"}))
    name = f"ASHA over 5 repeats at {MAX_TRIALS:,} trials"
    yield _time(
        f"{name}: a batch",
        index,
        lambda each: each.halving.choose(slots=8, trials=1000, new_points=1000),
        0.1,
    )
    yield _time(f"{name}: what the sampler sees", index, lambda each: each.sampler_history, 0.3)
    index = _build_index(_build_spec())
    result = ImportedResult(metrics={})
    tried = (each.observation for each in index.summaries[-MAX_IMPORTED:])
    index = index.replace_imported(
        Imported(name=str(o.number), origin="", point=o.point, result=result, observation=o)
        for o in tried
    )
    work = f"The best of {MAX_IMPORTED:,} imports, all tried again among {MAX_TRIALS:,} trials"
    yield _time(work, index, lambda each: each.best_import, 0.02)
