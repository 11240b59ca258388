"""What the page is given to show."""

import json
import re
from datetime import timedelta

import pytest

from sweeplet.api.search import Constraint, Direction, Objective
from sweeplet.api.trial import Failure, Phase
from sweeplet.formatting import format_elapsed
from sweeplet.report.failures import split_excerpt
from sweeplet.report.labels import shorten_apart
from sweeplet.report.plots import curves, figure, parallel, progress, timeline
from sweeplet.report.plots.axes import ObjectiveAxis
from tests.report import cases


def panels(view):
    return {panel["key"]: panel for panel in view["panels"]}


def traces(view, key):
    return {trace.get("name"): trace for trace in panels(view)[key]["figure"]["data"]}


def rows(view):
    titles = [column["title"] for column in view["table"]["columns"]]
    return [dict(zip(titles, row, strict=False)) for row in view["table"]["rows"]]


def with_values(case, value_of):
    def changed(trial):
        return trial.but(status=trial.status.but(value=trial.status.value and value_of(trial)))

    return case._replace(trials=list(map(changed, case.trials)))


@pytest.mark.slow
def test_every_part_agrees_with_the_operator_on_the_best():
    case = cases.eventful()
    view, best = case.view(), case.experiment.status.best
    number = int(best.trial.removeprefix("exp-"))
    assert view["summary"]["best"]["value"] == f"{best.value:.5g}"
    assert [row["Trial"] for row in rows(view) if row["Rank"] == 1] == [number]
    for key in ("progress-0", "curves", "parallel"):
        assert set(traces(view, key)["Best"]["customdata"]) - {None} == {number}
    line = traces(view, "progress-0")["Best so far"]["y"]
    assert (line, line[-1]) == (sorted(line), best.value)


def test_what_a_failed_trial_reported_is_no_result():
    failed = [row for row in rows(cases.eventful().view()) if row["Phase"] == "Failed"]
    assert {(row["Rank"], row["accuracy"]) for row in failed} == {(None, None)}


def test_failures_are_grouped_as_the_operator_groups_them():
    case = cases.eventful()
    groups = {group["reason"]: group for group in case.view()["failures"]["groups"]}
    assert groups.keys() == {"Error", "OutOfMemory"}
    assert groups["Error"]["log"][1] == "ValueError: the gradient overflowed"
    for group in case.experiment.status.failures:
        assert groups[group.reason]["retry"].startswith(f"sweeplet retry exp --cause {group.cause}")
        assert groups[group.reason]["trials"] == group.trials.replace(",", ", ")


def test_an_arrow_leads_from_a_preemption_to_its_recovery():
    case = cases.eventful()
    view, (lost, then) = case.view(), case.trials[0].status.attempts
    drawn = traces(view, "timeline")
    assert drawn["Preempted or lost"]["customdata"] == [1]
    assert drawn["Recovery"]["x"][:2] == list(
        map(figure.format_time, [lost.finished_at, then.started_at])
    )
    assert view["summary"]["facts"][0]["detail"] == "1 of 1 trial recovered"


def test_a_requeued_attempt_is_not_drawn_and_the_arrow_passes_over_it():
    case = cases.eventful()
    first, (lost, then) = case.trials[0], case.trials[0].status.attempts
    requeued = then.but(outcome="Requeued", started_at=None, node=None)
    changed = first.but(status=first.status.but(attempts=(lost, requeued, then.but(number=3))))
    drawn = traces(case._replace(trials=[changed, *case.trials[1:]]).view(), "timeline")
    for name, trace in traces(case.view(), "timeline").items():
        assert drawn[name]["x"] == trace["x"]


def test_an_attempt_of_several_pods_is_drawn_and_listed_on_each_of_its_nodes():
    view = cases.spread().view()
    drawn = traces(view, "timeline")
    assert len(drawn.pop("Recovery")["x"]) == 3
    bars = {
        kind: [tip.split("<br>")[2] for tip in trace["hovertext"] if "Trial 1," in tip]
        for kind, trace in drawn.items()
    }
    assert bars == {
        "Completed": [],
        "Preempted or lost": ["gpu-1: ranks 0,1", "gpu-2: rank 2"],
        "Waiting or stopped": [
            *("gpu-1: rank 0", "(no node): ranks 1,2"),
            *("gpu-1: rank 0", "gpu-2: rank 1"),
        ],
        "Failed": ["gpu-3: rank 2"],
    }
    (listed,) = (row[-1] for row in view["table"]["rows"] if row[0] == 1)
    assert listed[1][2:4] == ["Requeued", "gpu-1: rank 0\n(no node): ranks 1,2"]


