"""`sweeplet resume`."""

from sweeplet.cli.caller import in_cluster
from sweeplet.cli.messages import say
from sweeplet.cli.options import RequiredName
from sweeplet.cli.views.live import go_on_locally
from sweeplet.operations.caller import Caller
from sweeplet.operations.suspend import resume


@in_cluster
def command(caller: Caller, name: RequiredName) -> None:
    experiment = resume(caller, name)
    say(f"experiment.sweeplet.dev/{name} resumed")
    go_on_locally(caller, experiment)
