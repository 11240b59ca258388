"""How far a search has got, and how far it is expected to go."""

from collections.abc import Sequence

from sweeplet.api.experiment import ExperimentReason, Progress
from sweeplet.api.spec import ExperimentSpec, cache_for_each_spec
from sweeplet.api.trial import INACTIVE, Trial
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.results.trial_summary import count_steps_left
from sweeplet.search_space import build_scheduler

_TRIALS_AVERAGED = 1000


def measure_progress(
    state: ExperimentState, active: Sequence[Trial], *, untrained: int, is_over: bool
) -> Progress:
    """Return how many trials and how much training are done and planned.

    `untrained` is the fidelity that failed and cancelled trials were charged for, and never used.
    """
    spec, ledger = state.spec, state.ledger
    trials = state.budget.last_number if is_over else _count_planned_trials(state)
    if not (ledger and (spec.scheduler or spec.budget.fidelity)):
        return Progress(trials=trials)
    # Fidelity is spent when it is granted, before the work is done.
    ahead = sum(grant.cost for grant in ledger.grants)
    charged = (t for t in active if t.status.phase not in INACTIVE and not t.spec.repeat_of)
    ahead += sum(map(count_steps_left, charged))
    trained = max(0, ledger.spent - ahead - untrained)
    if is_over:
        return Progress(trials=trials, trained=trained, planned=trained)
    planned = _plan_training(state, trials, ledger.spent)
    return Progress(trials=trials, trained=trained, planned=planned and planned - untrained)


def format_progress(progress: Progress, spec: ExperimentSpec, *, ended: int) -> str:
    trials = str(ended) if progress.trials is None else f"{ended}/{progress.trials}"
    if not (spec.fidelity and (training := progress.format_training(spec.fidelity.name))):
        return trials
    is_by_fidelity = spec.budget.fidelity and spec.budget.trials is None
    return training if is_by_fidelity else f"{trials}, {training}"


def _count_planned_trials(state: ExperimentState) -> int | None:
    budget, scheduler = state.budget, build_scheduler(state.spec)
    is_endless = budget.limit is ExperimentReason.TRIAL_LIMIT_REACHED
    allowed = budget.last_number + budget.trials
    if scheduler.max_trials:
        return min(allowed, max(budget.last_number, scheduler.max_trials))
    return None if is_endless else allowed


def _plan_training(state: ExperimentState, trials: int | None, spent: int) -> int | None:
    spec, limits = state.spec, []
    if spec.budget.fidelity:
        limits.append(spec.budget.fidelity)
    if trials is not None:
        usual, to_come = _estimate_cost(spec), trials - state.budget.last_number
        # Only a trial that is promoted can cost more than it has been granted.
        is_owed = build_scheduler(spec).promotes
        limits.append(round(trials * usual if is_owed else spent + to_come * usual))
    return max(spent, min(limits)) if limits else None


@cache_for_each_spec
def _estimate_cost(spec: ExperimentSpec) -> float:
    count = min(spec.budget.trials or _TRIALS_AVERAGED, _TRIALS_AVERAGED)
    return build_scheduler(spec).estimate_cost(count, resumes=spec.checkpoints is not None)
