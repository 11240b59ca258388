"""The part of an Experiment's spec that says what to search, and how."""

import math
import re
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from sweeplet.api.model import Model
from sweeplet.api.plain import SpecModel
from sweeplet.api.rules import Rule
from sweeplet.api.spec_rules import fixed

MAX_SEED = 2**31 - 1
MAX_FIDELITY = 10**12
MAX_ENQUEUED = 256
MAX_CONTENDERS = 8
MAX_FRESH_SEEDS = 32
_MAX_WHOLE = 2**53  # beyond it, JSON numbers lose digits

MetricName = Annotated[
    str,
    Field(min_length=1, max_length=63),
    Rule(
        "must be printable text with no = and no space at either end",
        r"self.matches(r'^[^\x00-\x20\x7f=]([^\x00-\x1f\x7f=]*[^\x00-\x20\x7f=])?$')",
    ),
]
# Not `maximum`: to check a whole number, the API server would cut that limit to 64 bits.
_IN_RANGE = Rule("must be between -1e300 and 1e300", "self >= -1e300 && self <= 1e300")
Bound = Annotated[float, _IN_RANGE]


class Direction(StrEnum):
    MINIMIZE = "Minimize"
    MAXIMIZE = "Maximize"


class Take(StrEnum):
    LAST = "Last"
    BEST = "Best"


class Objective(SpecModel):
    metric: MetricName
    """The name under which the trial prints it, as in `val_loss=0.31`."""
    direction: Direction
    """Whether lower or higher is better."""
    target: Bound | None = None
    """When a trial ends with a value this good, the rest are cancelled."""
    take: Take = Take.LAST
    """Which report is the trial's value: its last, or its best."""

    def loss(self, value: float) -> float:
        """Return the value on a scale where lower is better."""
        return value if self.direction is Direction.MINIMIZE else -value


class Constraint(Model):
    metric: MetricName
    """The name under which the trial prints it. It need not be listed anywhere else."""
    min: Bound | None = None
    """The lowest value that is allowed."""
    max: Bound | None = None
    """The highest value that is allowed."""

    validations = (
        Rule("a constraint needs min, max or both", "has(self.min) || has(self.max)"),
        Rule(
            "min must not be above max", "!has(self.min) || !has(self.max) || self.min <= self.max"
        ),
    )

    def violation(self, value: float | None) -> float:
        """Return how far the value is out of bounds, which is positive only if it is.

        The distance is relative to the bound, so that units do not matter.
        """
        if value is None:
            return math.inf
        below = -math.inf if self.min is None else self.min - value
        above = -math.inf if self.max is None else value - self.max
        return max(below, above) / (max(abs(self.min or 0), abs(self.max or 0)) or 1)


class ParameterType(StrEnum):
    FLOAT = "Float"
    INT = "Int"
    CHOICE = "Choice"


def _cel_whole(field: str) -> str:
    value = f"self.{field}"
    within = f"{value} >= -{_MAX_WHOLE}.0 && {value} <= {_MAX_WHOLE}.0"
    return f"(!has({value}) || ({within} && {value} == double(int({value}))))"


_NAME = "^[A-Za-z_][A-Za-z0-9_./-]*$"
_MAX_NAME = 63


def is_parameter_name(name: str) -> bool:
    return len(name) <= _MAX_NAME and bool(re.fullmatch(_NAME, name))


ParameterName = Annotated[
    str,
    Field(max_length=_MAX_NAME),
    Rule(
        "must be letters, digits and _ . - /, and begin with a letter or _. Drop the dashes of "
        "--lr, since ${params} adds them. Put any other prefix in the command: +lr=${params.lr}",
        f"self.matches('{_NAME}')",
    ),
]
Values = Annotated[tuple[JsonValue, ...], Field(min_length=1, max_length=1000)]


class When(SpecModel):
    parameter: ParameterName
    """A Choice or an Int that is declared earlier."""
    values: Values
    """The values of that parameter with which this one is used."""


class Parameter(SpecModel):
    name: ParameterName
    """Letters, digits and `_ . - /`. The template uses it as `${params.NAME}`."""
    type: ParameterType
    """Float and Int take `min` and `max`; Choice takes `values`."""
    min: Bound | None = None
    """The lowest value, included."""
    max: Bound | None = None
    """The highest value, included."""
    log: bool = False
    """Search on a logarithmic scale."""
    step: Annotated[float, Field(gt=0), _IN_RANGE] | None = None
    """Use only `min`, `min + step` and so on."""
    values: Values | None = None
    """The values of a Choice: any JSON."""
    prior: JsonValue = None
    """Your best guess. The sampler looks there first."""
    confidence: Literal["Low", "Medium", "High"] | None = None
    """How closely to keep to the prior. By default Medium."""
    when: When | None = None
    """Use this parameter only with some values of another."""
    default: JsonValue = None
    """The value that trials used before this parameter was added. It may be out of range."""

    validations = (
        Rule(
            "a Float or an Int needs min and max",
            "self.type == 'Choice' || (has(self.min) && has(self.max))",
        ),
        Rule(
            "a Choice takes values, and not min, max, step or log",
            "self.type != 'Choice' || "
            "!(has(self.min) || has(self.max) || has(self.step) || self.log)",
        ),
        Rule(
            "min must not be above max", "!has(self.min) || !has(self.max) || self.min <= self.max"
        ),
        Rule("a log scale needs min above zero", "!self.log || !has(self.min) || self.min > 0.0"),
        Rule(
            "log and step cannot be combined: drop one, or list the values in a Choice",
            "!self.log || !has(self.step)",
        ),
        Rule(
            "an Int needs whole numbers, of at most 2^53, for min, max and step",
            f"self.type != 'Int' || ({' && '.join(map(_cel_whole, ['min', 'max', 'step']))})",
        ),
        Rule(
            "a Choice needs values, and only a Choice takes them",
            # Arbitrary JSON has no CEL type. Through dyn() a rule can still see that it is there.
            "(self.type == 'Choice') == has(dyn(self).values)",
        ),
        Rule("confidence needs a prior", "!has(self.confidence) || has(dyn(self).prior)"),
    )


