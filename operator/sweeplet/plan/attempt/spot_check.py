"""Checks once for each template that a script which stays loaded gives what a fresh one gives.

State that only shifts values, such as a model that is built at load and trained on, causes no tie
and no failure. So one result of a reused process is held back, and its trial runs again in fresh
processes until they explain that result, or leave no doubt that they cannot.
"""

import math
from collections.abc import Sequence
from statistics import fmean

from sweeplet.api.attempt import Attempt, Doubt
from sweeplet.api.outcomes import DISRUPTIONS, Outcome
from sweeplet.api.trial import Trial
from sweeplet.plan.attempt.verdict import Unproven
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedTurn
from sweeplet.results.trial_summary import Reported, list_reported

INCONCLUSIVE = {None, Outcome.STOPPED, Outcome.REQUEUED, Outcome.UNPROVEN, *DISRUPTIONS}
_FRESH_RUNS = 4
_SPREADS = 5
"""Normal noise puts a value further than so many ranges of four others about once in 500 times."""
_ROUNDING = 1e-4


def doubt_sample(
    trial: Trial, turn: ObservedTurn, values: Reported, state: ExperimentState
) -> Unproven | None:
    """Doubt the result that is picked for the check, and each rerun that does not settle it."""
    held = list_held_values(trial.status.attempts)
    if not held and values and turn.is_reused and _is_picked(trial, state):
        message = "It runs again in a fresh process, to check that its script keeps no state"
    elif 0 < len(held) < _FRESH_RUNS and not is_explained(held[0], [*held[1:], values]):
        message = "A fresh process gave another value, so it runs again to tell state from noise"
    else:
        return None
    return Unproven(Doubt.WORKER_SAMPLE, message, from_scratch=True, values=values)


def list_held_values(attempts: Sequence[Attempt]) -> list[Reported]:
    """Return what an open check has seen: the reused process's values, and then the fresh ones'."""
    held: list[Reported] = []
    for attempt in attempts:
        if (
            attempt.outcome not in INCONCLUSIVE
            or attempt.template_hash != attempts[-1].template_hash
        ):
            held = []
        elif attempt.doubt is Doubt.WORKER_SAMPLE and attempt.values:
            held.append(attempt.values)
    return held


def find_refuted(attempts: Sequence[Attempt], values: Reported) -> Reported | None:
    """Return the reused process's values, if this result ends a check that they have failed."""
    held = list_held_values(attempts)
    is_refuted = len(held) >= _FRESH_RUNS and not is_explained(held[0], [*held[1:], values])
    return held[0] if is_refuted else None


def is_explained(reused: Reported, fresh: Sequence[Reported]) -> bool:
    """Whether each objective lies within what rounding and the fresh runs' own noise allow."""
    return all(
        math.isclose(
            value, fmean(runs), rel_tol=_ROUNDING, abs_tol=_SPREADS * (max(runs) - min(runs))
        )
        for value, *runs in zip(reused, *fresh, strict=False)
    )


def _is_picked(trial: Trial, state: ExperimentState) -> bool:
    """Whether it is the first of the results that are being judged now, and none was before it."""
    snapshot = state.snapshot
    earlier = (each for each in snapshot.index.summaries if each.was_sampled)
    if any(each.template_hash == state.template_hash for each in earlier):
        return False
    # A trial that resumed might rightly give another value from scratch.
    candidates = (
        number
        for number, turn in snapshot.attempts.items()
        if isinstance(turn, ObservedTurn)
        and turn.is_reused
        and list_reported(turn.last_values, state.spec)
        and all(
            each.outcome == Outcome.REQUEUED for each in snapshot.live[number].status.attempts[:-1]
        )
    )
    return trial.spec.number == min(candidates, default=None)
