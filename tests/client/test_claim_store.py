"""A claim's commands, run by this machine's shell in a folder that stands for the claim."""

import asyncio
import io
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from sweeplet.operations.stores import Entry, save_files
from sweeplet.operations.stores.claim import ClaimStore
from tests.stores.suite import check_store


@pytest.fixture
def claim(tmp_path, monkeypatch):
    async def collect(chunks):
        return b"".join([chunk async for chunk in chunks])

    def execute(namespace, pod, container, command, stdin):
        data = asyncio.run(collect(stdin)) if stdin else b""
        yield subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout

    (root := tmp_path / "claim").mkdir()
    # What macOS needs to act like a pod: the sizes from `stat -c %s`, and only files from tar.
    if sys.platform == "darwin":
        (tmp_path / "stat").write_text('#!/bin/sh\nshift 2; exec /usr/bin/stat -f %z "$@"')
        (tmp_path / "stat").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.setenv("COPYFILE_DISABLE", "1")
    monkeypatch.setattr("sweeplet.operations.stores.claim.CLAIM_DIR", str(root))
    session = SimpleNamespace(namespace="ml", stream=iter, api=SimpleNamespace(execute=execute))
    return ClaimStore(session, "files", "pod"), root


def test_it_is_a_store(claim):
    check_store(claim[0])


def test_times_and_links_go_in_and_come_out(claim, tmp_path):
    store, root = claim
    name = "long" * 40
    entries = [
        Entry("1-1/deep", is_folder=True, modified=1_600_000_000),
        Entry(f"1-1/deep/{name}", 1, io.BytesIO(b"x"), modified=1_700_000_000),
        Entry("1-1/last", link=f"deep/{name}"),
    ]
    store.write_files("exp", entries)
    folder = root / "exp/1-1"
    os.link(folder / "deep" / name, folder / "hard")
    (folder / "from-a-worker").symlink_to("/sweeplet/worker/files/1-1/hard")
    assert save_files(store.read_folder("exp/1-1"), copy := tmp_path / "copy").skipped == []
    for each in ("last", "hard", "from-a-worker", f"deep/{name}"):
        assert ((copy / each).read_text(), (copy / each).stat().st_mtime) == ("x", 1_700_000_000)
    assert (copy / "last").is_symlink()
    assert (copy / "deep").stat().st_mtime == 1_600_000_000
