"""Sweeplet from Python. The names here are public; the modules beneath are not."""

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Metadata
from sweeplet.api.policy import FailurePolicy, FailureRule, Timeouts
from sweeplet.api.search import Fidelity, Objective, Parameter, Sampler, Scheduler, Search, When
from sweeplet.api.spec import Budget, Checkpoints, ExperimentSpec, MetricPattern, Metrics
from sweeplet.api.trial import Trial
from sweeplet.client.client import Client
from sweeplet.operations.errors import ExperimentFailed, SweepletError

__all__ = [
    "Budget",
    "Checkpoints",
    "Client",
    "Experiment",
    "ExperimentFailed",
    "ExperimentSpec",
    "FailurePolicy",
    "FailureRule",
    "Fidelity",
    "Metadata",
    "MetricPattern",
    "Metrics",
    "Objective",
    "Parameter",
    "Sampler",
    "Scheduler",
    "Search",
    "SweepletError",
    "Timeouts",
    "Trial",
    "When",
]
