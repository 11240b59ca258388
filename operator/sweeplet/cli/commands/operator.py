"""`sweeplet operator`."""

import asyncio
import gc
import os
import secrets
import socket
from typing import Annotated

import typer

from sweeplet.controller.main import CannotStart, Options, run
from sweeplet.controller.telemetry import log_config
from sweeplet.kube.credentials import Credentials, NoCredentials


def command(
    kubeconfig: Annotated[
        str | None,
        typer.Option(help="By default $KUBECONFIG, the pod's account or ~/.kube/config."),
    ] = None,
    context: Annotated[str | None, typer.Option(help="The kubeconfig context to use.")] = None,
    watch_namespace: Annotated[
        list[str] | None,
        typer.Option(help="Serve only this namespace. May be repeated. By default all."),
    ] = None,
    lease_namespace: Annotated[
        str | None, typer.Option(help="Where the Lease is. By default the current namespace.")
    ] = None,
    lease_name: Annotated[
        str, typer.Option(help="Of the operators that share a Lease, one leads.")
    ] = "sweeplet",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Serve /healthz and /metrics on this port.")
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(help="An image with python3, for a notice that the trial's cannot send."),
    ] = None,
) -> None:
    log_config.configure()
    # The cache is many small objects with no cycles, and the default searches them too often.
    gc.set_threshold(20_000)
    options = Options(
        credentials=Credentials(kubeconfig=kubeconfig, context=context),
        namespaces=tuple(dict.fromkeys(watch_namespace or ())),
        lease_namespace=lease_namespace,
        lease_name=lease_name,
        # A pod runs one container at a time, so a restarted one can take its Lease straight back.
        identity=os.environ.get("POD_NAME") or f"{socket.gethostname()}-{secrets.token_hex(4)}",
        port=port,
        image=image,
    )
    try:
        asyncio.run(run(options))
    except (CannotStart, NoCredentials) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from None
