"""The files on a PersistentVolumeClaim, through commands in a pod that mounts it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, cast

from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.operations.stores.claim_pod import OTHER_IMAGE
from sweeplet.operations.stores.files import read_tar, write_tar
from sweeplet.operations.stores.store import Entry, check_path
from sweeplet.workload.helper_pod import CLAIM_DIR, COPY_CONTAINER

if TYPE_CHECKING:
    from sweeplet.kube.client import KubeClient

_FOLDERS_PER_COMMAND = 200
# `test -e` is false behind a folder that cannot be entered too, which is not an absence.
_IS_ABSENT = """
absent() {
  [ ! -e "$1" ] && [ ! -L "$1" ] && { [ -x "${1%/*}" ] || absent "${1%/*}"; }
}
"""
_FOUND = 'if absent "$1"; then printf n; exit; fi; printf y; '
_LIST = r"""absent "$1" || find "$1/" -mindepth 1 -maxdepth 1 -type d -print0"""
_MEASURE = """
for folder; do
  absent "$folder" || { echo found; find "$folder" -type f -exec stat -c %s {} + || exit; }
  echo end
done
"""
# A link in the path could lead into another Experiment's folder.
_REMOVE = """
absent "$1" && exit
cd -P "${1%/*}" || exit
[ "$PWD" = "${1%/*}" ] || { echo "${1%/*} is a link" >&2; exit 1; }
rm -rf "$1"
"""
# Only GNU's tar can tell the fractions of a second, and only in this format.
_READ = """
case $(tar --version 2>/dev/null) in *"GNU tar"*) format=--format=posix ;; *) format= ;; esac
exec tar -c $format -f - -C "$1" .
"""
_WRITE = 'umask 0 && mkdir -p "$1" && tar -xof - -C "$1"'


class ClaimStore:
    def __init__(self, session: Session, claim: str, pod: str) -> None:
        self._session, self._claim, self._pod = session, claim, pod

    def list_folders(self, folder: str) -> list[str]:
        paths = b"".join(self._run(_LIST, check_path(folder, may_be_root=True))).split(b"\0")
        return sorted(path.rpartition(b"/")[2].decode(errors="replace") for path in paths[:-1])

    def measure(self, folders: Iterable[str]) -> dict[str, int]:
        sizes, left = {}, map(check_path, folders)
        while batch := list(islice(left, _FOLDERS_PER_COMMAND)):
            answers = b"".join(self._run(_MEASURE, *batch)).split(b"end\n")[:-1]
            for folder, answer in zip(batch, answers, strict=True):
                if answer:
                    sizes[folder] = sum(map(int, answer.split()[1:]))
        return sizes

    def read_folder(self, folder: str) -> Iterator[Entry]:
        chunks = self._read(_READ, folder)
        return read_tar(chunks, folder, lambda path: self.read_file(f"{folder}/{path}"))

    def read_file(self, path: str) -> Iterator[bytes]:
        return self._read('exec cat "$1"', path)

    def write_files(self, folder: str, entries: Iterable[Entry]) -> None:
        chunks = write_tar(entries)

        async def feed() -> AsyncIterator[bytes]:
            # In a thread, since the entries may come through this session too.
            while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
                yield chunk

        b"".join(self._run(_WRITE, check_path(folder, may_be_root=True), stdin=feed()))

    def remove_folder(self, folder: str) -> None:
        b"".join(self._run(_REMOVE, check_path(folder)))

    def _read(self, script: str, path: str) -> Iterator[bytes]:
        chunks = filter(None, self._run(_FOUND + script, check_path(path)))
        first = next(chunks, b"")
        if first == b"n":
            raise Missing(f"there is no {path} on claim {self._claim}")
        yield first[1:]
        yield from chunks

    def _run(
        self, script: str, *paths: str, stdin: AsyncIterator[bytes] | None = None
    ) -> Iterator[bytes]:
        session, api = self._session, cast("KubeClient", self._session.api)
        arguments = [f"{CLAIM_DIR}/{path}".removesuffix("/") for path in paths]
        command = ["sh", "-c", _IS_ABSENT + script, "sh", *arguments]
        try:
            yield from session.stream(
                api.execute(session.namespace, self._pod, COPY_CONTAINER, command, stdin=stdin)
            )
        except SweepletError as error:
            # The words of a shell only choose the advice.
            said = str(error)
            fix = ". Act as the files' owner with --user" if "denied" in said else ""
            fix = f". {OTHER_IMAGE}" if "executable file" in said or ": not found" in said else fix
            raise SweepletError(f"on claim {self._claim}: {said}{fix}") from None
