"""Which files are sent, and how they are unpacked."""

import io
import os
import random
import subprocess
import tarfile

import pytest

from sweeplet.client import SweepletError
from sweeplet.client.code import pack
from sweeplet.runner.code import CannotUnpack, unpack

KEY = "-----BEGIN PRIVATE KEY-----\\n" + "A" * 64


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("repository", [None, "here", "above", "ignoring all"])
def test_ignored_files_secrets_and_environments_stay_behind(tmp_path, repository):
    root = tmp_path / "project"
    sent = {
        ".gitignore": "*.log\n/out\n",
        ".sweepletignore": "/data/\n!.env.example\n!src/**\n",
        ".env.example": "",
        ":odd *\nname é": "",
        "src/.gitignore": "!kept.log\n",
        "src/kept.log": "",
        "src/data/out": "",
    }
    secrets = {".aws/credentials": "", ".env": "", "account.json": KEY, "src/.env.local": ""}
    secrets |= {"admin.conf": "    client-key-data: LS0tLS1CRUdJTi", ".vault-token": ""}
    secrets |= {"me.asc": "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n" + "A" * 64}
    others = ["a.log", "out/a", "data/a", "py/pyvenv.cfg", "py/lib/a.py", "__pycache__/a.pyc"]
    write(root, sent | secrets | dict.fromkeys(others, ""))
    if repository:
        git(root if repository == "here" else tmp_path, "init")
    if repository == "ignoring all":
        write(tmp_path, {".gitignore": "*"})
    bundle = pack(root)
    assert (set(bundle.files), set(bundle.secrets)) == (sent.keys(), secrets.keys())


def test_a_repository_is_sent_as_it_is_on_disk(tmp_path):
    tracked = dict.fromkeys(["edited", "deleted", "forced.log", "big", ".env"], "old")
    write(tmp_path, tracked | {".gitignore": "*.log", ".sweepletignore": "big\n.*ignore"})
    git(tmp_path, "init")
    git(tmp_path, "add", "--force", ".")
    write(tmp_path, {"edited": "new", "untracked": "", "nested/a.py": ""})
    git(tmp_path / "nested", "init")
    (tmp_path / "deleted").unlink()
    bundle = pack(tmp_path)
    assert bundle.files == ("edited", "forced.log", "nested/a.py", "untracked")
    unpack(bundle.archive, tmp_path / "copy")
    assert (tmp_path / "copy/edited").read_text() == "new"


def test_modes_and_inner_links_arrive_and_only_content_names_the_code(tmp_path):
    root, copy = tmp_path / "project", tmp_path / "copy"
    write(tmp_path, {"project/run.sh": "true", "project/data/a": "", "private/a": ""})
    plain = pack(root).digest
    os.utime(root / "run.sh", (1, 1))
    assert pack(root).digest == plain
    (root / "run.sh").chmod(0o700)
    assert pack(root).digest != plain
    for name, target in {"in": root / "run.sh", "dir": "../private", "file": "dir/a"}.items():
        (root / name).symlink_to(target)
    bundle = pack(root)
    assert bundle.outside_links == ("dir", "file")
    unpack(bundle.archive, copy, spare=["data"])
    assert sorted(path.name for path in copy.iterdir()) == ["in", "run.sh"]
    assert (copy / "in").resolve() == copy / "run.sh"
    assert os.access(copy / "run.sh", os.X_OK)


def test_too_much_is_refused_unread_with_the_largest_files(tmp_path, monkeypatch):
    write(tmp_path, {"a.py": "", "data/set.bin": ""})
    os.truncate(tmp_path / "data/set.bin", 50 * 2**30)
    with pytest.raises(SweepletError, match=r"are data/set.bin \(50.0 GiB\), .* .sweepletignore"):
        pack(tmp_path)
    (tmp_path / "data/set.bin").write_bytes(random.Random(0).randbytes(2**20))
    with pytest.raises(SweepletError, match=r"compressed, and the limit is 1.0 MiB.* data/set.bin"):
        pack(tmp_path)
    monkeypatch.setattr("sweeplet.client.code.bundle.MAX_FILES", 1)
    with pytest.raises(SweepletError, match=r"2 files, and the limit is 1\. .* data/ \(1\)"):
        pack(tmp_path)


def test_what_cannot_be_packed_is_named(tmp_path, monkeypatch):
    for folder, words in {tmp_path / "none": "not a folder", tmp_path: "no file to send"}.items():
        with pytest.raises(SweepletError, match=words):
            pack(folder)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SweepletError, match="Install git"):
        pack(tmp_path)


@pytest.mark.parametrize(
    ("name", "kind", "link"),
    [
        ("../stray", tarfile.REGTYPE, ""),
        ("{outside}/stray", tarfile.REGTYPE, ""),
        ("exit/stray", tarfile.REGTYPE, ""),
        ("mine", tarfile.REGTYPE, ""),
        ("link", tarfile.SYMTYPE, ".."),
        ("link", tarfile.LNKTYPE, "mine"),
        ("pipe", tarfile.FIFOTYPE, ""),
    ],
)
def test_a_handmade_archive_overwrites_nothing_and_stays_in_its_folder(tmp_path, name, kind, link):
    write(tmp_path, {"target/mine": "kept"})
    (tmp_path / "target/exit").symlink_to(tmp_path)
    member, archive = tarfile.TarInfo(name.format(outside=tmp_path)), io.BytesIO()
    member.type, member.linkname = kind, link
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.addfile(member)
    with pytest.raises(CannotUnpack):
        unpack(archive.getvalue(), tmp_path / "target")
    assert not (tmp_path / "stray").exists()
    assert (tmp_path / "target/mine").read_text() == "kept"
