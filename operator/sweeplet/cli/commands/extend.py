"""`sweeplet extend`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster
from sweeplet.cli.messages import say
from sweeplet.cli.options import RequiredName
from sweeplet.cli.views.live import go_on_locally
from sweeplet.operations.caller import Caller
from sweeplet.operations.extend import extend


@in_cluster
def command(
    caller: Caller,
    name: RequiredName,
    trials: Annotated[int | None, typer.Option(min=1, metavar="N", help="More trials.")] = None,
    fidelity: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="More training, such as epochs.")
    ] = None,
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="More time, such as 2h.")
    ] = None,
    gpu_hours: Annotated[float | None, typer.Option(metavar="N", help="More GPU-hours.")] = None,
    cpu_hours: Annotated[float | None, typer.Option(metavar="N", help="More CPU-hours.")] = None,
) -> None:
    experiment = extend(
        caller,
        name,
        trials=trials,
        fidelity=fidelity,
        duration=duration,
        gpu_hours=gpu_hours,
        cpu_hours=cpu_hours,
    )
    budget = ", ".join(f"{key}={value}" for key, value in experiment.spec.budget.to_json().items())
    say(f"experiment.sweeplet.dev/{name} extended to {budget}")
    go_on_locally(caller, experiment)
