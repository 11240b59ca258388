"""The samplers, by the names that an Experiment uses, and what each of them cannot do."""

from collections.abc import Hashable, Set

from sweeplet.search.dimensions import Choice
from sweeplet.search.samplers.cmaes import CMAESSampler
from sweeplet.search.samplers.gp.sampler import GPSampler
from sweeplet.search.samplers.grid import GridSampler
from sweeplet.search.samplers.priorband import PriorBandSampler
from sweeplet.search.samplers.random import RandomSampler
from sweeplet.search.samplers.sampler import Sampler
from sweeplet.search.samplers.sobol import SobolSampler
from sweeplet.search.samplers.tpe import TPESampler
from sweeplet.search.schedulers.scheduler import Scheduler
from sweeplet.search.space import Space


def make_sampler(
    name: str,
    *,
    space: Space,
    seed: int,
    scheduler: Scheduler | None = None,
    tried: Set[Hashable] = frozenset(),
) -> Sampler:
    """Build a sampler, at no cost. Raises ValueError if it is unknown or does not fit the rest.

    One that learns nothing from results may be given the keys of the `tried` points and no history.
    """
    if type(scheduler) is Scheduler:  # The Experiment names none.
        scheduler = None
    rungs = scheduler.modelled_rungs if scheduler else ()
    match name:
        case "Random":
            return RandomSampler(space=space, seed=seed, tried=tried)
        case "Grid":
            _refuse_priors(name, space)
            return GridSampler(space=space)
        case "Sobol":
            _refuse_priors(name, space)
            return SobolSampler(space=space, seed=seed, tried=tried)
        case "GP":
            return GPSampler(space=space, seed=seed, rungs=rungs)
        case "TPE":
            return TPESampler(space=space, seed=seed, rungs=rungs)
        case "CMAES":
            _check_for_cmaes(space, scheduler)
            return CMAESSampler(space=space, seed=seed)
        case "PriorBand":
            if scheduler is None:
                raise ValueError("PriorBand needs a scheduler; add one, such as ASHA, or use TPE")
            return PriorBandSampler(space=space, seed=seed, scheduler=scheduler)
    raise ValueError(
        f"there is no sampler named {name!r}; use Random, Grid, Sobol, GP, TPE, CMAES or PriorBand"
    )


def _refuse_priors(name: str, space: Space) -> None:
    for dimension in space.dimensions:
        if dimension.prior is not None:
            raise ValueError(
                f"{name} covers the space evenly; remove the prior of {dimension.name}, "
                "or use another sampler"
            )


def _check_for_cmaes(space: Space, scheduler: Scheduler | None) -> None:
    if scheduler is not None:
        raise ValueError("CMAES compares fully trained trials; remove the scheduler, or use TPE")
    for dimension in space.dimensions:
        if dimension.when or isinstance(dimension, Choice):
            kind = "conditional" if dimension.when else "a Choice"
            raise ValueError(f"CMAES cannot search {dimension.name}, which is {kind}; use TPE")
