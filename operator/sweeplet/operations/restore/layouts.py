"""A checkpoint directory as the other kind of store lays it out.

A claim commits a save by a rename, and a URL by a marker that lists the files. Read as it is, a
directory of one kind would fail in the other, or pass for whole when it is not.
"""

import io
import json
import posixpath
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from sweeplet.api.model import Json
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.stores import Entry
from sweeplet.operations.stores.files import read_chunks
from sweeplet.protocol.store_layout import CHECKPOINT_FOLDER, INHERITED_MARKER

_FACTS = "checkpoint.json"
_MARKER = re.compile(rf"{CHECKPOINT_FOLDER.pattern}/(checkpoint|data-[0-9a-f]+)\.json")
_MOST_LINKS_IN_A_ROW = 8


def convert_for_url(entries: Iterable[Entry], *, has_parent: bool) -> Iterator[Entry]:
    """Yield a claim's directory with files in place of links, and with markers that list them."""
    found, markers = list(entries), dict[str, Entry]()
    copies = _find_copies(found)
    sizes = {
        path: None if entry.is_folder else entry.size
        for entry in found
        if entry.content or entry.is_folder
        for path in (entry.path, *copies[entry.path])
    }
    for entry in _hold_back_markers(found, markers):
        if entry.content and copies[entry.path]:
            yield from _duplicate(entry, copies[entry.path])
        elif entry.content or entry.is_folder:
            yield entry
    for marker in markers.values():
        if marker.path.endswith(_FACTS) and (facts := _parse(marker)):
            data = str(facts.setdefault("data", "data"))
            top = f"{posixpath.dirname(marker.path)}/{data}/"
            inside = {p.removeprefix(top): size for p, size in sizes.items() if p.startswith(top)}
            folders = (each for path in inside for each in _list_folders_above(path))
            facts["files"] = dict(sorted((dict.fromkeys(folders) | inside).items()))
            yield _rewrite(marker, facts)
    if has_parent and sizes:  # Or the parent's files would be copied over its training.
        yield Entry(INHERITED_MARKER, content=io.BytesIO())


def convert_for_claim(entries: Iterable[Entry], *, has_parent: bool) -> Iterator[Entry]:
    """Yield a URL's directory without the saves and the copy that were never committed."""
    found, markers = list(entries), dict[str, Entry]()
    paths = {entry.path for entry in found}
    if has_parent and INHERITED_MARKER not in paths:
        return
    for entry in _hold_back_markers(found, markers):
        save = CHECKPOINT_FOLDER.match(f"{entry.path}/")
        if not save or f"{save[0]}/{_FACTS}" in paths:
            yield entry
    for marker in markers.values():
        if marker.path.endswith(_FACTS) and (facts := _parse(marker)):
            top = f"{posixpath.dirname(marker.path)}/{facts.get('data', 'data')}"
            listed = facts.get("files") or {}
            empty = (f"{top}/{path}" for path, size in listed.items() if size is None)
            yield from (Entry(path, is_folder=True) for path in (top, *empty))
            later = markers.get(f"{top}.json")
            yield _rewrite(marker, facts | (_parse(later) if later else {}))


def _hold_back_markers(entries: Iterable[Entry], markers: dict[str, Entry]) -> Iterator[Entry]:
    """Read the markers as they come, since going back in an archive unzips it from its start."""
    for entry in entries:
        if entry.content and _MARKER.fullmatch(entry.path):
            markers[entry.path] = replace(entry, content=io.BytesIO(b"".join(read_chunks(entry))))
        else:
            yield entry


def _parse(marker: Entry) -> Json:
    assert marker.content is not None
    try:
        return dict(json.load(marker.content))
    except (TypeError, ValueError):
        raise SweepletError(f"{marker.path} in the archive is damaged") from None


def _rewrite(marker: Entry, facts: Json) -> Entry:
    text = json.dumps(facts).encode() + b"\n"
    return replace(marker, size=len(text), content=io.BytesIO(text))


def _find_copies(entries: Sequence[Entry]) -> dict[str, list[str]]:
    """Return the other paths by which links reach each file and folder."""
    links = {
        each.path: posixpath.normpath(posixpath.join(posixpath.dirname(each.path), each.link))
        for each in entries
        if each.link
    }
    copies: dict[str, list[str]] = defaultdict(list)
    for path, target in links.items():
        goal = target
        for _ in range(_MOST_LINKS_IN_A_ROW):
            goal = links.get(goal, goal)
        for entry in (each for each in entries if f"{each.path}/".startswith(f"{goal}/")):
            copies[entry.path].append(path + entry.path.removeprefix(goal))
    return copies


def _duplicate(entry: Entry, paths: Iterable[str]) -> Iterator[Entry]:
    with tempfile.TemporaryFile() as spool:
        spool.writelines(read_chunks(entry))
        for path in (entry.path, *paths):
            spool.seek(0)
            yield replace(entry, path=path, content=spool)


def _list_folders_above(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path
