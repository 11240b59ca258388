"""What is worked out for the objects of a release that did not record it."""

import json
from pathlib import Path

from sweeplet.api import migration
from sweeplet.api.experiment import Experiment
from sweeplet.api.identity import find_identity
from sweeplet.api.trial import Trial


def load(release):
    """Return each Experiment of a release with its Trials."""
    bodies = json.loads((Path(__file__).parent / f"{release}.json").read_text())
    experiments = [Experiment.from_api(body) for body in bodies if body["kind"] == "Experiment"]
    trials = [Trial.from_api(body) for body in bodies if body["kind"] == "Trial"]
    return [(e, [t for t in trials if t.spec.experiment == e.metadata.name]) for e in experiments]


def test_a_search_keeps_the_default_sampler_of_its_release():
    assert {migration.infer_sampler(e.status) for e, _ in load("84d0c46")} >= {"TPE"}
    assert {migration.infer_sampler(e.status) for e, _ in load("693249f")} == {None}


def test_a_trial_with_files_tells_the_folder_of_its_experiment():
    found = [(e, t) for e, trials in load("84d0c46") for t in trials if t.status.checkpoint]
    assert found
    assert all(migration.infer_folder(t) == find_identity(e).folder for e, t in found)


def test_a_grid_has_done_a_point_for_each_of_its_trials():
    grids = [(e, trials) for e, trials in load("0.1.0") if e.sampler == "Grid"]
    assert grids
    assert all(migration.infer_grid_points_done(e) == len(trials) for e, trials in grids)


def test_the_refunds_of_the_trials_add_up_to_the_experiments():
    searches = [(e, trials) for e, trials in load("84d0c46") if e.status.fidelity]
    assert searches
    for experiment, trials in searches:
        refunds = (migration.infer_refunded_fidelity(t.status, experiment.spec) for t in trials)
        assert sum(refunds) == experiment.status.fidelity.refunded


def test_a_paused_or_pruned_trial_has_reached_the_last_step_that_it_paid_for():
    scheduled = [(e, t) for e, trials in load("84d0c46") if e.spec.scheduler for t in trials]
    results = [(e.spec, t.status) for e, t in scheduled if t.status.phase in ("Paused", "Pruned")]
    assert results
    for spec, status in results:
        assert migration.infer_reached_fidelity(status, spec) == status.spent_fidelity