class SamplerName(StrEnum):
    RANDOM = "Random"
    GRID = "Grid"
    SOBOL = "Sobol"
    GP = "GP"
    TPE = "TPE"
    CMAES = "CMAES"
    PRIOR_BAND = "PriorBand"


class Sampler(SpecModel):
    name: SamplerName
    """Random, Grid and Sobol ignore results. GP, TPE, CMAES and PriorBand learn from them."""


BLIND_SAMPLERS = (SamplerName.RANDOM, SamplerName.GRID, SamplerName.SOBOL)
"""Those whose points do not depend on results."""


class SchedulerName(StrEnum):
    ASHA = "ASHA"
    HYPERBAND = "Hyperband"
    ASHA_STOPPING = "ASHAStopping"
    MEDIAN_STOPPING = "MedianStopping"
    PBT = "PBT"


class Scheduler(SpecModel):
    name: SchedulerName
    """ASHA and Hyperband pause trials at rungs and promote the best. PBT breeds new trials from
    the best checkpoints. The others stop the worst."""
    eta: Annotated[int, Field(ge=2, le=100)] | None = None
    """The best 1/eta of the trials at a rung go on to eta times its fidelity. By default 3."""
    population: Annotated[int, Field(ge=2, le=1000)] | None = None
    """For PBT, how many trials make a generation. By default 8."""
    interval: Annotated[int, Field(ge=1, le=MAX_FIDELITY)] | None = None
    """For PBT, how much fidelity each generation trains for."""

    validations = (
        Rule(
            "PBT needs an interval, such as 5 epochs, and takes no eta",
            "self.name != 'PBT' || (has(self.interval) && !has(self.eta))",
        ),
        Rule(
            "only PBT takes population and interval: remove them",
            "self.name == 'PBT' || !(has(self.population) || has(self.interval))",
        ),
        Rule(
            "MedianStopping has no rungs: remove eta",
            "self.name != 'MedianStopping' || !has(self.eta)",
        ),
    )


class WarmStart(Model):
    experiment: Annotated[str, Field(max_length=48, pattern="^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")]
    """The name of an Experiment in the same namespace."""


class Confirm(Model):
    top: Annotated[int, Field(ge=1, le=MAX_CONTENDERS)] = 3
    """How many of the leading points to train again."""
    seeds: Annotated[int, Field(ge=2, le=MAX_FRESH_SEEDS)] = 4
    """How many fresh seeds each gets. It is rounded up to a multiple of `search.repeats`."""


class Search(SpecModel):
    sampler: Sampler | None = None
    """What chooses each trial's parameters. By default GP, or Random with no objective, or
    PriorBand with priors, one objective and a `fidelity` under ASHA, Hyperband or ASHAStopping.
    `status.sampler` says which."""
    scheduler: Scheduler | None = None
    """What decides how far each trial trains. By default all go to `fidelity.max`."""
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    """Run each point as this many trials, under the same seeds. The search sees their mean.
    With ASHA and no `fidelity`, only contenders get all of them."""
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] | None = None
    """Seeds the sampler and the trials. By default it is derived from the Experiment's UID."""
    where: Annotated[str, Field(min_length=1, max_length=1024)] | None = None
    """Try only the points that pass this CEL expression, such as `width % heads == 0`."""
    enqueue: Annotated[tuple[dict[str, JsonValue], ...], Field(max_length=MAX_ENQUEUED)] = ()
    """Parameter sets to run next, within the budget. Each entry runs once; add more at any time."""
    warm_start: Annotated[tuple[WarmStart, ...], Field(max_length=16)] | None = None
    """Experiments whose results are imported, once, for the sampler to learn from."""
    confirm: Confirm | None = None
    """When the search is over, train its leaders again on fresh seeds, outside the budget. Their
    means then decide `status.best`. It can be added or changed at any time."""

    validations = tuple(map(fixed, ("scheduler", "repeats", "seed")))


class Fidelity(SpecModel):
    name: MetricName
    """What the trial calls its steps, such as `epoch`."""
    min: Annotated[int, Field(ge=1, le=MAX_FIDELITY)] = 1
    """No trial is paused or stopped before this."""
    max: Annotated[int, Field(ge=1, le=MAX_FIDELITY)]
    """Full training. Raising it continues the best trials. See `${trial.fidelity}`."""

    validations = (Rule("min must not be above max", "self.min <= self.max"),)
