"""`sweeplet run`."""

from typing import TYPE_CHECKING, Annotated

import typer

from sweeplet.cli.options import (
    CodeDir,
    Context,
    Kubeconfig,
    Namespace,
    fail,
    format_cluster_flags,
    one_line_errors,
    open_session,
    option,
)

if TYPE_CHECKING:
    from sweeplet.api.model import Json
    from sweeplet.convert.quick import Flags


def run(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND]", help="With no file: what each trial runs."),
    ] = None,
    filename: Annotated[
        str | None, option("FILE", "One Experiment; - is stdin.", "--filename", "-f")
    ] = None,
    image: Annotated[str | None, option("IMAGE", "The image to run in.", "--image")] = None,
    code: CodeDir = None,
    minimize: Annotated[list[str] | None, option("METRIC", "What should be low.")] = None,
    maximize: Annotated[list[str] | None, option("METRIC", "What should be high.")] = None,
    trials: Annotated[int | None, typer.Option(min=1, metavar="N", help="By default 20.")] = None,
    name: Annotated[
        str | None, option("NAME", "By default the script's, with a hash of the search.", "--name")
    ] = None,
    parallelism: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Trials at once. By default 1.")
    ] = None,
    gpus: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="NVIDIA GPUs for each trial.")
    ] = None,
    memory: Annotated[str | None, option("SIZE", "Each trial's request and limit: 8Gi.")] = None,
    cpu: Annotated[str | None, option("CORES", "Each trial's request: 2 or 500m.")] = None,
    workers: Annotated[
        bool | None, typer.Option("--workers", help="Run many trials in each pod.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the manifest for the command, and stop.")
    ] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Start a search, from a manifest or from a command, and follow it to its end.

    \b
      sweeplet run -f experiment.yaml
      sweeplet run --image IMAGE --minimize loss -- python train.py '--lr~loguniform(1e-5,1e-1)'

    After NAME~ comes uniform(MIN,MAX), loguniform(MIN,MAX), int(MIN,MAX) or choice(A,B,...).

    Ctrl-C only detaches. Exits with 0 if it succeeded, 3 if it did but some trials failed, 4 if it
    failed or halted, and 5 if the operator finds it invalid.
    """
    from sweeplet.cli.views.code import print_contents, print_new_search, print_sent
    from sweeplet.cli.views.live import watch
    from sweeplet.convert.quick import Flags, name_by_content
    from sweeplet.manifests import to_yaml
    from sweeplet.operations.code import apply_with_code, pack
    from sweeplet.operations.code.changes import find_earlier_search
    from sweeplet.operations.errors import SweepletError

    flags = Flags(
        image=image,
        minimize=minimize or None,
        maximize=maximize or None,
        trials=trials,
        name=name,
        parallelism=parallelism,
        gpus=gpus,
        memory=memory,
        cpu=cpu,
        workers=workers or None,
    )
    if filename is None:
        manifest = _build_manifest(flags, command or [])
    elif dry_run:
        fail(f"--dry-run is for a command. For a file, use: sweeplet check -f {filename}", 2)
    elif others := flags.given + (["a command"] if command else []):
        fail(f"-f cannot go with {', '.join(others)}. Edit the file instead, or drop -f", 2)
    else:
        manifest = _read_manifest(filename)
    with one_line_errors(SweepletError):
        bundle = None if code is None else pack(code)
    if dry_run:
        if bundle:
            print_contents(bundle, "The manifest holds no code. Run it with -f and --code to send")
        manifest["metadata"] |= {"namespace": namespace} if namespace else {}
        typer.echo(to_yaml([manifest]), nl=False)
        return
    if is_named_by_content := filename is None and name is None:
        manifest["metadata"]["name"] = name_by_content(manifest, bundle.digest if bundle else None)
    metadata = manifest.get("metadata")
    namespace = namespace or (metadata.get("namespace") if isinstance(metadata, dict) else None)
    with open_session(kubeconfig, context, namespace) as session:
        experiment, verb = apply_with_code(session, manifest, bundle)
        print_sent(bundle, experiment)
        typer.echo(f"experiment.sweeplet.dev/{experiment.metadata.name} {verb}")
        if filename is None and verb != "created":
            typer.echo(
                "This search exists already, so it keeps its results, and --trials is the total. "
                "To start afresh, give it a new --name.",
                err=True,
            )
        elif is_named_by_content and (earlier := find_earlier_search(session, experiment, bundle)):
            print_new_search(*earlier)
        watch(session, experiment, format_cluster_flags(kubeconfig, context, namespace))


def _build_manifest(flags: "Flags", command: list[str]) -> "Json":
    from sweeplet.convert.quick import BadArgument, build_manifest

    if not flags.given:
        fail("give -f FILE, or --image, --minimize and a command. See: sweeplet run --help", 2)
    try:
        manifest, warnings = build_manifest(flags, command)
    except BadArgument as error:
        fail(error, 2)
    _warn(warnings)
    return manifest


def _read_manifest(filename: str) -> "Json":
    from sweeplet.manifests import ManifestError, parse_documents, read_source

    with one_line_errors(ManifestError):
        documents = parse_documents(read_source(filename))
    _warn([warning for document in documents for warning in document.warnings])
    if len(documents) != 1:
        fail(
            f"{filename} holds {len(documents)} objects, and run takes one Experiment. "
            "Use kubectl apply, and then sweeplet status --watch"
        )
    return documents[0].body


def _warn(warnings: list[str]) -> None:
    from sweeplet.terminal_text import one_line

    for warning in warnings:
        typer.echo(f"warning: {one_line(warning, 1000)}", err=True)
