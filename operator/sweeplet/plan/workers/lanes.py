"""How `parallelism` is shared out among workers that run several attempts at once."""

from collections.abc import Iterable, Mapping

from sweeplet.plan.observed.worker import Worker


def count_extra_pods(workers: Iterable[Worker], load: Mapping[str, int], concurrency: int) -> int:
    """Count the further pods' worth of trials in workers from before `concurrency` was lowered."""
    running = (min(each.job.lanes, load.get(each.job.name, 0)) for each in workers)
    return sum(max(0, count - 1) // concurrency for count in running)


def share_out_lanes(workers: Iterable[Worker], parallelism: int) -> dict[str, int]:
    """Return how many lanes each worker may use. The newest gets what the others leave."""
    widths = {}
    for job in sorted((each.job for each in workers), key=lambda job: (job.created_at, job.name)):
        widths[job.name] = max(1, min(job.lanes, parallelism))
        parallelism -= widths[job.name]
    return widths
