"""What every Store that can be written must do."""

import io

import pytest

from sweeplet.client import SweepletError
from sweeplet.operations.errors import Missing
from sweeplet.operations.stores import Entry

FILES = {"1-1/a [1]* é": b"", "1-1/deep/model": bytes(range(256)) * 12_000, "1-10/$x": b"n"}


def write(store, folder, files):
    store.write_files(folder, (Entry(p, len(b), io.BytesIO(b)) for p, b in files.items()))


def read(store, folder):
    return {e.path: e.content.read() for e in store.read_folder(folder) if e.content}


def check_store(store):
    write(store, "one", FILES)
    write(store, "one-more", {"1-1/model": b"kept"})
    assert read(store, "one") == FILES
    assert b"".join(store.read_file("one/1-10/$x")) == b"n"
    assert (store.list_folders("one"), store.list_folders("none")) == (["1-1", "1-10"], [])
    assert {"one", "one-more"} <= set(store.list_folders(""))
    assert store.measure(["one/1-1", "no/1-1", "one/1-10"]) == {"one/1-1": 3_072_000, "one/1-10": 1}
    for absent in (store.read_file("one/none"), store.read_folder("no/1-1")):
        with pytest.raises(Missing):
            list(absent)
    with pytest.raises(SweepletError, match="cut short"):
        store.write_files("cut", [Entry("model", 9, io.BytesIO(b"x"))])

    for outside in ("", "/", "one/..", "../x"):
        with pytest.raises(SweepletError, match="is not a path"):
            store.remove_folder(outside)
    for _ in range(2):
        store.remove_folder("one/1-1")
    assert read(store, "one") == {"1-10/$x": b"n"}
    store.remove_folder("one")
    assert store.measure(["one", "one-more"]) == {"one-more": 4}
