"""Reading, applying and waiting."""

import asyncio
from itertools import count

import pytest

from sweeplet.client import Client, Experiment, ExperimentFailed, SweepletError
from tests.client.fixtures import at_polls
from tests.client.server import RETRY, Refusal, condition, failed, ran
from tests.sim.world import manifest

RUNNING = {"phase": "Running", "conditions": []}
DONE = {"phase": "Succeeded", "conditions": [condition("Finished")]}


def test_no_name_means_the_newest_and_trials_come_by_number(server, client):
    server.experiment("old")
    server.experiment()
    server.update("experiments", "exp", metadata={"creationTimestamp": "2026-02-01T00:00:00Z"})
    for number in (10, 2, 3):
        server.trial(number)
    server.update(
        "trials",
        "exp-3",
        metadata={"ownerReferences": [{"uid": "an-earlier-exp", "controller": True}]},
    )
    assert [trial.spec.number for trial in client.trials()] == [2, 10]


def test_a_rerun_is_not_the_newest_search(server, client):
    server.experiment()
    server.trial(1)
    rerun = client.rerun("exp", 1).metadata.name
    server.update("experiments", rerun, metadata={"creationTimestamp": "2026-02-01T00:00:00Z"})
    assert client.experiment().metadata.name == "exp"
    del server.objects["experiments"]["exp"]
    assert client.experiment().metadata.name == rerun


def test_it_works_inside_a_running_loop_and_not_once_closed(server):
    server.experiment()

    async def cell():
        with Client() as client:
            assert client.experiment("exp").metadata.name == "exp"
        return client

    with pytest.raises(SweepletError, match="closed"):
        asyncio.run(cell()).experiment()


def test_apply_removes_what_it_set_before_and_keeps_what_others_did(server, client):
    client.apply(Experiment.model_validate(manifest(timeouts={"run": "1h"})))
    server.update("experiments", "exp", spec={"suspend": True})
    spec = client.apply(manifest(parallelism=3)).spec
    assert (spec.timeouts.run, spec.parallelism, spec.suspend) == (None, 3, True)
    assert client.apply(client.experiment("exp")).spec == spec


def test_a_wait_does_not_believe_a_status_about_an_older_spec(server, client):
    server.experiment()
    server.update("experiments", "exp", metadata={"generation": 2})
    at_polls(
        server, {4: lambda: server.update("experiments", "exp", status={"observedGeneration": 2})}
    )
    assert client.wait("exp").status.observed_generation == 2


def test_a_wait_outlasts_a_request_and_lists_the_trials_once(server, client):
    server.experiment()
    server.trial(1, **failed())
    server.update("trials", "exp-1", metadata={"annotations": {RETRY: "true"}})
    steps = at_polls(server, {6: lambda: server.trial(1)})
    client.wait("exp")
    assert not steps
    assert sum(plural == "trials" and "watch" not in q for _, plural, q, _ in server.calls) == 1


def test_a_wait_rides_out_an_outage_and_an_expired_watch(server, client):
    server.experiment(status=RUNNING)
    server.trial(1, phase="Running")
    faults = [(0,), (0,), (503, "starting"), (403, "roles not loaded"), (404, "page not found")]
    watches = count()

    def before(method, plural, _):
        if method == "WATCH" and next(watches) == 0:
            raise Refusal(410, "too old")
        if plural == "experiments" and len(server.calls) > 4:
            if faults:
                raise Refusal(*faults.pop(0))
            server.update("experiments", "exp", status=DONE)

    server.before = before
    assert client.wait("exp").status.phase == "Succeeded"


def test_a_failed_wait_carries_the_users_own_error(server, client):
    group = {"reason": "Error", "cause": "c1", "message": "KeyError: 'a'", "count": 3}
    failures = [group | {"trials": "2-4"}]
    server.experiment(status={"phase": "Halted", "failures": failures, "lastTrialNumber": 4})
    server.trial(2, **failed("KeyError: 'a'", log="Traceback"))
    with pytest.raises(ExperimentFailed, match=r"exp halted: KeyError: 'a' .*3 of 4") as caught:
        client.wait("exp")
    assert caught.value.failure.log == "Traceback"
    assert caught.value.experiment.status.phase == "Halted"


