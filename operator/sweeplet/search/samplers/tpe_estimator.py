"""Optuna's TPE as a function of some trials and a seed. The only module that imports Optuna.

Optuna sees indexes and positions on the unit interval, never the user's values: it would confuse
True with 1, warn about lists, and lose precision on very wide or very fine ranges.
"""

import math
from collections import deque
from collections.abc import Container, Hashable, Sequence
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import TPESampler
from optuna.storages import InMemoryStorage
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from sweeplet.search.dimensions import Choice, Dimension
from sweeplet.search.space import Space
from sweeplet.search.values import JsonValue, Point

# With more steps than this, a range is as good as continuous, and much cheaper to model that way.
_MAX_STEPS = 32


class ParzenEstimator:
    """A model of the ended trials, where a failure has an infinite loss, and the running ones."""

    def __init__(
        self,
        space: Space,
        ended: Sequence[tuple[Point, float]],
        running: Sequence[Point],
        *,
        max_running: int,
    ) -> None:
        self._space = space
        self._free = [d for d in space.dimensions if d.count != 1]
        self._distributions = {d.name: _build_distribution(d) for d in self._free}
        # Parameters under one condition are modelled together, from the trials that have them.
        self._groups: dict[Hashable, dict[str, BaseDistribution]] = {}
        for d in self._free:
            self._groups.setdefault(_get_group_key(d), {})[d.name] = self._distributions[d.name]
        self._running = deque(map(self._encode, running[-max_running:]), maxlen=max_running)
        # Optuna calls the best tenth good, even if they failed, and would then seek out failures.
        # When successes are that rare, failures go in as running trials, which are never good.
        rare = 10 * sum(math.isfinite(loss) for _, loss in ended) < len(ended)
        self._ended = [
            self._build_trial(
                number, self._encode(point), None if rare and math.isinf(loss) else loss
            )
            for number, (point, loss) in enumerate(ended)
        ]

    def add_running(self, point: Point) -> None:
        """Count a point as running, in place of the oldest if there are `max_running` already."""
        self._running.append(self._encode(point))

    def propose(self, *, seed: int, candidates: int) -> Point:
        """Return the most promising of `candidates` draws from around the good trials."""
        running = enumerate(self._running, start=len(self._ended))
        trials = self._ended + [
            self._build_trial(number, params, None) for number, params in running
        ]
        sampler = TPESampler(
            seed=seed,
            n_startup_trials=0,
            n_ei_candidates=candidates,
            multivariate=True,
            constant_liar=True,
        )
        study = Study("search", _FixedTrials(trials), sampler)
        new = self._build_trial(len(trials), {}, None)
        params: dict[str, float] = {}

        def choose(dimension: Dimension) -> JsonValue:
            if dimension.count == 1:
                return dimension.at(0)
            if dimension.name not in params:
                params.update(
                    sampler.sample_relative(study, new, self._groups[_get_group_key(dimension)])
                )
            return _decode(dimension, params[dimension.name])

        return self._space.build(choose)

    def _encode(self, point: Point) -> dict[str, float]:
        return {d.name: _encode(d, point[d.name]) for d in self._free if d.name in point}

    def _build_trial(
        self, number: int, params: dict[str, float], loss: float | None
    ) -> FrozenTrial:
        return FrozenTrial(
            number=number,
            trial_id=number,
            state=TrialState.RUNNING if loss is None else TrialState.COMPLETE,
            value=loss,
            params=params,
            distributions=self._distributions,
            datetime_start=None,
            datetime_complete=None,
            user_attrs={},
            system_attrs={},
            intermediate_values={},
        )


class _FixedTrials(InMemoryStorage):
    """A storage of one study that cannot change.

    Filling an ordinary one would copy every trial, and log a line that only a setting for the
    whole process can silence.
    """

    def __init__(self, trials: list[FrozenTrial]) -> None:
        super().__init__()
        self._fixed = trials

    def get_study_id_from_name(self, study_name: str) -> int:
        return 0

    def get_study_directions(self, study_id: int) -> list[StudyDirection]:
        return [StudyDirection.MINIMIZE]

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        return [trial for trial in self._fixed if states is None or trial.state in states]

    def set_trial_system_attr(self, trial_id: int, key: str, value: Any) -> None:
        """Drop the note that TPE leaves for other processes, since there are none."""


def _get_group_key(dimension: Dimension) -> Hashable:
    return dimension.when and (dimension.when.parameter, dimension.when.keys)


def _has_few_even_steps(dimension: Dimension) -> bool:
    if isinstance(dimension, Choice) or dimension.log:
        return False
    return dimension.count is not None and dimension.count <= _MAX_STEPS


def _build_distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice):
        return CategoricalDistribution(range(dimension.count))
    if dimension.count is not None and _has_few_even_steps(dimension):
        return IntDistribution(0, dimension.count - 1)
    return FloatDistribution(0.0, 1.0)


def _encode(dimension: Dimension, value: JsonValue) -> float:
    if isinstance(dimension, Choice) or _has_few_even_steps(dimension):
        return dimension.index(value)
    return dimension.to_unit(value)


def _decode(dimension: Dimension, param: float) -> JsonValue:
    if isinstance(dimension, Choice) or _has_few_even_steps(dimension):
        return dimension.at(int(param))
    return dimension.from_unit(param)
