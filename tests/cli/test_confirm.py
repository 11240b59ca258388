"""Ties with the best, `sweeplet confirm`, and how a confirmed winner is shown."""

import json
import re
from random import Random

import pytest

from sweeplet.client import SweepletError
from sweeplet.kube.api import EXPERIMENT, TRIAL
from tests.behaviour.confirmations import start
from tests.client.server import ran
from tests.sim.world import World, template

pytestmark = pytest.mark.slow


def store(server, values, **spec):
    """A finished search over x, with a result for each of the values."""
    repeats = spec.get("search", {}).get("repeats", 1)
    for index, value in enumerate(values):
        point = {"x": index // repeats + 1}
        server.trial(index + 1, point, value=value, attempts=[ran(outcome="Completed")])
    first = min(range(0, len(values), repeats), key=lambda n: sum(values[n : n + repeats]))
    best = {"trial": f"exp-{first + 1}", "value": values[first], "parameters": {"x": 1}}
    server.experiment(
        parameters=[{"name": "x", "type": "Int", "min": 1, "max": len(values)}],
        budget={"trials": len(values)},
        status={"best": best, "lastTrialNumber": len(values)},
        **spec,
    )


def bowl(noise):
    rng = Random(0)
    return [rng.gauss((x / 10 - 1) ** 2, noise) for x in range(1, 21)]


def read_report(sweeplet):
    page = sweeplet("report", "-o", "-").out
    state = page.partition('type="application/json">')[2].partition("</script>")[0]
    return json.loads(state)["view"]["reports"][0]


def test_noise_is_named_with_the_command_that_settles_it(server, sweeplet, client):
    store(server, bowl(0.15))
    tied = client.ties("exp")
    assert "exp-10" in tied
    assert "exp-20" not in tied
    assert json.loads(sweeplet("best", "-o", "json").out)["tiedWith"] == tied
    ((_, warning),) = read_report(sweeplet)["summary"]["warnings"]
    for text in (sweeplet("best").out, sweeplet("status").out, warning):
        assert f"The best cannot be told apart from {tied[0]}" in text
        assert "scatter as if by noise of about 0.1" in text
        assert "sweeplet confirm exp" in text


@pytest.mark.parametrize(
    ("values", "repeats", "tied"),
    [
        pytest.param(bowl(0), 1, [], id="no noise"),
        pytest.param([1, 1.001, 5], 1, [], id="too few to tell"),
        pytest.param([1, 2, 1.8, 1.4, 9, 9.5], 2, ["exp-3"], id="seeds"),
        pytest.param([1, 11, 1.1, 11.1, 2, 12], 2, [], id="folds that differ alike"),
        pytest.param([0.1, 0.4, 0.1, 0.4, 0.6, 0.9], 2, [], id="rounding"),
        pytest.param([v for v in bowl(0.15) for _ in "ab"], 2, [], id="rough and exact"),
    ],
)
def test_measured_noise_outranks_the_model(server, client, values, repeats, tied):
    store(server, values, search={"repeats": repeats})
    assert client.ties("exp") == tied


@pytest.mark.parametrize(("seed", "is_exact"), [(1, False), (2, True)])
def test_the_same_value_from_another_seed_shows_that_there_is_no_noise(
    server, client, seed, is_exact
):
    values = bowl(0.15)
    store(server, values)
    for number in (3, 100_001):
        attempts = [ran(outcome="Completed", seed=1 if number == 3 else seed)]
        server.trial(number, {"x": 3}, value=values[2], attempts=attempts)
    check = {"repeatOf": 3, "repeatFor": "VersionCheck", "seed": seed}
    server.objects["trials"]["exp-100001"]["spec"].update(check)
    assert (client.ties("exp") == []) is is_exact


def test_no_confirmation_is_advised_that_cannot_settle_anything(server, sweeplet):
    folds = template(command=["t", "${params}", "${trial.repeat}"])
    store(server, [1, 2, 1.8, 1.4, 9, 9.5], search={"repeats": 2}, template=folds)
    for text in (sweeplet("best").out, read_report(sweeplet)["summary"]["warnings"][0][1]):
        assert "From fold to fold" in text
        assert "sweeplet confirm" not in text
    contenders = [{"trial": "exp-1", "trials": [1, 2], "observed": 1.5}]
    ignored = {"phase": "SeedIgnored", "contenders": contenders}
    server.update("experiments", "exp", status={"confirmation": ignored})
    assert "told apart" not in sweeplet("best").out


def test_a_best_with_too_few_seeds_says_so(server, sweeplet):
    with World() as world:
        start(world, confirm=None, search={"repeats": 3}, budget={"trials": 3})
        world.finish()
        for number in (2, 3):
            world.annotate(number, invalidate="true")
        assert "1 of 3 seeds" in world.finish().message
        (body,) = world.store.list(EXPERIMENT)
    server.put("experiments", body)
    server.update("experiments", "exp", status={"best": {"value": 0.9056500000000001}})
    assert "1 of 3 seeds" in sweeplet("status").out
    assert "loss=0.90565, from 1 of 3 seeds" in sweeplet("best").out


def test_the_rank_orders_a_table_as_best_does(server, sweeplet, client):
    store(server, [3, 1, 2])
    assert list(client.dataframe("exp").sort_values("rank").index) == [2, 3, 1]
    assert [row["rank"] for row in json.loads(sweeplet("results", "-o", "json").out)] == [3, 1, 2]


@pytest.fixture(scope="module")
def confirmed():
    """A search whose winner was pruned, and whose best had been luck."""
    with World() as world:
        search, fidelity = {"scheduler": {"name": "ASHA"}}, {"name": "epoch", "max": 3}
        start(world, search=search, fidelity=fidelity, budget={"trials": 3})
        world.finish()
        return json.dumps([world.store.list(EXPERIMENT), world.store.list(TRIAL)])


@pytest.fixture
def search(server, confirmed):
    for plural, bodies in zip(["experiments", "trials"], json.loads(confirmed), strict=True):
        for body in bodies:
            server.put(plural, body)


def test_every_view_puts_the_confirmed_winner_first(search, sweeplet, client):
    best, point = client.best("exp"), {1, 100_002, 100_004}
    assert (best.trial, best.parameters) == ("exp-100002", {"x": 1})
    assert re.search(r"mean of 2 fresh seeds.*exp-1 .* winner", sweeplet("best").out, re.DOTALL)
    listed = re.findall(r"^exp-(\d+)", sweeplet("results").out, re.MULTILINE)
    assert (listed[0], set(map(int, listed[:3])), listed[-1]) == ("100002", point, "3")
    first = client.dataframe("exp").query("rank == 1")
    assert (set(first.index), set(first["mean"])) == (point, {best.value})
    study = client.study("exp")
    assert (study.best_value, study.best_params) == (best.value, {"x": 1})
    report = read_report(sweeplet)
    rank = [column["title"] for column in report["table"]["columns"]].index("Rank")
    assert {row[0] for row in report["table"]["rows"] if row[rank] == 1} == point
    assert "95% interval" in report["summary"]["best"]["detail"]
    figures = [each["figure"] for each in report["panels"] if each["figure"]]
    green = [t for each in figures for t in each["data"] if t.get("uid") == "Best"]
    assert len(green) == 2
    assert all(set(trace["customdata"]) <= {*point, None} for trace in green)


def test_a_lone_contender_is_no_winner(search, server, sweeplet):
    del server.objects["experiments"]["exp"]["status"]["confirmation"]["contenders"][1:]
    out = sweeplet("best").out
    assert "It had no rival" in out
    assert "winner" not in out


def test_confirm_edits_only_what_is_given_and_prints_the_verdict(search, server, sweeplet, client):
    def observe(*_):
        body = server.objects["experiments"]["exp"]
        body["status"]["observedGeneration"] = body["metadata"]["generation"]

    server.before = observe
    result = sweeplet("confirm", "exp", "--seeds", 6)
    assert (result.code, server.spec["search"]["confirm"]) == (0, {"top": 2, "seeds": 6})
    assert re.search(r"exp-1 .* winner\nexp-2 .* behind", result.out)
    assert client.confirm("exp", top=3).contenders[0].trial == "exp-1"
    assert server.spec["search"]["confirm"] == {"top": 3, "seeds": 6}
    assert sweeplet("confirm", "exp", "--seeds", 1).code == 2
    with pytest.raises(SweepletError, match="top must be a whole number, 1 to 8"):
        client.confirm("exp", top=9)
