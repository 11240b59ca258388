"""The operator, the commands and the report say the same about one Experiment."""

import json
import random
import re
import shlex

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import Trial
from sweeplet.plan.experiment.best_trial import find_best
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.trial_index import TrialIndex
from sweeplet.results.trial_summary import TrialSummary, pack
from tests.client.server import condition, failed, ran

BUDGET = {"budget": {"trials": 4}}
REPEATS = {"search": {"repeats": 2}, **BUDGET}
FIDELITY = {"fidelity": {"name": "epoch", "min": 1, "max": 9}, **BUDGET}
ASHA = {"search": {"scheduler": {"name": "ASHA"}}, **FIDELITY}
STOPPING = {"search": {"scheduler": {"name": "ASHAStopping"}}, **FIDELITY}


def done(value, **status):
    return {"value": value, "attempts": [ran(outcome="Completed")], **status}


def at_rungs(phase, fidelity, values):
    rungs = [{"fidelity": rung, "value": value} for rung, value in values.items()]
    return done(rungs[-1]["value"], phase=phase, fidelity=fidelity, rungs=rungs)


def store_best(server):
    """Do what the operator would, and return the best trial's name."""
    experiment = Experiment.from_api(server.objects["experiments"]["exp"])
    trials = [(Trial.from_api(body), pack(body)) for body in server.objects["trials"].values()]
    summaries = [TrialSummary.of(trial, experiment.spec, packed) for trial, packed in trials]
    snapshot = Snapshot(
        now=experiment.metadata.creation_timestamp,
        experiment=experiment,
        index=TrialIndex(experiment.spec, summaries),
        live={trial.spec.number: trial for trial, _ in trials},
    )
    best = find_best(snapshot)
    last = max(trial.spec.number for trial, _ in trials)
    server.update("experiments", "exp", status={"best": best.to_json(), "lastTrialNumber": last})
    return best.trial


def report_view(sweeplet, *flags):
    page = sweeplet("report", "-o", "-", *flags).out
    state = page.partition('type="application/json">')[2].partition("</script>")[0]
    return json.loads(state)["view"]["reports"][0]


def orders(sweeplet):
    """The trials' numbers in the results table, and those that the report ranks, best first."""
    table = report_view(sweeplet)["table"]
    rank = [column["title"] for column in table["columns"]].index("Rank")
    ranked = sorted((row[rank], row[0]) for row in table["rows"] if row[rank])
    listed = re.findall(r"^exp-(\d+)", sweeplet("results").out, re.MULTILINE)
    return list(map(int, listed)), [number for _, number in ranked]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "trials", "ranked"),
    [
        pytest.param(REPEATS, [done(0), done(10), done(1), done(1)], [3, 4, 1, 2], id="means"),
        pytest.param(REPEATS, [done(0), failed(), done(5), done(5)], [3, 4, 1], id="more seeds"),
        pytest.param(REPEATS, [done(2), failed(), failed(), done(1)], [4, 1], id="no whole point"),
        pytest.param(
            ASHA,
            [at_rungs("Paused", 1, {1: 0.5}), at_rungs("Running", 9, {1: 0.4, 3: 0.6})],
            [2, 1],
            id="promoted",
        ),
        pytest.param(
            STOPPING,
            [done(0.1, phase="Pruned", fidelity=9, spentFidelity=9), done(0.7, fidelity=9)],
            [2, 1],
            id="pruned",
        ),
    ],
)
def test_there_is_one_ranking(server, sweeplet, spec, trials, ranked):
    server.experiment(**spec)
    for number, status in enumerate(trials, start=1):
        server.trial(number, **status)
    assert store_best(server) == sweeplet("best").out.split()[0] == f"exp-{ranked[0]}"
    unranked = [number for number in range(1, len(trials) + 1) if number not in ranked]
    assert orders(sweeplet) == (ranked + unranked, ranked)


def test_the_best_point_stays_first_when_one_of_its_seeds_is_deleted(server, sweeplet):
    server.experiment(**REPEATS)
    for number, value in enumerate([5, 5, 1, 2], start=1):
        server.trial(number, **done(value))
    store_best(server)
    del server.objects["trials"]["exp-4"]
    assert orders(sweeplet) == ([3, 1, 2], [3, 1, 2])
    assert store_best(server) == "exp-3"


