"""Where the pods of an attempt ran."""

from sweeplet.api.attempt import Attempt
from sweeplet.formatting import format_ranges

NO_NODE = "(no node)"


def group_ranks(attempt: Attempt) -> dict[str, list[int]]:
    """The ranks on each node, from rank 0's on."""
    ranks: dict[str, list[int]] = {}
    for rank, node in enumerate([each.node for each in attempt.ranks or ()] or [attempt.node]):
        ranks.setdefault(node or NO_NODE, []).append(rank)
    return ranks


def name_ranks(ranks: list[int]) -> str:
    return f"{'ranks' if ranks[1:] else 'rank'} {format_ranges(ranks)}"
