"""`sweeplet invalidate`, and how withdrawn results and repeats are shown."""

import copy
import json
from pathlib import Path

import pytest

from sweeplet.kube.api import EXPERIMENT, TRIAL
from tests.behaviour.versions import deploy, start
from tests.client.server import ran
from tests.sim.world import World

INVALIDATE = "sweeplet.dev/invalidate"


@pytest.fixture(scope="module")
def objects():
    """Version 2 has outdated trials 1 to 3 by three checks, and has run trial 4."""
    with World() as world:
        start(world)
        deploy(world, "10")
        world.edit(budget={"trials": 4})
        world.finish()
        return world.store.list(EXPERIMENT), world.store.list(TRIAL)


@pytest.fixture(autouse=True)
def search(server, objects, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for plural, bodies in zip(("experiments", "trials"), copy.deepcopy(objects), strict=True):
        for body in bodies:
            server.put(plural, body)


def run(sweeplet, line):
    return sweeplet(*line.split())


def list_asked(server):
    asked = (body["metadata"] for _, body in server.writes if "spec" not in body)
    return {each["name"]: each["annotations"][INVALIDATE] for each in asked}


def list_repeated(server):
    return [(b["spec"]["number"], b["spec"]["repeatOf"]) for _, b in server.writes if "spec" in b]


@pytest.mark.parametrize(
    ("words", "numbers"),
    [
        ("exp 2-9", {2, 3, 4}),
        ("exp-4", {4}),
        ("exp v1", {1, 2, 3}),
        ("exp outdated,100001", {1, 2, 3, 100001}),
    ],
)
def test_trials_are_chosen_by_number_version_or_mark(sweeplet, server, words, numbers):
    assert run(sweeplet, f"invalidate {words} --undo").code == 0
    assert list_asked(server) == {f"exp-{number}": "false" for number in numbers}


@pytest.mark.parametrize("words", ["", "9", "v7", "imported", "all", "1 --undo --rerun 1"])
def test_a_mistake_changes_nothing(sweeplet, server, words):
    result = run(sweeplet, f"invalidate exp {words}")
    assert (bool(result.code), result.err[:6], server.writes) == (True, "error:", [])


def test_the_outdated_leaders_are_trained_again_once(client, server):
    client.invalidate("exp", "outdated", rerun=3, dry_run=True)
    assert not server.writes
    for _ in range(2):
        assert client.invalidate("exp", "outdated", rerun=3) == {}
    assert list_repeated(server) == [(100004, 2), (100005, 3)]


def test_reruns_come_before_the_withdrawal_and_pass_over_a_taken_number(client, server):
    def take_the_number(method, *_):
        if method == "POST" and "exp-100004" not in server.objects["trials"]:
            server.trial(100004)

    server.before = take_the_number
    assert client.invalidate("exp", [4], rerun=1)["exp-4"].accepted
    assert [body["metadata"]["name"] for _, body in server.writes][1:] == ["exp-100005", "exp-4"]


def test_an_imported_result_is_withdrawn_and_not_trained(client, server):
    client.add("exp", [{"x": 1, "loss": 0.5}])
    for body in server.objects["trials"].values():
        body.setdefault("status", {"phase": "Succeeded"})
    with pytest.warns(UserWarning, match="nothing is trained again"):
        (name,) = client.invalidate("exp", "imported", rerun=1)
    assert list(client.invalidate(name, undo=True)) == [name]


@pytest.mark.slow
def test_many_answers_are_read_in_one_list(client, server):
    owners = server.objects["trials"]["exp-1"]["metadata"]["ownerReferences"]
    for number in range(5, 61):
        server.trial(number, attempts=[ran()])["metadata"]["ownerReferences"] = owners
    assert len(client.invalidate("exp", "1-60")) == 60
    assert sum(method == "GET" for method, *_ in server.calls) < 9


def test_results_show_versions_and_marks(sweeplet, client):
    lines = [line.split() for line in run(sweeplet, "results exp").out.splitlines()]
    assert lines[0][-2:] == ["VERSION", "REASON"]
    assert lines[1] == "exp-100001 Succeeded 11 1 v2 Version check of 1".split()  # noqa: SIM905
    assert lines[3] == ["exp-1", "Succeeded", "1", "1", "v1", "Outdated"]
    frame = client.dataframe("exp")
    assert frame.loc[1, ["version", "withdrawn"]].tolist() == ["v1", "Outdated"]
    assert frame.loc[100002, "repeatOf"] == 1
    assert "(among them 3 withdrawn and 3 repeats)" in run(sweeplet, "status exp").out
    assert "Version: v2" in run(sweeplet, "best exp").out


def test_withdrawn_results_reach_no_other_search_or_study(sweeplet, client, server):
    assert {each.value for each in client.study("exp").trials} == {11, 12}
    Path("old.csv").write_text(run(sweeplet, "results exp -o csv").out)
    server.experiment("new")
    assert "it is outdated" in run(sweeplet, "add new --from old.csv --dry-run").err


def test_an_archive_keeps_the_marks(sweeplet):
    run(sweeplet, "export exp -o exp.tar.gz --no-logs")
    kept, live = (
        run(sweeplet, f"results {where} -o json") for where in ("--archive exp.tar.gz", "exp")
    )
    assert json.loads(kept.out) == json.loads(live.out)


def test_the_files_of_a_deleted_best_trial_are_copied(sweeplet, server, tmp_path):
    del server.objects["trials"]["exp-100001"]
    assert "was deleted, and had no files" in run(sweeplet, "cp best out").err
    (tmp_path / "store/exp/1").mkdir(parents=True)
    (tmp_path / "store/exp/1/model").touch()
    place = {"url": f"file://{tmp_path}/store", "path": "exp/1"}
    server.update("experiments", "exp", status={"best": {"checkpoint": place}})
    assert (run(sweeplet, "cp exp-100001 out").err, Path("out/model").exists()) == ("", True)


@pytest.mark.parametrize("words", ["best", "v2", "100001-100009"])
def test_a_deleted_best_is_withdrawn_on_its_experiment(sweeplet, server, objects, words):
    (body,) = copy.deepcopy(objects[0])
    body["status"]["best"]["trial"] = "exp-100009"
    server.put("experiments", body)
    assert run(sweeplet, f"invalidate exp {words}").code == 0
    assert list_asked(server)["exp"] == "100009"


def test_best_is_refused_with_undo_since_it_names_another_trial_by_then(sweeplet, server):
    result = run(sweeplet, "invalidate exp best --undo")
    assert (result.code, server.writes) == (2, [])
    assert "sweeplet invalidate exp invalidated --undo" in result.err


def test_best_says_that_results_are_outdated_or_in_doubt(sweeplet, server):
    assert "The results of v1 are outdated" in run(sweeplet, "best exp").err
    server.objects["experiments"]["exp"]["status"]["versions"][-1]["verdict"] = "Checking"
    assert "Checking version v2" in run(sweeplet, "best exp").err
    warning = {"reason": "VersionNotChecked", "message": "It gave no result"}
    server.update("experiments", "exp", status={"warnings": [warning], "best": None})
    assert "It gave no result" in run(sweeplet, "best exp").err


def answer(server, world, value):
    """Invalidate the search's own trials, or undo that, and serve what the operator makes of it."""
    for number in (1, 2, 3):
        world.annotate(number, invalidate=value)
    status = world.finish()
    server.objects["trials"].clear()
    for plural, kind in (("experiments", EXPERIMENT), ("trials", TRIAL)):
        for body in copy.deepcopy(world.store.list(kind)):
            server.put(plural, body)
    return status


@pytest.mark.slow
def test_a_result_that_counts_again_keeps_its_version_and_makes_no_noise(sweeplet, server):
    with World() as world:
        start(world)
        deploy(world, "10")
        answer(server, world, "false")
    out = run(sweeplet, "best exp").out
    assert out.startswith("exp-1 ")
    assert out.endswith("Version: v1\n")


@pytest.mark.slow
def test_a_search_with_nothing_left_says_what_to_do(sweeplet, server):
    with World() as world:
        start(world)
        deploy(world, "0.0")
        status = answer(server, world, "true")
    assert status.message.endswith("sweeplet invalidate exp invalidated -n ml --undo")
    assert "no repeat stands in" in run(sweeplet, "best exp").err