@pytest.mark.slow
@pytest.mark.parametrize("spec", [{}, REPEATS, ASHA, STOPPING])
def test_the_index_keeps_its_totals_up_as_trials_change(server, spec):
    spec = Experiment.from_api(server.experiment(**spec)).spec
    draw, index, summaries = random.Random(0), TrialIndex(spec), {}
    for _ in range(300):
        numbers = draw.sample(range(1, 9), 2)
        removed = [summaries.pop(number) for number in numbers if number in summaries]
        for number in numbers[: draw.randint(0, 2)]:
            phase = draw.choice(["Succeeded", "Running", "Paused", "Failed"])
            rung = draw.choice([1, 3])
            body = server.trial(number, **at_rungs(phase, rung, {rung: draw.randrange(4)}))
            summaries[number] = TrialSummary.of(Trial.from_api(body), spec, b"")
        index = index.apply_changes(removed, [summaries[n] for n in numbers if n in summaries])
        fresh = TrialIndex(spec, summaries.values())
        for total in ("best_result", "failed", "paused", "results_by_end"):
            assert getattr(index, total) == getattr(fresh, total)


def test_the_results_table_shows_what_it_ranks_by(server, sweeplet):
    server.experiment(**REPEATS)
    server.trial(1, **done(1))
    server.trial(2, **done(2))
    assert sweeplet("results").out.split()[:14] == [
        *("TRIAL", "PHASE", "MEAN", "STD", "SEEDS", "loss", "x"),
        *("exp-1", "Succeeded", "1.5", "0.70711", "2", "1", "1"),
    ]
    server.experiment(**ASHA)
    server.trial(1, **at_rungs("Running", 9, {3: 0.6}) | {"value": 0.2})
    assert "exp-1 Running 0.6 3" in " ".join(sweeplet("results").out.split())


def test_the_report_suggests_the_same_retry_for_the_same_cluster(
    server, sweeplet, tmp_path, monkeypatch
):
    server.experiment()
    server.trial(1, **failed("first"))
    server.trial(2, **failed("second", log="Traceback"))
    monkeypatch.chdir(tmp_path)
    flags = ["-n", "ml", "--context", "other", "--kubeconfig"]
    (drawn,) = report_view(sweeplet, *flags, "kubeconfig")["failures"]["groups"]
    drawn["log"] = "".join(drawn["log"])
    (printed,) = json.loads(sweeplet("failures", "-ojson", *flags, tmp_path / "kubeconfig").out)
    assert shlex.split(drawn["retry"])[-6:] == [*flags, str(tmp_path / "kubeconfig")]
    for key, value in {"retry": printed["retry"], "message": "first", "log": "Traceback"}.items():
        assert drawn[key] == printed[key] == value


def test_parameters_and_durations_are_written_alike(server, sweeplet):
    point = {"lr": 0.123456789, "x": "1"}
    parameters = [
        {"name": "lr", "type": "Float", "min": 0, "max": 1},
        {"name": "x", "type": "Choice", "values": [1, "1"]},
    ]
    server.experiment(
        parameters=parameters, search=None, **BUDGET, status={"clock": {"seconds": 7530}}
    )
    server.trial(1, point, **done(1))
    store_best(server)
    summary, status = report_view(sweeplet)["summary"], sweeplet("status").out
    # The card is there to be copied, so it has what the trial received.
    assert summary["best"]["parameters"] == [["lr", "0.123456789"], ["x", "1"]]
    assert 'lr=0.12346 x="1"' in status
    assert summary["facts"][1]["value"] == "2h5m"
    assert " in 2h5m\n" in status
    assert "\nProgress " in status


def test_only_the_controlling_owner_has_a_trial(server, sweeplet):
    server.experiment()
    server.trial(1)
    owners = [{"uid": "uid-exp"}, {"uid": "another", "controller": True}]
    server.update("trials", "exp-1", metadata={"ownerReferences": owners})
    assert sweeplet("results").err == "exp has no trials.\n"


def test_notes_and_warnings_do_not_depend_on_the_wording_of_a_message(server, sweeplet):
    message = "exp-1: The best trial is not known. Wait"
    status = {"message": message, "conditions": [condition("Finished", "TargetReached")]}
    server.experiment(status=status, budget={"trials": 1})
    assert message in sweeplet("status").out
    assert sweeplet("extend", "exp", "--trials", 1).err.endswith("the target was reached\n")


@pytest.mark.parametrize("metric", ["loss", "val. loss"])
def test_the_note_does_not_repeat_the_best_trial_or_the_failures(server, sweeplet, metric):
    objectives = [{"metric": metric, "direction": "Minimize"}]
    status = {
        "phase": "Succeeded",
        "message": f"The budget is spent. The best trial is exp-1, with {metric} 0.5. "
        "1 trial failed: see status.failures. Raise the budget to run 1 enqueued trial",
        "best": {"trial": "exp-1", "value": 0.5, "parameters": {}},
        "trials": {"succeeded": 1, "failed": 1},
    }
    server.experiment(status=status, objectives=objectives, **BUDGET)
    note = " ".join(sweeplet("status").out.partition("\nNote")[2].split())
    assert note == "The budget is spent. Raise the budget to run 1 enqueued trial"
