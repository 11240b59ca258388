"""Objects that this operator must not act on, since a later release gave them another meaning."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json, describe_error
from sweeplet.api.skew import Unknown, find_unknown, read_leniently
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import ENDED, Trial, TrialSpec
from sweeplet.results.trial_summary import TrialSummary, pack
from sweeplet.terminal_text import one_line

_NAMED_AT_ONCE = 5


@dataclass(frozen=True)
class Unreadable:
    """An Experiment that cannot be planned."""

    body: Mapping[str, Any]
    message: str


def read_experiment(
    body: Mapping[str, Any], earlier: Experiment | Unreadable | None = None
) -> Experiment | Unreadable:
    """Parse an Experiment, or say why it is unreadable.

    Unknown values in the status do no harm, since each plan derives them afresh.
    """
    generation = body["metadata"]["generation"]
    if isinstance(earlier, Experiment) and earlier.metadata.generation == generation:
        body = {**body, "spec": earlier.spec}  # The same object, with all that is cached for it.
    elif unknown := list(find_unknown(ExperimentSpec, body["spec"], ("spec",))):
        fix = "Upgrade the operator, or take that out of the spec"
        return Unreadable(body, f"This operator does not know {_join(unknown)}. {fix}")
    try:
        return read_leniently(Experiment, body)
    except ValidationError as error:
        why = describe_error(error)
        return Unreadable(body, f"This operator cannot read the Experiment: {why}")


def explain_unreadable_trial(body: Json, error: Exception) -> str:
    """Say why a Trial is unreadable. An unknown status field is no cause, since it is kept."""
    unknown = [u for u in find_unknown(Trial, body) if u.enum or u.place[0] == "spec"]
    if unknown:
        return f"it does not know {_join(unknown)}"
    return describe_error(error) if isinstance(error, ValidationError) else repr(error)


def summarize_unreadable_trial(body: Json, spec: ExperimentSpec) -> TrialSummary:
    """Summarize the Trial by how it ended, if that is clear, or else as Pending."""
    with suppress(Exception):
        if body["status"]["phase"] in ENDED and not any(find_unknown(TrialSpec, body["spec"])):
            return _summarize(body, spec)
    keys = ("experiment", "number", "parameters", "enqueued", "firstTrial", "repeat")
    known = {key: body["spec"].get(key) for key in keys}
    return _summarize({"metadata": body["metadata"], "spec": known | {"seed": 0}}, spec)


def _summarize(body: Json, spec: ExperimentSpec) -> TrialSummary:
    packed = pack(body)
    return replace(TrialSummary.of(read_leniently(Trial, body), spec, packed), packed=packed)


def _join(unknown: list[Unknown]) -> str:
    return one_line(", or ".join(map(str, unknown[:_NAMED_AT_ONCE])), 512)