def test_choices_stay_distinct_and_unused_and_constant_parameters_are_shown_as_such():
    view = cases.eventful().view()
    assert all((row["momentum"] is None) == (row["optimizer"] == "adam") for row in rows(view))
    names = panels(view)["parallel"]["figure"]["layout"]["xaxis"]["ticktext"]
    assert names == ["lr (log)", "layers", "optimizer", "momentum", "extra", "accuracy"]
    ticks = set(traces(view, "parallel")[None]["text"])
    assert {"null", "1", '"1"', "true", '["--amp"]', '{"a":1}', "unused", "0.001"} <= ticks


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "MedianStopping"])
def test_under_a_scheduler_like_is_compared_with_like(scheduler):
    case = cases.scheduled(scheduler)
    view = case.view()
    ranked = sorted(rows(view), key=lambda row: row["Rank"])
    assert f"exp-{ranked[0]['Trial']}" == case.experiment.status.best.trial
    assert ranked == sorted(ranked, key=lambda row: (-row["epoch"], row["loss"]))
    whole = {trial.status.value for trial in case.trials if trial.status.phase is Phase.SUCCEEDED}
    assert set(traces(view, "progress-0")["Best so far"]["y"]) <= whole
    assert len(whole) < len(case.trials)
    where = "9 results at epoch 1" if scheduler == "ASHA" else f"{len(whole)} results at epoch 9"
    assert where in panels(view)["parallel"]["note"]


@pytest.mark.slow
def test_a_mean_has_its_seeds_and_a_point_that_one_seed_rules_out_has_a_reason():
    case = cases.two_objectives()
    worst = max(case.trials, key=lambda trial: trial.status.metrics["size"])
    limit = Constraint(metric="size", max=worst.status.metrics["size"] - 1e-9)
    experiment = case.experiment.but(spec=case.experiment.spec.but(constraints=(limit,)))
    table = rows(case._replace(experiment=experiment).view())
    assert [row["Seeds"] for row in table].count(2) == len(table) - 2
    (sibling,) = (r for r in table if not r["Seeds"] and r["Trial"] != worst.spec.number)
    assert f"Trial {worst.spec.number} rules out this point. Infeasible: size" in sibling["Message"]


@pytest.mark.slow
def test_a_member_of_a_population_names_its_parent():
    case = cases.bred()
    parents = [trial.spec.parent and trial.spec.parent.number for trial in case.trials]
    assert [row["Parent"] for row in rows(case.view())] == parents
    assert any(parents)


def test_the_front_is_the_operators_and_is_made_of_means():
    case = cases.two_objectives()
    front = traces(case.view(), "pareto-0-1")["On the front"]
    drawn = zip(front["customdata"], front["x"], front["y"], strict=True)
    assert {(f"exp-{number}", (x, y)) for number, x, y in drawn} == {
        (member.trial, member.values) for member in case.experiment.status.pareto_front
    }


@pytest.mark.parametrize(
    ("case", "keys", "why"),
    [
        (cases.empty, set(), "There are no trials"),
        (cases.all_failed, {"parallel", "timeline"}, "Every trial failed"),
        (cases.plain_sweep, {"timeline"}, "no objective"),
    ],
)
def test_what_has_nothing_to_show_is_left_out_or_says_why(case, keys, why):
    view = case().view()
    assert panels(view).keys() == keys
    assert why in view["summary"]["best"]["detail"]


def test_importance_finds_the_parameter_that_matters_even_in_a_small_search():
    case = cases.multiplied(cases.eventful(), 36)

    def leader(case):
        plot = panels(case.view())["importance"]["figure"]
        assert 0.5 < plot["data"][0]["x"][0] <= 1
        return plot["layout"]["yaxis"]["ticktext"][0]

    assert leader(case) == "lr"
    assert leader(with_values(case, lambda t: 1 + t.spec.parameters["layers"] % 2)) == "layers"
    alike = panels(with_values(case, lambda _: 0.5).view())["importance"]
    assert (alike["figure"], "beyond chance" in alike["note"]) == (None, True)


