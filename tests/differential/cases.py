"""The features and faults, and a few dozen cases in which every two of them meet."""

import random
from functools import cache
from itertools import combinations, product
from math import prod
from typing import NamedTuple

# The first value of each factor is the plain one.
FACTORS = {
    "scheduler": (
        *("unscheduled", "ASHA", "Hyperband", "ASHAStopping", "MedianStopping", "PBT"),
        "folds",  # ASHA over two repeats.
    ),
    "store": ("storeless", "claim", "url"),
    "script": ("plain", "resuming", "tabulating", "served", "eager", "sharded"),
    "change": ("unchanged", "edit", "suspension", "longer", "move", "rewind"),
    "fault": ("calm", "eviction", "deletion", "sigterm", "prestop", "burst", "operator"),
    "way": ("pod", "workers", "ranks"),
    "moment": ("start", "middle", "end"),
    "take": ("Last", "Best"),
    "parallelism": ("serial", "parallel", "lanes"),
    "code": ("mounted", "shipped"),
    "logs": ("unlogged", "logged"),
    "history": ("cold", "warm"),
    "files": ("hoarded", "cleaned"),
    "winner": ("observed", "confirmed"),
    "version": ("original", "redeployed"),
}
# No case has a value from each of the sets in one row.
INCOMPATIBLE = (
    ({"storeless"}, {"PBT", "logged", "cleaned"}),
    # PBT needs a script that saves in the store.
    ({"PBT"}, {"plain", "eager"}),
    ({"PBT"}, {"confirmed"}),
    ({"PBT"}, {"url"}, {"resuming", "tabulating"}),
    # It has no fidelity, from which the others' answers follow.
    ({"folds"}, {"resuming", "tabulating", "served", "eager", "sharded"}),
    ({"folds"}, {"Best", "longer", "confirmed"}),
    # An export has an exact answer only while no other trial is writing its files.
    ({"move", "rewind"}, {"parallel", "lanes"}),
    ({"lanes"}, {"pod", "ranks"}),
)
# These go wrong only when more than two things meet, so each gets a case too.
MEETINGS = (
    # What one attempt leaves on a worker: files, a working directory, and the settings it read.
    {"workers", "serial", "resuming", "storeless"},
    {"workers", "serial", "served", "storeless"},
    {"workers", "serial", "eager"},
    # Rows of `metrics.file` that the last attempt did not write: its trial's, or its parent's.
    {"tabulating", "claim", "end", "eviction"},
    {"tabulating", "claim", "start", "eviction", "PBT", "Best"},
    # A half-trained model whose script exits with 0.
    {"served", "pod", "middle", "sigterm"},
    {"plain", "workers", "middle", "prestop"},
    # The end of a log, where nothing else holds the result.
    {"plain", "pod", "burst", "Last", "unlogged", "mounted"},
    # A restored checkpoint, and one that the original has gone on from.
    {"resuming", "claim", "middle", "move", "pod"},
    {"served", "claim", "start", "rewind", "ASHA", "eviction"},
)
SEED = 2
_COSTLY = {"url", "ranks", "logged", "confirmed", "redeployed"}
"""They take the most processor time, so they are chosen only for a pair that needs them."""
_CANDIDATES = 5


class Case(NamedTuple):
    scheduler: str
    store: str
    script: str
    change: str
    fault: str
    way: str
    moment: str
    take: str
    parallelism: str
    code: str
    logs: str
    history: str
    files: str
    winner: str
    version: str


PLAIN = Case(**{factor: values[0] for factor, values in FACTORS.items()})


def is_compatible(values):
    return not any(all(not each.isdisjoint(values) for each in row) for row in INCOMPATIBLE)


def list_pairs(values):
    return {frozenset(pair) for pair in combinations(values, 2)}


@cache
def build_cases():
    """The plain case, and then, greedily, the case that covers most of the pairs that are left."""
    rng = random.Random(SEED)
    pairs = [pair for two in combinations(FACTORS.values(), 2) for pair in product(*two)]
    missing = {frozenset(pair) for pair in pairs if is_compatible(pair)}
    missing |= set(map(frozenset, MEETINGS))
    cases = [PLAIN]
    while missing := {values for values in missing if not values.issubset(cases[-1])}:
        # What is least likely to come by chance goes first.
        first = min(missing, key=lambda values: (-_count_choices(values), sorted(values)))
        candidates = [_complete(first, missing, rng) for _ in range(_CANDIDATES)]
        cases.append(max(candidates, key=lambda case: len(list_pairs(case) & missing)))
    return cases


def choose_part(cases):
    """A few of the cases, which have every value among them."""
    rest, part = random.Random(SEED).sample(cases, len(cases)), []
    missing = set().union(*cases)

    def compute_worth(case):
        return len(missing.intersection(case)) / (1 + len(_COSTLY.intersection(case)))

    while missing:
        part.append(max(rest, key=compute_worth))
        missing.difference_update(part[-1])
    return part


_FACTOR_OF = {value: factor for factor, values in FACTORS.items() for value in values}


def _count_choices(values):
    return prod(len(FACTORS[_FACTOR_OF[value]]) for value in values)


def _complete(values, missing, rng):
    """Add the best value for each factor that has none. Returns None if nothing fits."""
    chosen = {_FACTOR_OF[value]: value for value in values}
    factor = next((each for each in FACTORS if each not in chosen), None)
    if factor is None:
        return Case(**chosen)

    def rank(new):
        gain = sum(frozenset((new, old)) in missing for old in values)
        return gain, new not in _COSTLY, rng.random()

    for new in sorted(FACTORS[factor], key=rank, reverse=True):
        if is_compatible(more := {*values, new}) and (case := _complete(more, missing, rng)):
            return case
    return None
