"""What operations do differently in a folder that stands in for a cluster."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import LOCAL_CLAIM, LOCAL_IMAGE
from sweeplet.convert.quick import Flags, name_by_content
from sweeplet.kube.api import EXPERIMENT
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.editing import read_last_applied
from sweeplet.operations.cluster.lookup import find_experiment, parse_object
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.code.bundle import Bundle
from sweeplet.operations.code.local_files import (
    add_files_hash,
    drop_files_hash,
    notice_changed_files,
)
from sweeplet.operations.code.unsent import hash_unsent_files
from sweeplet.operations.errors import SweepletError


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
            spec = manifest["spec"] | {"template": add_files_hash(template, unsent)}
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
                first["env"] = drop_files_hash(first.get("env") or [])
                if name_by_content(applied | {"metadata": {"name": stem}}, None) == wanted:
                    return str(name)
    return None


@contextmanager
def running_trials(caller: Caller, experiment: Experiment) -> Iterator[None]:
    """Meanwhile, run a local search's trials in this process, unless another does."""
    session, name = caller.session, experiment.metadata.name
    if site := session.site:
        notice_changed_files(caller, find_experiment(session, name))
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
