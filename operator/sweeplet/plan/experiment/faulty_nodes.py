"""The nodes whose GPU has failed, and how long attempts keep off them.

A preference would not do, since a bad GPU is the only free one in a full cluster. So pods require
another node, until it seems that there is none.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sweeplet.api.attempt import Attempt, StopCause
from sweeplet.api.experiment import FaultyNode
from sweeplet.api.outcomes import Outcome
from sweeplet.api.trial import StatusWarning, WarningReason
from sweeplet.api.units import parse_duration
from sweeplet.plan.observed.snapshot import Snapshot

_MAX_NODES = 16
_AVOIDED_FOR = timedelta(minutes=30)
_SHORTEST_WAIT = timedelta(minutes=2)


def update_faulty_nodes(snapshot: Snapshot, template_hash: str) -> tuple[FaultyNode, ...]:
    """Return the stored nodes, with what the latest attempts add. The latest fault comes last.

    An edit of the template clears them, since its image may have been the cause.
    """
    stored = snapshot.experiment.status.faulty_nodes or ()
    nodes = {each.name: each for each in stored if each.template_hash == template_hash}
    recent = [
        (attempt, attempt.finished_at)
        for trial in snapshot.live.values()
        for attempt in trial.status.attempts[-3:]
        if attempt.finished_at and attempt.template_hash == template_hash
    ]
    for attempt, at in recent:
        if attempt.outcome != Outcome.NODE_FAULT or not attempt.node:
            continue
        if attempt.node not in nodes or nodes[attempt.node].failed_at < at:
            nodes[attempt.node] = FaultyNode(
                name=attempt.node,
                message=attempt.message,
                template_hash=template_hash,
                failed_at=at,
                avoided_until=at + _AVOIDED_FOR,
            )
    for attempt, at in recent:
        needed = attempt.avoids if attempt.stop_cause is StopCause.NO_OTHER_NODE else None
        for name in needed or ():
            if (node := nodes.get(name)) and node.failed_at <= attempt.opened_at:
                nodes[name] = node.but(avoided_until=min(at, node.avoided_until))
    return tuple(sorted(nodes.values(), key=lambda node: (node.failed_at, node.name)))[-_MAX_NODES:]


def find_end_of_wait(attempt: Attempt, since: datetime, snapshot: Snapshot) -> datetime | None:
    """Return when a pod that avoids nodes, and has found no other, stops insisting on one.

    It waits for as long as other trials run on good nodes, since those will make room. The wait
    must end otherwise, as there may be no good node, and Karpenter launches none for such a pod.
    """
    avoided, success = {None, *(attempt.avoids or ())}, snapshot.index.last_success
    end: datetime | None = since + _SHORTEST_WAIT
    others = (trial.status.open_attempt for trial in snapshot.live.values())
    proven = snapshot.trial(success[1]).status.attempts[-1:] if success else ()
    if any(each and each.node not in avoided for each in others):
        end = None
    elif success and any(each.node not in avoided for each in proven):
        ends = (each.avoided_until for each in snapshot.experiment.status.faulty_nodes or ())
        end = max([max(since, success[0]) + _SHORTEST_WAIT, *ends])
    if limit := snapshot.experiment.spec.timeouts.schedule:  # Or it would fail as Unschedulable.
        deadline = (attempt.unplaced_since or attempt.opened_at) + parse_duration(limit)
        end = min(end or deadline, deadline)
    return end


def find_node_warnings(nodes: tuple[FaultyNode, ...]) -> Iterator[StatusWarning]:
    if nodes:
        error = nodes[-1].message.partition(": ")[2]
        yield WarningReason.FAULTY_NODE.warn(
            f"A GPU failed on {', '.join(node.name for node in nodes)}. Trials avoid such a node "
            f"for 30 minutes. Have it repaired or cordoned. The last error: {error}"
        )
