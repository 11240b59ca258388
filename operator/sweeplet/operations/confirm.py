"""`confirm`: train the leading points again on fresh seeds, and say which trials are tied."""

from sweeplet.api.experiment import Confirmation, Experiment
from sweeplet.api.model import Json
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.editing import edit, explain_hold
from sweeplet.operations.cluster.lookup import list_trials, require_best
from sweeplet.operations.errors import SweepletError
from sweeplet.results.confirmation import describe_confirmation
from sweeplet.results.contenders import Ties, find_ties, may_have_ties
from sweeplet.results.trial_index import TrialIndex
from sweeplet.results.trial_summary import TrialSummary

MAX_READ_FOR_TIES = 2000
"""Ties take every Trial to find, and `best` and `status` must stay quick."""


def confirm(caller: Caller, name: str | None, *, top: int | None, seeds: int | None) -> Experiment:
    """Set `search.confirm`. What is not given stays as it is, or takes its default."""
    given: Json = {key: value for key, value in {"top": top, "seeds": seeds}.items() if value}
    experiment = edit(caller.session, name, lambda _: {"search": {"confirm": given}})
    if experiment.spec.search.confirm is None:
        raise SweepletError("this cluster's CRDs have no search.confirm. Upgrade the operator")
    if why := explain_hold(experiment):
        caller.warn(f"nothing will be trained, since {why}")
    elif not experiment.status.holds("Finished") and not experiment.status.confirmation:
        caller.note("The search is not over. Its leaders are confirmed when it is")
    return experiment


def require_verdict(caller: Caller, experiment: Experiment) -> Confirmation:
    """Return the confirmation of an Experiment that has ended."""
    require_best(experiment)
    if (found := experiment.status.confirmation) is None:
        raise SweepletError(f"{experiment.metadata.name} has no point that can be confirmed")
    if not experiment.status.confirmed:
        caller.warn(describe_confirmation(experiment.spec, found))
    return found


def read_ties(caller: Caller, experiment: Experiment) -> Ties | None:
    """Return the trials that are within the noise of the best, unless it is confirmed."""
    spec = experiment.spec
    if not may_have_ties(experiment) or experiment.status.last_trial_number > MAX_READ_FOR_TIES:
        return None
    summaries = (TrialSummary.of(t, spec, b"") for t in list_trials(caller.source, experiment))
    return find_ties(experiment, TrialIndex(spec, summaries))


def list_tied(experiment: Experiment, ties: Ties | None) -> list[str]:
    """Return the names of the trials that are tied with the best, confirmed or not."""
    return [*ties.trials] if ties else [c.trial for c in experiment.status.confirmed if c.tied]