def test_a_running_attempt_lasts_until_now():
    case = cases.under_way()
    running = traces(case.view(), "timeline")["Running"]
    began = case.trials[running["customdata"][0] - 1].status.attempts[0].started_at
    assert running["x"][0] == round((case.now - began).total_seconds() * 1000)


@pytest.mark.slow
def test_thinning_is_declared_and_keeps_the_best_and_the_disrupted(monkeypatch):
    for module, limit in [
        *((progress, "MAX_DOTS"), (curves, "MAX_CURVES")),
        *((parallel, "MAX_LINES"), (timeline, "MAX_TRIALS")),
    ]:
        monkeypatch.setattr(module, limit, 10)
    view = cases.multiplied(cases.eventful(), 54).view()
    (best,) = (row["Trial"] for row in rows(view) if row["Rank"] == 1)
    for key in ("progress-0", "curves", "parallel"):
        assert "Thinned to" in panels(view)[key]["note"]
        assert best in traces(view, key)["Best"]["customdata"]
    assert "Thinned to 10 of 54" in panels(view)["timeline"]["note"]
    assert traces(view, "timeline")["Preempted or lost"]["customdata"] == [1, 19, 37]


def test_the_largest_values_and_deleted_trials_do_no_harm():
    case = with_values(cases.eventful(), lambda t: 1.7e308 * (-1) ** t.spec.number)
    assert case.page()
    pairs = cases.two_objectives()
    assert len(rows(pairs._replace(trials=pairs.trials[3:]).view())) == 9


def test_markup_reaches_neither_plotly_nor_the_html_parser():
    case = cases.marked_up()
    figures = json.dumps([[panel["figure"], panel["marks"]] for panel in case.view()["panels"]])
    assert "&lt;b&gt;node" in figures
    assert not re.search(r"<(?!br>|b>Trial|/b>|/?extra>)|&lt;%", figures)
    state = case.page().partition('type="application/json">')[2].partition("</script>")[0]
    assert "<" not in state
    (report,) = json.loads(state)["view"]["reports"]
    assert cases.MARKUP in "".join(report["failures"]["groups"][0]["log"])


@pytest.mark.parametrize(
    ("direction", "best"), [(Direction.MINIMIZE, 1), (Direction.MAXIMIZE, 1e4)]
)
def test_the_best_value_is_at_the_top_of_its_axis(direction, best):
    axis = ObjectiveAxis(Objective(metric="m", direction=direction), [1, 100, 1e4])
    assert (axis.position(best), axis.position(100)) == (1, pytest.approx(0.5))


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (["adam", "a-long-name-of-its-own"], ["adam", "a-long-name-of-…"]),
        (["org/deberta-v3-base", "org/deberta-v3-large"], ["…base", "…large"]),
        (["x" * 40 + "1", "x" * 40 + "2"], ["xxxx…xxxxxxxxxx1", "xxxx…xxxxxxxxxx2"]),
        (
            [f"s3://bucket/data/{a}/of-all-shards/{b}" for a in "xy" for b in "12"],
            ["…x…1", "…x…2", "…y…1", "…y…2"],
        ),
        (["a b", "a  b"], ["#1 a b", "#2 a b"]),
    ],
)
def test_long_texts_are_never_cut_alike(texts, labels):
    assert list(shorten_apart(texts, 16).values()) == labels


@pytest.mark.parametrize(
    ("message", "log", "error"),
    [
        ("Rank 2: KeyError: 'lr' (a.py:3)", "a\nKeyError: 'lr'\nshutting down", "KeyError: 'lr'\n"),
        ("Exited with code 2: no such file", "no such file\nbye", "no such file\n"),
        ("Out of memory", "epoch=1\nepoch=2", ""),
    ],
)
def test_an_excerpt_is_split_at_its_error(message, log, error):
    parts = split_excerpt(Failure(reason="Error", cause="c", message=message, log=log))
    assert (parts[1], "".join(parts)) == (error, log)


def test_durations():
    assert [format_elapsed(timedelta(seconds=s)) for s in (0, 59, 3605, 93_780)] == [
        "0s",
        "59s",
        "1h",
        "1d2h",
    ]
