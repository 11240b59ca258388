"""Writing an archive. It takes its name only once it is whole and on the disk."""

import io
import json
import os
import secrets
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import IO

from sweeplet.api.model import Json
from sweeplet.operations.archive import layout
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.stores.store import Entry

# Most of a large archive is model weights, which no level makes much smaller.
_COMPRESSION = 1


class ArchiveWriter:
    """Writes an archive, and refuses whatever the reader would, so that each can be opened."""

    def __init__(self, tar: tarfile.TarFile, now: datetime, folder: Path) -> None:
        self._tar, self._now, self._folder, self._members = tar, now, folder, 0
        self._links: list[bytes] = []
        header = layout.Header(
            format=layout.FORMAT, exported_at=now, sweeplet=metadata.version("sweeplet")
        )
        self.add_objects(layout.HEADER, [encode_object(header.to_json())])

    def add_objects(self, name: str, lines: Iterable[bytes]) -> None:
        text = b"".join(lines)
        if len(text) > layout.MAX_JSON_BYTES:
            limit = layout.MAX_JSON_BYTES // 2**20
            raise SweepletError(f"{name} would be over {limit} MiB. Use sweeplet results -o json")
        self._add(name, len(text), io.BytesIO(text))

    def add_entry(self, entry: Entry) -> None:
        """Add a file, a folder or a link, whose path is from the store's root."""
        modified = entry.modified
        if modified is not None and not 0 <= modified < layout.LAST_TIME:
            modified = None
        if entry.link:
            link = layout.Link(path=entry.path, target=entry.link, modified=modified)
            self._links.append(encode_object(link.to_json()))
            self._count_member()
        else:
            self._add(f"{layout.FILES}/{entry.path}", entry.size, entry.content, modified)

    def add_pod_log(self, name: str, uid: str, chunks: Iterable[bytes]) -> None:
        """Add nothing unless all of it can be read."""
        with self.open_spool() as spool:
            spool.writelines(chunks)
            size = spool.tell()
            spool.seek(0)
            self._add(f"{layout.POD_LOGS}/{name}/{uid}.log", size, spool)

    def finish(self) -> None:
        if self._links:
            self.add_objects(layout.LINKS_JSONL, self._links)

    def open_spool(self) -> IO[bytes]:
        """Beside the archive, since the system's folder for such files may be small."""
        return tempfile.TemporaryFile(dir=self._folder)

    def _count_member(self) -> None:
        self._members += 1
        if self._members > layout.MAX_MEMBERS:
            raise SweepletError(
                f"an archive holds at most {layout.MAX_MEMBERS:,} files. Use --files best"
            )

    def _add(
        self, name: str, size: int, content: IO[bytes] | None, modified: float | None = None
    ) -> None:
        self._count_member()
        info = tarfile.TarInfo(name)
        info.size, info.mtime = size, int(self._now.timestamp()) if modified is None else modified
        if content is None:
            info.type, info.mode = tarfile.DIRTYPE, 0o755
        self._tar.addfile(info, content)


def encode_object(body: Json) -> bytes:
    if "managedFields" in body.get("metadata", ()):
        kept = {key: value for key, value in body["metadata"].items() if key != "managedFields"}
        body = body | {"metadata": kept}
    return json.dumps(body, separators=(",", ":")).encode() + b"\n"


@contextmanager
def write_archive(path: Path, now: datetime) -> Iterator[ArchiveWriter]:
    if path.exists() and not path.is_file():
        raise SweepletError(f"{path} is not a file. Name one with -o, such as search.tar.gz")
    target = path.resolve()
    draft = target.with_name(f".sweeplet-{secrets.token_hex(8)}")
    try:
        # Its templates and files may hold credentials.
        with open(draft, "xb", opener=partial(os.open, mode=0o600)) as file:
            try:
                with tarfile.open("", "w:gz", file, compresslevel=_COMPRESSION) as tar:
                    writer = ArchiveWriter(tar, now, target.parent)
                    yield writer
                    writer.finish()
                file.flush()
                os.fsync(file.fileno())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        why = error.strerror or error
        raise SweepletError(f"cannot write {path}: {why}. Name another file with -o") from None
