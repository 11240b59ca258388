"""`delete`: remove an Experiment, and with it its Trials, Jobs and code."""

from contextlib import suppress

from sweeplet.kube.api import EXPERIMENT
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.polling import Poll
from sweeplet.operations.errors import Missing, TimedOut

_PATIENCE = 60.0


def delete(caller: Caller, name: str) -> None:
    """Delete the Experiment, and wait until its name is free. Files in a store stay.

    The object is never parsed, so that one which this release cannot read can be deleted too.
    """
    session = caller.session
    try:
        uid = session.get(EXPERIMENT, name)["metadata"]["uid"]
    except Missing:
        raise Missing(f"no Experiment {name} in {session.place}") from None
    with suppress(Missing):
        session.run(session.api.delete(EXPERIMENT, session.namespace, name, uid=uid))
        for _ in Poll(_PATIENCE):
            if session.get(EXPERIMENT, name)["metadata"]["uid"] != uid:
                return
        raise TimedOut(f"{name} is still being deleted after {_PATIENCE:g} s. See its finalizers")
