"""What operations do differently in a folder that stands in for a cluster."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from itertools import accumulate

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import LOCAL_CLAIM, LOCAL_IMAGE
from sweeplet.convert.quick import Flags, name_by_content
from sweeplet.kube.api import EXPERIMENT
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.editing import edit, read_last_applied
from sweeplet.operations.cluster.lookup import find_experiment, parse_object
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.code.bundle import Bundle, fold_names, format_names
from sweeplet.operations.code.selection import IGNORE_FILE
from sweeplet.operations.code.shipping import pack_code
from sweeplet.operations.code.unsent import hash_unsent_files
from sweeplet.operations.errors import SweepletError
from sweeplet.protocol.pod import LOCAL_COPY_BYTES, LOCAL_FILES_VARIABLE


def add_local_defaults(caller: Caller, flags: Flags) -> Flags:
    """Return the flags with a local search's image and store, on which its command may rely."""
    if not caller.local_folder:
        return flags
    claim = LOCAL_CLAIM if flags.claim is None and flags.url is None else flags.claim
    return replace(flags, image=flags.image or LOCAL_IMAGE, claim=claim)


def prepare_local_run(session: Session, manifest: Json, unsent: Mapping[str, str]) -> Json:
    """Return the manifest with a store and kept logs by default. Refuse a second run at once.

    The hash of the files that the snapshot lacks goes into a variable, and so into the version.
    """
    if session.site is None:
        return manifest
    if rival := session.site.find_rival():
        raise SweepletError(
            f"process {rival} already runs a search in {session.place}, and a folder has one run "
            "at a time. Stop that first, or follow it with: sweeplet status --watch --local"
        )
    match manifest:
        case {"spec": {"template": template}} if unsent:
            spec = manifest["spec"] | {"template": _with_hash(template, unsent)}
            manifest = manifest | {"spec": spec}
    match manifest:
        case {"metadata": dict(metadata), "spec": dict(spec)}:
            defaults = {"checkpoints": {"claimName": LOCAL_CLAIM}, "logs": {"keep": True}}
            here = {"namespace": session.namespace}
            return manifest | {"metadata": metadata | here, "spec": defaults | spec}
    return manifest


def find_same_search(session: Session, manifest: Json, bundle: Bundle | None) -> str | None:
    """Return the name of a local search that the same command started, and is to go on with.

    One that is unfinished goes on though the folder has changed, which makes a new version.
    """
    if session.site is None or bundle is None:
        return None
    stem, wanted = manifest["metadata"]["name"], name_by_content(manifest, None)
    for body in reversed(list(session.list(EXPERIMENT))):
        name, found = body["metadata"]["name"], parse_object(Experiment, body)
        has_files = found.spec.code_name == bundle.config_map_name(name) and (
            hash_unsent_files(bundle.unsent) in str(found.spec.template)
        )
        if name.rpartition("-")[0] == stem and (has_files or not found.status.holds("Finished")):
            applied = read_last_applied(body)
            with suppress(KeyError, TypeError):
                first = applied["spec"]["template"]["spec"]["containers"][0]
                first["env"] = _drop_unsent(first.get("env") or [])
                if name_by_content(applied | {"metadata": {"name": stem}}, None) == wanted:
                    return str(name)
    return None


def warn_of_shared_files(caller: Caller, bundle: Bundle) -> None:
    """Name what is too large to be kept from a local search's trials, before one can write it."""
    sizes = sorted((int(facts.split()[0]), name) for name, facts in bundle.unsent.items())
    totals = accumulate(size for size, _ in sizes)
    if own := [n for total, (_, n) in zip(totals, sizes, strict=True) if total > LOCAL_COPY_BYTES]:
        caller.warn(
            f"trials use your own {format_names(own)}, as too large to copy, and can change it"
        )


def take_new_snapshot(caller: Caller, experiment: Experiment) -> Bundle | None:
    """Return a local search's folder if it has changed, since a retry is often to try a fix."""
    bundle, name = _pack_again(caller, experiment), experiment.metadata.name
    return bundle if bundle and bundle.config_map_name(name) != experiment.spec.code_name else None


def warn_of_unsent_files(caller: Caller, experiment: Experiment) -> None:
    """Name what a local search's trials can read here, and will not find after a move."""
    if (bundle := _pack_again(caller, experiment)) and bundle.unsent:
        caller.warn(
            f"the archive lacks {format_names(fold_names([*bundle.unsent]))}. If trials read that, "
            f"add !NAME to {IGNORE_FILE}, and after the restore send the folder with run --code"
        )


def _notice_changed_files(caller: Caller, experiment: Experiment) -> None:
    """Before a search goes on, make a new version if the data beside its snapshot has changed."""
    template = experiment.spec.template
    bundle = _pack_again(caller, experiment) if LOCAL_FILES_VARIABLE in str(template) else None
    if bundle and bundle.unsent and (new := _with_hash(template, bundle.unsent)) != template:
        edit(caller.session, experiment.metadata.name, lambda _: {"template": new})


def _with_hash(template: Json, unsent: Mapping[str, str]) -> Json:
    match template := deepcopy(template):
        case {"spec": {"containers": [dict(first), *_]}} if isinstance(
            first.get("env") or [], list
        ):
            entry = {"name": LOCAL_FILES_VARIABLE, "value": hash_unsent_files(unsent)}
            first["env"] = [*_drop_unsent(first.get("env") or []), entry]
    return template


def _pack_again(caller: Caller, experiment: Experiment) -> Bundle | None:
    session = caller.session
    folder = session.site and session.run(session.site.find_code_folder(experiment.metadata.name))
    return pack_code(caller, str(folder)) if folder else None


def _drop_unsent(entries: list[Json]) -> list[Json]:
    return [
        each
        for each in entries
        if not (isinstance(each, dict) and each.get("name") == LOCAL_FILES_VARIABLE)
    ]


@contextmanager
def running_trials(caller: Caller, experiment: Experiment) -> Iterator[None]:
    """Meanwhile, run a local search's trials in this process, unless another does."""
    session, name = caller.session, experiment.metadata.name
    if site := session.site:
        _notice_changed_files(caller, find_experiment(session, name))
        session.run(site.follow(name))
    try:
        yield
    finally:
        if site:
            session.run(site.unfollow(name))


def explain_standstill(source: Source, experiment: Experiment) -> str | None:
    """Say how to go on, if this is a local search that has work left and nothing to run it."""
    site = source.site if isinstance(source, Session) else None
    status, name = experiment.status, experiment.metadata.name
    is_over = (
        status.holds("Finished") and status.observed_generation == experiment.metadata.generation
    )
    if site is None or is_over or site.folder.is_served(name):
        return None
    return f"Nothing runs {name} now. To go on: sweeplet resume {name} --local"
