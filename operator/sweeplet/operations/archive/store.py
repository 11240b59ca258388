"""The logs and files in an archive, as a Store that can only be read."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace

from sweeplet.operations.archive.members import Member, TarGz
from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.operations.stores.files import open_chunks
from sweeplet.operations.stores.store import Entry, contain_link


class ArchiveStore:
    def __init__(self, place: str, tar: TarGz, members: dict[str, Member]) -> None:
        self._place, self._tar, self._members = place, tar, members
        self._paths = sorted(members)

    def holds(self, folder: str) -> bool:
        return folder in self._members or bool(self._find_paths(folder))

    def list_folders(self, folder: str) -> list[str]:
        found = (
            (path.removeprefix(f"{folder}/").partition("/"), self._members[path])
            for path in self._find_paths(folder)
        )
        return sorted({name for (name, slash, _), member in found if slash or member.is_folder})

    def measure(self, folders: Iterable[str]) -> dict[str, int]:
        return {
            folder: sum(self._members[path].size for path in self._find_paths(folder))
            for folder in filter(self.holds, folders)
        }

    def read_folder(self, folder: str) -> Iterator[Entry]:
        if not self.holds(folder):
            raise self._describe_absence(folder)
        for path in sorted(self._find_paths(folder), key=lambda p: self._members[p].offset):
            member, inner = self._members[path], path.removeprefix(f"{folder}/")
            entry = Entry(inner, is_folder=member.is_folder, modified=member.modified)
            if member.link is not None:
                yield replace(entry, link=contain_link(inner, member.link, folder))
            elif member.is_folder:
                yield entry
            else:
                yield replace(entry, size=member.size, content=open_chunks(self._tar.read(member)))

    def read_file(self, path: str) -> Iterator[bytes]:
        if path not in self._members:
            raise self._describe_absence(path)
        yield from self._tar.read(self._members[path])

    def write_files(self, folder: str, entries: Iterable[Entry]) -> None:
        raise SweepletError(f"{self._place} can only be read")

    def remove_folder(self, folder: str) -> None:
        raise SweepletError(f"{self._place} can only be read")

    def _find_paths(self, folder: str) -> list[str]:
        if not folder:
            return self._paths
        # "0" is the character after "/".
        first, end = (bisect_left(self._paths, folder + suffix) for suffix in "/0")
        return self._paths[first:end]

    def _describe_absence(self, path: str) -> Missing:
        return Missing(f"{self._place} does not hold {path}. Export with --files all")
