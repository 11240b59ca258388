"""The files under a URL, through the fsspec, the driver and the credentials of this machine."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.operations.stores.files import CHUNK_BYTES, open_chunks, read_chunks, save_files
from sweeplet.operations.stores.store import Entry, check_path, contain_link
from sweeplet.protocol.url_store import UrlStore, read_modified

_DRIVERS = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}


class ObjectStore:
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        with self._explained():
            self._store = UrlStore(self._url)
            self._fs, self._root = self._store.filesystem, self._store.root
            # Otherwise a misspelt bucket would pass for one with no files.
            if (bucket := self._root.partition("/")[0]) and not self._store.list_folder(self._root):
                try:
                    with suppress(PermissionError):  # Rights may be for the prefix alone.
                        self._fs.ls(bucket)
                except FileNotFoundError:
                    raise SweepletError(f"there is no bucket {bucket}. Check {url}") from None

    def list_folders(self, folder: str) -> list[str]:
        with self._explained():
            found = self._store.list_folder(self._locate(folder, may_be_root=True))
        return sorted(e["name"].rpartition("/")[2] for e in found if e["type"] == "directory")

    def measure(self, folders: Iterable[str]) -> dict[str, int]:
        with self._explained():
            found = {folder: list(self._store.walk(self._locate(folder))) for folder in folders}
        return {name: sum(e["size"] for e in files) for name, files in found.items() if files}

    def read_folder(self, folder: str) -> Iterator[Entry]:
        top = self._locate(folder)
        with self._explained():
            files = list(self._store.walk(top, with_folders=self._is_local))
        if not files:
            raise Missing(f"there is nothing under {self._url}/{folder}")
        for file in files:
            entry = Entry(file["name"].removeprefix(f"{top}/"), modified=read_modified(file))
            if file.get("islink"):
                yield replace(entry, link=contain_link(entry.path, file["destination"], folder))
            elif file["type"] == "file":
                content = open_chunks(self._read(file["name"]))
                yield replace(entry, size=file["size"], content=content)
            else:
                yield replace(entry, is_folder=file["type"] == "directory")

    def read_file(self, path: str) -> Iterator[bytes]:
        return self._read(self._locate(path))

    def write_files(self, folder: str, entries: Iterable[Entry]) -> None:
        """Upload the files in order. Each object gets the time of its upload, not its own."""
        top = self._locate(folder, may_be_root=True)
        if self._is_local:
            save_files((replace(each, path=check_path(each.path)) for each in entries), Path(top))
            return
        for entry in (entry for entry in entries if entry.content):
            target = f"{top}/{check_path(entry.path)}"
            if entry.may_be_cut:
                with self._explained(), self._store.create(target) as upload:
                    for chunk in read_chunks(entry):
                        upload.write(chunk)
                continue
            # Spooled, since closing a half-written object would commit it.
            with tempfile.TemporaryDirectory() as spool, self._explained():
                with (source := Path(spool, "file")).open("wb") as file:
                    file.writelines(read_chunks(entry))
                self._store.upload(str(source), target)

    def remove_folder(self, folder: str) -> None:
        top = self._locate(folder)
        with self._explained():
            self._store.remove_folder(top)

    @property
    def _is_local(self) -> bool:
        return bool(getattr(self._fs, "local_file", False))

    def _locate(self, path: str, *, may_be_root: bool = False) -> str:
        return f"{self._root}/{check_path(path, may_be_root=may_be_root)}".removesuffix("/")

    def _read(self, name: str) -> Iterator[bytes]:
        with self._explained():
            self._fs.invalidate_cache()
            try:
                with self._fs.open(name, "rb") as file:
                    while chunk := file.read(CHUNK_BYTES):
                        yield chunk
            except FileNotFoundError:
                path = name.removeprefix(self._root)
                raise Missing(f"there is no {self._url}{path}") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except SweepletError:
            raise
        except ImportError as error:
            driver = _DRIVERS.get(self._url.partition(":")[0])
            fix = f"Run: pip install {driver}" if driver else "Install fsspec and that driver"
            raise SweepletError(f"{self._url} needs a driver ({error}). {fix}") from None
        except Exception as error:  # Each driver has errors of its own.
            kind = type(error).__name__
            is_refused = isinstance(error, PermissionError) or "Credential" in kind
            fix = "this machine's credentials" if is_refused else "the URL and the endpoint"
            raise SweepletError(f"cannot use {self._url} ({kind}: {error}). Check {fix}") from None
