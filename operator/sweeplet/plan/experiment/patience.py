"""`budget.patience`: how many results have come since the search last improved."""

from bisect import bisect_right

from sweeplet.api.experiment import ExperimentReason
from sweeplet.api.spec import MAX_TRIALS
from sweeplet.plan.experiment.best_trial import find_best, find_pareto_front
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.ranking import parse_trial_number
from sweeplet.results.trial_index import end_of
from sweeplet.search.repeats import point_number, sibling_trials


def is_out_of_patience(snapshot: Snapshot) -> bool:
    """With several objectives, any trial that joins the Pareto front is an improvement."""
    spec = snapshot.experiment.spec
    if spec.budget.patience is None or (best := find_best(snapshot)) is None:
        return False
    experiment, repeats = snapshot.experiment, spec.search.repeats
    has_ended = experiment.status.reason == ExperimentReason.PATIENCE_SPENT
    if has_ended and experiment.status.observed_generation == experiment.metadata.generation:
        return True  # Deleting Trials changes no verdict.
    front = find_pareto_front(snapshot, best)
    leaders = [parse_trial_number(each.trial) for each in front or [best]]
    seeds = [number for leader in leaders for number in sibling_trials(leader, repeats)]
    index, results = snapshot.index, snapshot.index.results_by_end
    if ends := [end_of(each) for each in map(index.get, seeds) if each and each.has_result]:
        later = [each.number for each in results[bisect_right(results, max(ends), key=end_of) :]]
    elif index.get(max(leaders)):
        return False  # It has been promoted, and trains on.
    else:
        later = [
            each.number for each in index.between(max(seeds) + 1, MAX_TRIALS) if each.has_result
        ]
    last_seeds = {point_number(n, repeats) for n in later if n % repeats == 0}
    return len(last_seeds) >= spec.budget.patience
