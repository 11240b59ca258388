"""`sweeplet run`."""

from typing import Annotated

import typer

from sweeplet.api.experiment import Experiment
from sweeplet.cli.caller import in_cluster, interrupt_on_termination
from sweeplet.cli.messages import fail
from sweeplet.cli.options import CodeDir, option
from sweeplet.cli.views.live import watch
from sweeplet.convert.quick import Flags
from sweeplet.manifests import to_yaml
from sweeplet.operations.caller import Caller
from sweeplet.operations.run import preview_command, read_manifest_file, run_command, run_manifest


@in_cluster
def command(
    caller: Caller,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND]", help="With no file: what each trial runs."),
    ] = None,
    filename: Annotated[
        str | None, option("FILE", "One Experiment; - is stdin.", "--filename", "-f")
    ] = None,
    image: Annotated[str | None, option("IMAGE", "The image to run in.", "--image")] = None,
    code: CodeDir = None,
    requirements: Annotated[
        str | None, option("FILE", "Install these with pip first. By default with --code .")
    ] = None,
    minimize: Annotated[list[str] | None, option("METRIC", "What should be low.")] = None,
    maximize: Annotated[list[str] | None, option("METRIC", "What should be high.")] = None,
    metric: Annotated[
        list[str] | None, option("METRIC", "Another metric to record.", "--metric")
    ] = None,
    trials: Annotated[int | None, typer.Option(min=1, metavar="N", help="By default 20.")] = None,
    gpu_hours: Annotated[
        float | None, typer.Option(metavar="N", help="Search until so many GPU-hours are used.")
    ] = None,
    cpu_hours: Annotated[
        float | None, typer.Option(metavar="N", help="Search until so many CPU-hours are used.")
    ] = None,
    name: Annotated[
        str | None, option("NAME", "By default the script's, with a hash of the search.", "--name")
    ] = None,
    parallelism: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Trials at once. By default 1.")
    ] = None,
    sampler: Annotated[
        str | None, option("NAME", "Random, Grid, Sobol, GP, TPE, CMAES or PriorBand.")
    ] = None,
    scheduler: Annotated[
        str | None, option("NAME", "ASHA, Hyperband, ASHAStopping, MedianStopping or PBT.")
    ] = None,
    fidelity: Annotated[
        str | None, option("NAME=MIN..MAX", "How far trials train: epoch=1..27.")
    ] = None,
    env: Annotated[list[str] | None, option("NAME=VALUE", "A variable for each trial.")] = None,
    timeout: Annotated[str | None, option("TIME", "How long one attempt may run: 2h.")] = None,
    claim: Annotated[str | None, option("NAME", "Keep checkpoints and logs on this claim.")] = None,
    url: Annotated[
        str | None, option("URL", "Or in an object store: s3://bucket/prefix.", "--url")
    ] = None,
    no_logs: Annotated[
        bool | None, typer.Option("--no-logs", help="Keep no logs in the store.")
    ] = None,
    gpus: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="NVIDIA GPUs for each trial.")
    ] = None,
    memory: Annotated[str | None, option("SIZE", "Each trial's request and limit: 8Gi.")] = None,
    cpu: Annotated[str | None, option("CORES", "Each trial's request: 2 or 500m.")] = None,
    node_selector: Annotated[
        list[str] | None, option("KEY=VALUE", "Run only on nodes with this label.")
    ] = None,
    workers: Annotated[
        bool | None, typer.Option("--workers", help="Run many trials in each pod.")
    ] = None,
    concurrency: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Trials at once in each worker.")
    ] = None,
    keep_entrypoint: Annotated[
        bool | None,
        typer.Option("--keep-entrypoint", help="Pass the command to the image's entrypoint."),
    ] = None,
    notify: Annotated[
        str | None, option("SECRET", "Tell the webhook in its key url of an end, halt or hang.")
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Start the search, and do not follow it.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the manifest for the command, and stop.")
    ] = False,
) -> None:
    """
    \b
      sweeplet run -f experiment.yaml
      sweeplet run --image IMAGE --minimize loss -- python train.py '--lr~loguniform(1e-5,1e-1)'

    After NAME~ comes uniform(MIN,MAX), loguniform(MIN,MAX), int(MIN,MAX), logint(MIN,MAX) or
    choice(A,B,...).

    Ctrl-C only detaches. Exits with 0 if it succeeded, 3 if it did but some trials failed, 4 if it
    failed or halted, and 5 if the operator finds it invalid.
    """
    flags = Flags(
        image=image,
        minimize=minimize or None,
        maximize=maximize or None,
        metric=metric or None,
        trials=trials,
        gpu_hours=gpu_hours,
        cpu_hours=cpu_hours,
        name=name,
        parallelism=parallelism,
        sampler=sampler,
        scheduler=scheduler,
        fidelity=fidelity,
        env=env or None,
        timeout=timeout,
        claim=claim,
        url=url,
        no_logs=no_logs or None,
        gpus=gpus,
        memory=memory,
        cpu=cpu,
        node_selector=node_selector or None,
        workers=workers or None,
        concurrency=concurrency,
        keep_entrypoint=keep_entrypoint or None,
        notify=notify,
    )
    if detach and caller.local_folder:
        fail("a local search runs only while this command does. Drop --detach, and use nohup", 2)
    sent = {"code": code, "requirements": requirements}
    follow = _detach if detach else watch
    if filename is not None:
        if dry_run:
            fail(f"--dry-run is for a command. For a file, use: sweeplet check -f {filename}", 2)
        if others := flags.given + (["a command"] if words else []):
            fail(f"-f cannot go with {', '.join(others)}. Edit the file instead, or drop -f", 2)
        manifest = read_manifest_file(caller, filename)
        metadata = manifest.get("metadata")
        is_named = caller.cluster and (caller.cluster.namespace or caller.cluster.local)
        if caller.cluster and not is_named and isinstance(metadata, dict):
            caller.cluster = caller.cluster._replace(namespace=metadata.get("namespace"))
        with interrupt_on_termination():
            experiment = run_manifest(caller, manifest, **sent)
        follow(caller, experiment)
    elif not flags.given:
        fail("give -f FILE, or --image, --minimize and a command. See: sweeplet run --help", 2)
    elif dry_run:
        typer.echo(to_yaml([preview_command(caller, words or [], flags, **sent)]), nl=False)
    else:
        with interrupt_on_termination():
            experiment = run_command(caller, words or [], flags, **sent)
        follow(caller, experiment)


def _detach(caller: Caller, experiment: Experiment) -> None:
    name = experiment.metadata.name
    caller.note(f"To follow it: sweeplet status {name} --watch{caller.cluster_flags}")
