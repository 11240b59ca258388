"""Search spaces, samplers and schedulers, as pure functions of the trials that exist.

Nothing here knows of Kubernetes or remembers anything between calls, so an operator that restarts
goes on with the same points and promotions as one that never stopped.
"""

from sweeplet.search.dimensions import (
    ActiveWhen,
    Choice,
    Confidence,
    Dimension,
    Float,
    Int,
    fits_type,
    has_default,
)
from sweeplet.search.history import Observation, Score, TrialState, sum_violations
from sweeplet.search.pareto import pareto_front
from sweeplet.search.samplers.registry import make_sampler
from sweeplet.search.samplers.sampler import Sampler, Slot
from sweeplet.search.schedulers.registry import make_scheduler
from sweeplet.search.schedulers.rung_agreement import RungAgreement, measure_agreement
from sweeplet.search.schedulers.scheduler import Allocation, RemainingBudget, Scheduler
from sweeplet.search.score_order import compute_sort_keys
from sweeplet.search.seeds import derive_seed
from sweeplet.search.space import MAX_LISTED, Space, SpaceError
from sweeplet.search.values import JsonValue, Point, value_key
from sweeplet.search.where import WhereError, check_choices

__all__ = [
    "MAX_LISTED",
    "ActiveWhen",
    "Allocation",
    "Choice",
    "Confidence",
    "Dimension",
    "Float",
    "Int",
    "JsonValue",
    "Observation",
    "Point",
    "RemainingBudget",
    "RungAgreement",
    "Sampler",
    "Scheduler",
    "Score",
    "Slot",
    "Space",
    "SpaceError",
    "TrialState",
    "WhereError",
    "check_choices",
    "compute_sort_keys",
    "derive_seed",
    "fits_type",
    "has_default",
    "make_sampler",
    "make_scheduler",
    "measure_agreement",
    "pareto_front",
    "sum_violations",
    "value_key",
]
