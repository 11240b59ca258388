"""Filling the working directory with the shipped code, from its ConfigMap or from a store."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import IO

from sweeplet.protocol.code_bundle import (
    KEY,
    CannotUnpack,
    Damaged,
    find_whole_upload,
    name_code_folder,
    unpack,
)


def fill_working_directory(options: Sequence[str]) -> None:
    """Take `--archive=FILE`, or `--stored=FOLDER --digest=HEX`, and any `--mounted=PATH`."""
    pairs = [word.partition("=")[::2] for word in options]
    given, mounted = dict(pairs), [value for name, value in pairs if name == "--mounted"]
    if "--stored" in given:
        _unpack_stored(given["--stored"], given["--digest"], mounted)
        return
    try:
        with Path(given["--archive"]).open("rb") as archive:
            unpack(archive, Path.cwd(), spare=mounted)
    except OSError:
        raise CannotUnpack(f"its ConfigMap has no {KEY}") from None


def _unpack_stored(address: str, digest: str, mounted: Sequence[str]) -> None:
    folder, fix = name_code_folder(digest), "it again with sweeplet retry --code DIR"
    try:
        if (archive := _open_stored(address)) is None:
            raise CannotUnpack(f"the store has no whole copy of it in {folder}. Send {fix}")
        with archive:
            unpack(archive, Path.cwd(), spare=mounted, digest=digest)
    except Damaged as error:
        raise CannotUnpack(f"{error}. Delete {folder} from the store, and send {fix}") from None
    except CannotUnpack:
        raise
    except Exception as error:  # Each driver has errors of its own.
        from sweeplet.protocol.url_store import explain_in_pod

        raise CannotUnpack(explain_in_pod(error, address, f"read {address}")) from None


def _open_stored(address: str) -> IO[bytes] | None:
    if "://" not in address:
        files = [each / KEY for each in Path(address).iterdir() if (each / KEY).is_file()]
        path = find_whole_upload({str(file): file.stat().st_size for file in files})
        return Path(path).open("rb") if path else None
    from sweeplet.protocol.url_store import UrlStore

    store = UrlStore(address)
    path = find_whole_upload({each["name"]: each["size"] for each in store.walk(store.root)})
    return store.open(path) if path else None
