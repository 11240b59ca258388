"""Print each measurement as a row of a Markdown table, and exit non-zero if a target is missed."""

import argparse
import asyncio
import sys

from benchmarks import local
from benchmarks.cluster import archives, code, footprint, loud, restart, scale, speed, workers
from benchmarks.cluster.lab import lab


async def _without_a_cluster(_):
    for row in local.measure():
        yield row


PARTS = {
    "idle": footprint.idle,
    "long": speed.long_trials,
    "long-python": speed.long_trials_with_the_runner,
    "short": speed.short_trials,
    "eviction": speed.evictions,
    "several-pods": speed.evictions_of_one_in_four,
    "code": code.from_save_to_running,
    "many": speed.many_experiments,
    "loud": loud.loud_trials,
    "soak": footprint.soak,
    "archive": archives.exporting,
    "scale": scale.long_past,
    "restart": restart.among_many_experiments,
    "scheduler": scale.long_past_with_asha,
    "workers-load": workers.slow_load,
    "workers-noop": workers.no_ops,
    "workers-past": workers.no_ops_after_a_long_past,
    "workers-concurrency": workers.four_at_once,
    "workers-asha": workers.asha_on_digits,
    "local": _without_a_cluster,
}
_VERDICTS = {True: "yes", False: "**no**", None: ""}


async def measure(parts: list[str]) -> bool:
    print("| Work | Measured | Baseline | Target | Met |\n|---|---|---|---|---|", flush=True)
    all_met = True
    for part in parts:
        async with lab(part) as site:
            async for *cells, met in PARTS[part](site):
                print(f"| {' | '.join(cells)} | {_VERDICTS[met]} |", flush=True)
                all_met &= met is not False
    return all_met


parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
parser.add_argument(
    "parts", nargs="*", help=f"workers, or any of {', '.join(PARTS)}; by default all"
)
chosen = []
for name in parser.parse_args().parts or PARTS:
    if not (named := [part for part in PARTS if name in (part, part.partition("-")[0])]):
        parser.error(f"there is no part named {name}")
    chosen += named
sys.exit(0 if asyncio.run(measure(list(dict.fromkeys(chosen)))) else 1)
