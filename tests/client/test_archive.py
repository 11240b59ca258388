"""What a trial left in its directory stays inside the folder that it is copied to."""

import io
import tarfile

import pytest

from sweeplet.client import SweepletError
from sweeplet.operations.stores import read_tar, save_files


def extract_tar(chunks, folder):
    return save_files(read_tar(chunks), folder)


def archive(*members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, kind in members:
            info = tarfile.TarInfo(name)
            info.type, info.mode, info.linkname = kind, 0o4777, ".."
            info.size = 4000 if kind == tarfile.REGTYPE else 0
            tar.addfile(info, io.BytesIO(b"x" * info.size))
    return buffer.getvalue()


def test_only_files_and_folders_inside_are_written(tmp_path):
    folder, outside = tmp_path / "out", tmp_path / "outside"
    folder.mkdir()
    outside.mkdir()
    (folder / "mine").symlink_to(outside)
    unsafe = [
        *((name, tarfile.REGTYPE) for name in ("../up", f"{outside}/abs", "mine/through", ".")),
        ("soft", tarfile.SYMTYPE),
        ("hard", tarfile.LNKTYPE),
        ("device", tarfile.CHRTYPE),
        ("pipe", tarfile.FIFOTYPE),
    ]
    data = archive(("./", tarfile.DIRTYPE), *unsafe, ("./a/model", tarfile.REGTYPE))
    unpacked = extract_tar(iter([data[:700], b"", data[700:]]), folder)
    assert unpacked.skipped == [name for name, _ in unsafe]
    assert {p.name for p in tmp_path.rglob("*")} == {"out", "outside", "mine", "a", "model"}
    assert (folder / "a/model").read_bytes() == b"x" * 4000
    assert not (folder / "a/model").stat().st_mode & 0o7111


def test_a_file_that_is_cut_short_replaces_nothing(tmp_path):
    (tmp_path / "model").write_text("earlier")
    with pytest.raises(SweepletError, match="cut short"):
        extract_tar(iter([archive(("model", tarfile.REGTYPE))[:2000]]), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
