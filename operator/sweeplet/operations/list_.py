"""`list`: the Experiments of a namespace."""

from sweeplet.api.experiment import Experiment
from sweeplet.kube.api import EXPERIMENT
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import parse_object
from sweeplet.operations.errors import SweepletError


def list_experiments(caller: Caller) -> list[Experiment]:
    """Return them oldest first. One that cannot be read is left out, with a warning."""
    bodies, experiments = list(caller.source.list(EXPERIMENT)), []
    for body in sorted(bodies, key=lambda body: body["metadata"].get("creationTimestamp", "")):
        try:
            experiments.append(parse_object(Experiment, body))
        except SweepletError as error:
            caller.warn(str(error))
    return experiments
