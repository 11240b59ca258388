"""The schedulers, by the names that an Experiment uses."""

from sweeplet.search.schedulers.asha import ASHA
from sweeplet.search.schedulers.guided_asha import GuidedASHA
from sweeplet.search.schedulers.hyperband import Hyperband
from sweeplet.search.schedulers.pbt import PBT, rungs_every
from sweeplet.search.schedulers.scheduler import Scheduler, rungs_between
from sweeplet.search.schedulers.stopping import ASHAStopping, MedianStopping
from sweeplet.search.space import Space


def make_scheduler(
    name: str | None,
    *,
    low: int,
    high: int,
    eta: int = 3,
    population: int = 8,
    interval: int = 1,
    modelled: Space | None = None,
) -> Scheduler:
    """Build a scheduler, at no cost. With no name, every trial trains to `high`.

    `modelled` is the space of a search whose sampler is GP. ASHA then ranks by the same model.
    """
    if not 1 <= low <= high or eta < 2:
        raise ValueError("a scheduler needs 1 <= min <= max, and an eta of at least 2")
    match name:
        case None:
            return Scheduler(rungs=(high,), eta=eta)
        case "ASHA" if modelled:
            return GuidedASHA(rungs=rungs_between(low, high, eta), eta=eta, space=modelled)
        case "ASHA":
            return ASHA(rungs=rungs_between(low, high, eta), eta=eta)
        case "Hyperband":
            return Hyperband(rungs=rungs_between(low, high, eta), eta=eta)
        case "ASHAStopping":
            return ASHAStopping(rungs=rungs_between(low, high, eta), eta=eta)
        case "MedianStopping":
            return MedianStopping(rungs=(high,), eta=eta, grace=low)
        case "PBT":
            return PBT(rungs=rungs_every(interval, low, high), population=population)
    raise ValueError(
        f"there is no scheduler named {name!r}; "
        "use ASHA, Hyperband, ASHAStopping, MedianStopping or PBT"
    )
