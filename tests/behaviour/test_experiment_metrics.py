"""The metrics that name an Experiment are bounded, and go when it does."""

from prometheus_client import generate_latest

from sweeplet.controller.telemetry.experiment_metrics import ExperimentMetrics
from sweeplet.kube.api import EXPERIMENT
from tests.sim.world import template


def scrape(world):
    return generate_latest(ExperimentMetrics(world.operator.controller.experiments())).decode()


def test_the_stalled_and_unfinished_are_named_first_and_the_deleted_not_at_all(world, monkeypatch):
    monkeypatch.setattr("sweeplet.controller.telemetry.experiment_metrics.MAX_NAMED", 2)
    world.apply("invalid", template=template(args=["${params.absent}"]))
    world.apply("held", suspend=True)
    world.run(2)
    world.apply()
    world.finish()
    text = scrape(world)
    assert 'stalled{experiment="invalid",namespace="ml",reason="InvalidSpec"} 1.0' in text
    assert 'phase{experiment="held",namespace="ml",phase="Suspended"} 1.0' in text
    assert ('experiment="exp"' in text, "sweeplet_unnamed_experiments 1.0" in text) == (False, True)
    world.delete(EXPERIMENT, "invalid")
    world.run(2)
    text = scrape(world)
    assert "invalid" not in text
    assert 'best_value{experiment="exp",metric="loss",namespace="ml"} 1.0' in text
    assert 'trials{experiment="exp",namespace="ml",phase="Succeeded"} 1.0' in text
