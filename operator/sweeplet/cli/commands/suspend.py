"""`sweeplet suspend`."""

from sweeplet.cli.caller import in_cluster
from sweeplet.cli.messages import say
from sweeplet.cli.options import RequiredName
from sweeplet.operations.caller import Caller
from sweeplet.operations.suspend import suspend


@in_cluster
def command(caller: Caller, name: RequiredName) -> None:
    suspend(caller, name)
    say(f"experiment.sweeplet.dev/{name} suspended")