def test_an_invalid_spec_ends_the_wait(server, client):
    conditions = [condition("Stalled", "InvalidSpec")]
    server.experiment(status={"phase": "Pending", "conditions": conditions, "message": "typo"})
    with pytest.raises(ExperimentFailed, match="exp is invalid: typo"):
        client.wait("exp")


def test_a_wait_ends_with_its_experiment_or_its_time(server, client):
    server.experiment(status=RUNNING)
    with pytest.raises(TimeoutError, match="did not finish in 0 s: it is Running") as caught:
        client.wait("exp", timeout=0)
    assert isinstance(caught.value, SweepletError)
    at_polls(server, {3: server.objects["experiments"].clear})
    with pytest.raises(SweepletError, match="exp was deleted"):
        client.wait("exp")


def test_results_as_a_dataframe_and_as_a_study(server, client):
    parameters = [
        {"name": "seed", "type": "Float", "min": 0, "max": 1.1, "step": 0.5},
        {"name": "flags", "type": "Choice", "values": [[], ["--amp"]]},
        {
            "name": "n",
            "type": "Int",
            "min": 1,
            "max": 8,
            "when": {"parameter": "flags", "values": [[]]},
        },
    ]
    server.experiment(parameters=parameters)
    assert client.dataframe().empty
    result = {"value": 0.5, "metrics": {"loss": 0.5}, "attempts": [ran(outcome="Completed")]}
    server.trial(1, {"seed": 1, "flags": ["--amp"]}, **result)
    server.trial(2, {"seed": 0, "flags": [], "n": 3}, **failed())
    server.trial(3, {"seed": 0.5, "flags": [], "n": 4}, phase="Pruned", value=0.1)
    server.trial(4, {"seed": 0.5, "flags": [], "n": 5}, phase="Running")
    frame, study = client.dataframe(), client.study()
    assert frame.loc[1, ["params.seed", "metrics.loss", "seconds"]].tolist() == [1.0, 0.5, 60]
    assert frame.loc[2, "message"] == "ValueError: no"
    assert (frame["finished"] - frame["started"]).max().seconds == 60
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "FAIL", "PRUNED"]
    assert study.best_params == {"seed": 1.0, "flags": '["--amp"]'}


def test_the_studys_best_trial_meets_the_constraints(server, client):
    server.experiment(constraints=[{"metric": "ms", "max": 5}])
    for number, ms in ((1, 9), (2, 4)):
        server.trial(number, value=number, metrics={"loss": number, "ms": ms})
    assert client.study().best_trial.user_attrs["trial"] == "exp-2"


def test_the_studys_best_trial_has_the_best_mean_of_all_its_seeds(server, client):
    limit = [{"metric": "ms", "max": 5}]
    server.experiment(search={"repeats": 2}, budget={"trials": 8}, constraints=limit)
    lucky, best, too_slow, alone = [(1, 0), (9, 0)], [(4, 0), (2, 0)], [(0, 0), (0, 9)], [(0, 0)]
    for number, (loss, ms) in enumerate(lucky + best + too_slow + alone, 1):
        server.trial(number, value=loss, metrics={"loss": loss, "ms": ms})
    study = client.study()
    assert (study.best_trial.user_attrs["trial"], study.best_value) == ("exp-3", 3)
    assert study.best_trial.user_attrs["metrics"]["loss"] == 4


def test_the_studys_best_trial_has_trained_the_furthest(server, client):
    server.experiment(fidelity={"name": "epoch", "max": 9})
    server.trial(1, value=1, fidelity=3)
    server.trial(2, value=2, fidelity=9)
    assert client.study().best_trial.user_attrs["trial"] == "exp-2"
