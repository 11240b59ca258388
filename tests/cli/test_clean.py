"""`sweeplet clean`, against a server on loopback and a folder that fsspec opens."""

import json

import pytest

from sweeplet.client import Client
from tests.client.server import TIME, Refusal, ran
from tests.sim.world import manifest

FOLDER, GONE = "exp-0123abcd", "old-00000000"
UID = "0123abcd-0000"
CLEAN = "sweeplet.dev/clean"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def save(store, path, size=1000):
    (store / path).mkdir(parents=True)
    (store / path / "model").write_bytes(bytes(size))


@pytest.fixture
def search(server, store):
    """Trials 1 to 3 have succeeded, in that order of merit, and 4 runs."""
    url = f"file://{store}"
    server.experiment(checkpoints={"url": url}, status={"lastTrialNumber": 4})
    server.update("experiments", "exp", metadata={"uid": UID})
    for number, phase in enumerate(["Succeeded"] * 3 + ["Running"], start=1):
        place = {"url": url, "path": f"{FOLDER}/{number}-2"}
        server.trial(number, phase=phase, value=number, checkpoint=place, attempts=[ran()])
        owners = [{"uid": UID, "controller": True}]
        server.update("trials", f"exp-{number}", metadata={"ownerReferences": owners})
        save(store, place["path"])
    save(store, f"{FOLDER}/3-1")


def request(server):
    return server.objects["experiments"]["exp"]["metadata"].get("annotations", {}).get(CLEAN)


def test_a_dry_run_measures_and_writes_nothing(server, search, sweeplet):
    assert sweeplet("clean", "exp", "--keep", 0, "--dry-run").out.splitlines() == [
        "Would delete the files of 2 trials (2,3), freeing 3.0 kB",
        "Would keep those of 2 trials (1,4)",
    ]
    assert server.writes == []


@pytest.mark.slow
def test_only_what_the_operator_deleted_is_reported(server, search, sweeplet):
    def operate(*_):
        if text := request(server):
            assert sorted(json.loads(text)["paths"]) == [f"{FOLDER}/2-2", f"{FOLDER}/3-2"]
            server.update("trials", "exp-2", status={"phase": "Pending"})
            server.update("trials", "exp-3", status={"checkpoint": None, "filesDeletedAt": TIME})

    server.before = operate
    out = sweeplet("clean", "exp", "--keep", 1).out
    assert out.startswith("Deleted the files of 1 trial (3), freeing 2.0 kB")
    assert request(server) is None


@pytest.mark.slow
def test_a_request_that_nobody_answers_is_withdrawn(server, search, sweeplet, monkeypatch):
    monkeypatch.setattr("sweeplet.operations.clean.RECORD_PATIENCE", 0)
    result = sweeplet("clean", "exp", "--keep", 1)
    assert (result.code, result.out, request(server)) == (1, "", None)
    assert "Check that it is running" in result.err


@pytest.mark.parametrize(
    "args",
    [
        "",
        "exp",
        "--keep 1",
        "exp --keep -1",
        "exp --keep 1 --claim c",
        "--claim c --url s3://b",
        "--url nope",
    ],
)
def test_an_unclear_command_is_refused(server, sweeplet, args):
    assert (sweeplet("clean", *args.split()).code, server.calls) == (2, [])


@pytest.mark.slow
def test_only_the_folders_of_deleted_experiments_are_listed_and_removed(server, store, sweeplet):
    elsewhere = {"name": "a", "namespace": "other", "uid": "aaaaaaaa-0"}
    server.put("experiments", manifest() | {"metadata": elsewhere})
    server.experiment("nested", checkpoints={"url": f"file://{store}/b-bbbbbbbb"})
    server.trial(1, checkpoint={"url": "s3://alias", "path": f"{FOLDER}/1-1"})
    kept = [
        "a-aaaaaaaa/1-1",
        "b-bbbbbbbb/logs",
        f"{FOLDER}/1-1",
        "data-20240101/images",
        "data/1-1",
    ]
    for path in (*kept, f"{GONE}/1-1", f"{GONE}/logs/1"):
        save(store, path)
    clean = ("clean", "--url", f"file://{store}")
    assert sweeplet(*clean).out == f"{GONE}  2.0 kB\n"
    assert {query["namespace"] for _, _, query, _ in server.calls} == {""}
    for name in (*(path.partition("/")[0] for path in kept), "..", "/", f"{GONE}/../data"):
        assert sweeplet(*clean, "--remove", GONE, "--remove", name).code == 1
    assert "Would remove" in sweeplet(*clean, "--remove", GONE, "--dry-run").out
    assert sweeplet(*clean, "--remove", GONE).out == f"Removed {GONE}, freeing 2.0 kB\n"
    assert sorted(str(p.parent.relative_to(store)) for p in store.rglob("model")) == sorted(kept)


def test_a_user_who_cannot_see_other_namespaces_removes_nothing_under_a_url(
    server, store, sweeplet
):
    def only_here(method, plural, query):
        if not query["namespace"]:
            raise Refusal(403, "forbidden at the cluster scope")

    server.before = only_here
    save(store, f"{GONE}/1-1")
    result = sweeplet("clean", "--url", f"file://{store}", "--remove", GONE)
    assert (result.code, (store / GONE).exists()) == (1, True)
    assert "in all namespaces" in result.err


@pytest.mark.slow
def test_the_client_cleans_as_the_command_does(server, search):
    def operate(*_):
        if request(server):
            server.update("trials", "exp-3", status={"checkpoint": None, "filesDeletedAt": TIME})

    server.before = operate
    with Client() as client:
        assert (client.clean("exp", keep=1, dry_run=True), server.writes) == ([2, 3], [])
        assert client.clean("exp", keep=2) == [3]
