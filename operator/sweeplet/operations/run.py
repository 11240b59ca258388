"""`run`: start a search, from a manifest or from a command and its flags."""

from collections.abc import Sequence
from dataclasses import replace

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.convert.quick import BadArgument, Flags, build_manifest, name_by_content
from sweeplet.manifests import ManifestError, parse_documents, read_source
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.editing import Applied
from sweeplet.operations.code.bundle import Bundle, format_names
from sweeplet.operations.code.changes import find_earlier_search
from sweeplet.operations.code.local_files import warn_of_shared_files
from sweeplet.operations.code.requirements import (
    STOCK_IMAGE,
    add_requirements,
    lacks_its_requirements,
    locate_requirements,
    retry_install,
)
from sweeplet.operations.code.shipping import apply_with_code, note_sent, pack_code, require_store
from sweeplet.operations.continuing import continuing
from sweeplet.operations.errors import SweepletError, UsageError
from sweeplet.operations.locally import add_local_defaults, find_same_search, prepare_local_run


def read_manifest_file(caller: Caller, path: str) -> Json:
    """Return the one object in the file, or in standard input for `-`."""
    try:
        documents = parse_documents(read_source(path))
    except ManifestError as error:
        raise SweepletError(str(error)) from None
    for warning in (warning for document in documents for warning in document.warnings):
        caller.warn(warning)
    if len(documents) != 1:
        raise SweepletError(
            f"{path} holds {len(documents)} objects, and run takes one Experiment. "
            "Use kubectl apply, and then sweeplet status --watch"
        )
    return documents[0].body


def run_manifest(
    caller: Caller, manifest: Json, *, code: str | None, requirements: str | None = None
) -> Experiment:
    """Create or update the Experiment, and send it the folder `code`."""
    if (
        code is None
        and not caller.local_folder
        and lacks_its_requirements(caller.session, manifest)
    ):
        code = "."
    return _apply(caller, manifest, _pack_with(caller, code, requirements))[0]


def run_command(
    caller: Caller,
    command: Sequence[str],
    flags: Flags,
    *,
    code: str | None,
    requirements: str | None = None,
) -> Experiment:
    """Start the search that the command describes, or go on with it if it exists."""
    _check_entrypoint(caller, flags, has_code=bool(code or requirements))
    manifest = _build_manifest(caller, command, _choose_image(caller, flags, requirements))
    bundle = _pack_with(caller, code, requirements)
    if flags.name is None:
        same = find_same_search(caller.session, manifest, bundle)
        by_content = name_by_content(manifest, bundle.identity if bundle else None)
        manifest["metadata"]["name"] = same or by_content
    experiment, applied = start(caller, manifest, bundle)
    if applied is not Applied.CREATED:
        caller.note(
            "This search exists already, so it keeps its results, and --trials is the total. "
            "To start afresh, give it a new --name."
        )
    elif flags.name is None and (found := find_earlier_search(caller.session, experiment, bundle)):
        name, changed = found[0].metadata.name, format_names(found[1])
        caller.note(
            f"This is a new search, since its code is not what {name} started with. "
            + (f"These files differ from that search's: {changed}. " if changed else "")
            + f"To go on with that one, add --name {name}."
        )
    return experiment


def start(caller: Caller, manifest: Json, bundle: Bundle | None) -> tuple[Experiment, Applied]:
    """Create the search that flags describe, or go on with the one of that name."""
    with continuing(caller, manifest):
        return _apply(caller, manifest, bundle)


def preview_command(
    caller: Caller,
    command: Sequence[str],
    flags: Flags,
    *,
    code: str | None,
    requirements: str | None = None,
) -> Json:
    """Return the manifest of `run_command`, with no hash in its name. This needs no cluster."""
    _check_entrypoint(caller, flags, has_code=bool(code or requirements))
    manifest = _build_manifest(caller, command, _choose_image(caller, flags, requirements))
    if bundle := _pack_with(caller, code, requirements):
        if bundle.requirements:
            manifest["spec"]["code"] = {"requirements": bundle.requirements}
        has_store = bool(caller.local_folder) or "checkpoints" in manifest["spec"]
        require_store(bundle, has_store=has_store)
        fix = "Run it with -f and --code to send"
        caller.note(f"The manifest holds no code. {fix} {bundle.describe_contents()}")
    if caller.cluster and caller.cluster.namespace:
        manifest["metadata"]["namespace"] = caller.cluster.namespace
    return manifest


def _check_entrypoint(caller: Caller, flags: Flags, *, has_code: bool) -> None:
    """Refuse what needs the runner, which cannot see an image's entrypoint."""
    if flags.keep_entrypoint and caller.local_folder:
        raise UsageError("a local search uses no image. Drop --keep-entrypoint")
    if flags.keep_entrypoint and (has_code or flags.workers or flags.concurrency):
        raise UsageError(
            "--keep-entrypoint cannot go with --code, --requirements or workers. Instead, start "
            "the command with the image's entrypoint, such as /opt/nvidia/nvidia_entrypoint.sh"
        )


def _choose_image(caller: Caller, flags: Flags, requirements: str | None) -> Flags:
    if flags.image or requirements is None or caller.local_folder:
        return flags
    caller.note(f"Trials run in {STOCK_IMAGE}. To choose another, use --image.")
    return replace(flags, image=STOCK_IMAGE)


def _pack_with(caller: Caller, code: str | None, requirements: str | None) -> Bundle | None:
    """Pack the code. A requirements file travels in that, so by default it sends this folder."""
    if requirements is None:
        return _pack(caller, code)
    folder = code or str(caller.local_folder or ".")
    path = locate_requirements(requirements, folder)
    bundle = _pack(caller, code if caller.local_folder else folder)
    return bundle and add_requirements(bundle, path)


def _build_manifest(caller: Caller, command: Sequence[str], flags: Flags) -> Json:
    flags = add_local_defaults(caller, flags)
    try:
        manifest, warnings = build_manifest(flags, command)
    except BadArgument as error:
        raise UsageError(str(error)) from None
    for warning in warnings:
        caller.warn(warning)
    return manifest


def _pack(caller: Caller, code: str | None) -> Bundle | None:
    """Pack the folder that was named. A local search takes a snapshot of its own by default."""
    if code is None and caller.local_folder:
        return pack_code(caller, str(caller.local_folder))
    return pack_code(caller, code)


def _apply(caller: Caller, manifest: Json, bundle: Bundle | None) -> tuple[Experiment, Applied]:
    manifest = prepare_local_run(caller.session, manifest, bundle.unsent if bundle else {})
    if bundle:
        warn_of_shared_files(caller, bundle)
    experiment, applied = apply_with_code(caller, manifest, bundle)
    if bundle and not caller.local_folder:
        note_sent(caller, bundle, experiment)
    elif not bundle and (name := experiment.spec.code_name):
        caller.note(
            f"No code was sent, so trials run the code in {name}. To replace that, use --code DIR. "
            "To run the image alone, set spec.code to null."
        )
    caller.say(f"experiment.sweeplet.dev/{experiment.metadata.name} {applied}")
    return retry_install(caller.session, experiment), applied
