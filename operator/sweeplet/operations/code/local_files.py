"""How a local search keeps up with its folder, whose files are part of its version."""

from collections.abc import Mapping
from copy import deepcopy
from itertools import accumulate

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.editing import edit
from sweeplet.operations.code.bundle import Bundle, fold_names, format_names
from sweeplet.operations.code.selection import IGNORE_FILE
from sweeplet.operations.code.shipping import pack_code
from sweeplet.operations.code.unsent import hash_unsent_files
from sweeplet.protocol.pod import LOCAL_COPY_BYTES, LOCAL_FILES_VARIABLE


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


def notice_changed_files(caller: Caller, experiment: Experiment) -> None:
    """Before a search goes on, make a new version if the data beside its snapshot has changed."""
    template = experiment.spec.template
    bundle = _pack_again(caller, experiment) if LOCAL_FILES_VARIABLE in str(template) else None
    if bundle and bundle.unsent and (new := add_files_hash(template, bundle.unsent)) != template:
        edit(caller.session, experiment.metadata.name, lambda _: {"template": new})


def add_files_hash(template: Json, unsent: Mapping[str, str]) -> Json:
    match template := deepcopy(template):
        case {"spec": {"containers": [dict(first), *_]}} if isinstance(
            first.get("env") or [], list
        ):
            entry = {"name": LOCAL_FILES_VARIABLE, "value": hash_unsent_files(unsent)}
            first["env"] = [*drop_files_hash(first.get("env") or []), entry]
    return template


def _pack_again(caller: Caller, experiment: Experiment) -> Bundle | None:
    session = caller.session
    folder = session.site and session.run(session.site.find_code_folder(experiment.metadata.name))
    return pack_code(caller, str(folder)) if folder else None


def drop_files_hash(entries: list[Json]) -> list[Json]:
    return [
        each
        for each in entries
        if not (isinstance(each, dict) and each.get("name") == LOCAL_FILES_VARIABLE)
    ]
