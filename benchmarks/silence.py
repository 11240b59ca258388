"""How often the warning Silent is false, and how soon a hang gets it, in simulated searches.

Run it with `python -m benchmarks.silence`. It asks the operator's own rule about every silence.
"""

import heapq
import random
import statistics
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from sweeplet.plan.experiment.silence_limit import RESULTS_COMPARED, SHORTEST_LIMIT, Peers, Run

SEARCHES, TRIALS, PARALLELISM, EPOCHS = 100, 60, 4, 30
Silences = Callable[[random.Random], list[float]]


def train(rng: random.Random, seconds: float, *, spread: float = 1) -> list[float]:
    """Return a start, and epochs whose length is log-normal by point and Pareto within it."""
    pace = seconds * rng.lognormvariate(0, spread)
    return [20 * rng.lognormvariate(0, 0.7), *(pace * rng.paretovariate(3) for _ in range(EPOCHS))]


def evaluate(rng: random.Random, seconds: float) -> list[float]:
    silences = train(rng, 5)
    return [*silences, seconds * statistics.median(silences) / 5]


SCRIPTS: dict[str, Silences] = {
    "A line every 5 s": lambda rng: train(rng, 5),
    "A line every 2 min": lambda rng: train(rng, 120),
    "A line every 2 min, and twice the spread": lambda rng: train(rng, 120, spread=2),
    "A line every 5 s, then 10 min of evaluation": lambda rng: evaluate(rng, 600),
    "One line, after 30 min": lambda rng: [sum(train(rng, 40))],
    "One line, after 30 min, and a quarter of the spread": lambda rng: [
        sum(train(rng, 40, spread=0.25))
    ],
}


def simulate(rng: random.Random, script: Silences) -> list[tuple[bool, float]]:
    """Return for each trial whether it was warned of, and how long a hang in it would have taken.

    The peers are looked at when a silence begins, and again whenever one of them ends.
    """
    slots, trials = [0.0] * PARALLELISM, []
    for _ in range(TRIALS):
        start, silences = heapq.heappop(slots), script(rng)
        heapq.heappush(slots, start + sum(silences))
        trials.append((start, silences))
    ended = sorted((at + sum(s), Run(max(s), sum(s), is_complete=True)) for at, s in trials)
    ends, runs = [end for end, _ in ended], [run for _, run in ended]
    lines = [list(accumulate(silences, initial=start)) for start, silences in trials]

    def find_peers(now: float) -> Peers:
        running = [
            Run(max(silences[:count], default=0), has_pace=count > 1)
            for (_, silences), times in zip(trials, lines, strict=True)
            if times[0] <= now < times[-1]
            for count in [bisect_right(times, now) - 1]
        ]
        return Peers(runs[: bisect_right(ends, now)][-RESULTS_COMPARED:] + running)

    def find_limit(start: float, before: list[float], waited: float) -> float:
        own = Run(
            max(before, default=0), sum(before), has_pace=len(before) > 1, is_steady=len(before) > 3
        )
        return find_peers(start + own.duration + waited).find_limit(own)

    def find_warning(start: float, before: list[float], *, within: float) -> float | None:
        """Return after how long a silence is warned of, if it is."""
        began = start + sum(before)
        changes = [0, *(end - began + 1e-6 for end in ends if 0 < end - began < within - 1)]
        for waited, until in zip(changes, [*changes[1:], within], strict=True):
            if (at := max(waited, find_limit(start, before, waited))) < until:
                return at
        return None

    return [
        (
            any(
                length > max([SHORTEST_LIMIT, *silences[:index]])
                and find_warning(start, silences[:index], within=length)
                for index, length in enumerate(silences)
            ),
            find_warning(start, silences[: rng.randrange(len(silences))], within=1e12) or 0,
        )
        for start, silences in trials
    ]


def main() -> None:
    print("| The typical trial prints | False alarms | Searches with one | Median wait |")
    print("|---|---|---|---|")
    for name, script in SCRIPTS.items():
        searches = [simulate(random.Random(seed), script) for seed in range(SEARCHES)]
        alarms = [sum(warned for warned, _ in search) for search in searches]
        wait = statistics.median(wait for search in searches for _, wait in search) / 60
        share, hit = sum(alarms) / SEARCHES / TRIALS, sum(map(bool, alarms)) / SEARCHES
        print(f"| {name} | {share:.2%} | {hit:.0%} | {wait:.0f} min |")


if __name__ == "__main__":
    main()
