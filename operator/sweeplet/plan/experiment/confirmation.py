"""`search.confirm`: when the search is over, its leaders are trained again on fresh seeds.

The contenders are stored before any repeat is created. Everything else follows from the Trials, and
so does the choice itself, which a restore with no status therefore makes again.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sweeplet.api.experiment import Best, Confirmation, ConfirmationPhase, Contender, Success
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.names import trial_name
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Phase, RepeatPurpose
from sweeplet.plan.experiment.repeat_trials import DueRepeat, count_repeats_left
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.confirmation import Runs, count_fresh_seeds, ignores_seed, judge_contenders
from sweeplet.results.contenders import choose_contenders
from sweeplet.results.trial_index import TrialIndex, end_of
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.search import TrialState, derive_seed
from sweeplet.workload.new_trial import experiment_seed


class ConfirmationPlan(NamedTuple):
    status: Confirmation | None = None
    winner: Best | None = None
    due: Sequence[DueRepeat] = ()

    @classmethod
    def keep(cls, snapshot: Snapshot) -> "ConfirmationPlan":
        """Return the plan that changes nothing."""
        status = snapshot.experiment.status
        return cls(status.confirmation, status.best if status.confirmed else None)

    @property
    def is_running(self) -> bool:
        return bool(self.status and self.status.phase is ConfirmationPhase.RUNNING)


def plan_confirmation(snapshot: Snapshot, observed: Best | None) -> ConfirmationPlan:
    """Plan the confirmation. `observed` is the search's best result, or None until it is over."""
    spec, stored = snapshot.experiment.spec, snapshot.experiment.status.confirmation
    if not (spec.search.confirm and observed):
        return ConfirmationPlan()
    if not spec.halves_repeats and (observed.repeats or 1) < spec.search.repeats:
        return ConfirmationPlan()  # No point has all of its seeds, so none can contend.
    current = stored if stored and _still_holds(snapshot, stored) else None
    if current and _was_tidied(snapshot.index, current):
        return ConfirmationPlan(current, _build_winner(snapshot, current))
    if not (status := current or _choose(snapshot, top=spec.search.confirm.top)):
        return ConfirmationPlan()
    status, due = _advance(snapshot, status)
    if due and not count_repeats_left(snapshot) and not _count_running(snapshot.index):
        status, due = status.but(phase=ConfirmationPhase.OUT_OF_REPEATS), []
    if status.phase is ConfirmationPhase.CONFIRMED:
        status = status.but(observed_best=observed)
    # Few are created ahead, so that none is wasted on a contender that drops out.
    room = max(0, 2 * spec.parallelism - _count_running(snapshot.index))
    is_stored = current and current.phase is ConfirmationPhase.RUNNING
    return ConfirmationPlan(
        status, _build_winner(snapshot, status), due[:room] if is_stored else ()
    )


def _choose(snapshot: Snapshot, *, top: int) -> Confirmation | None:
    experiment, spec = snapshot.experiment, snapshot.experiment.spec
    contenders = tuple(
        Contender(
            trial=trial_name(experiment.metadata.name, result.number),
            trials=result.trials,
            observed=spec.objectives[0].loss(result.losses[0]),
        )
        for result in choose_contenders(spec, snapshot.index, top=top)
    )
    if not (contenders and (last := _find_last_result(snapshot.index))):
        return None
    return Confirmation(contenders=contenders, last_result=last, terms=_hash_terms(snapshot))


def _hash_terms(snapshot: Snapshot) -> str:
    spec = snapshot.experiment.spec
    confirm, top = spec.search.confirm, spec.fidelity and spec.fidelity.max
    return fingerprint([confirm and [confirm.top, confirm.seeds], top])


def _find_last_result(index: TrialIndex) -> Success | None:
    others = (each for each in index.repeats if each.has_result and each.fresh_seed is None)
    last = max([*index.results_by_end[-1:], *others], key=end_of, default=None)
    if not (last and last.succeeded_at):
        return None
    return Success(trial=last.number, finished_at=last.succeeded_at)


def _still_holds(snapshot: Snapshot, stored: Confirmation) -> bool:
    """Whether the stored contenders were chosen from the results that count now."""
    index, last, then = snapshot.index, _find_last_result(snapshot.index), stored.last_result
    if stored.terms != _hash_terms(snapshot) or (last and last.finished_at > then.finished_at):
        return False
    if snapshot.has_new_withdrawals:
        return False
    found = [index.get(number) for each in stored.contenders for number in each.trials]
    if any(each.withdrawn for each in found if each):
        return False
    return all(found) or _was_tidied(index, stored)


def _was_tidied(index: TrialIndex, stored: Confirmation) -> bool:
    """Whether Trials were deleted after the verdict, which changes nothing and starts nothing."""
    if stored.phase is ConfirmationPhase.RUNNING or _count_running(index):
        return False
    return not all(index.get(n) for each in stored.contenders for n in each.trials + each.repeats)


def _count_running(index: TrialIndex) -> int:
    fresh = (each for each in index.repeats if each.fresh_seed is not None)
    return sum(each.observation.state is TrialState.RUNNING for each in fresh)


def _advance(snapshot: Snapshot, status: Confirmation) -> tuple[Confirmation, list[DueRepeat]]:
    """Return the confirmation as its repeats stand now, and the repeats that it still needs."""
    spec, index, seed = (
        snapshot.experiment.spec,
        snapshot.index,
        experiment_seed(snapshot.experiment),
    )
    seeds = [derive_seed(seed, "confirmation", n) for n in range(count_fresh_seeds(spec))]
    runs = [Runs.find(snapshot.experiment, index, each, seeds) for each in status.contenders]
    wanted = [
        (each.find_source(place), seed)
        for place, seed in enumerate(seeds)
        for each in runs
        if not (each.repeats[place] or each.objection)
    ]
    phase = ConfirmationPhase.RUNNING
    if wanted or not all(each.has_ended for each in runs):
        contenders = [each.describe(spec) for each in runs]
    else:
        contenders = judge_contenders(spec, runs)
        if contenders[0].ruled_out:
            phase = ConfirmationPhase.NONE_LEFT
        elif ignores_seed(runs):
            phase, contenders = ConfirmationPhase.SEED_IGNORED, [r.describe(spec) for r in runs]
        elif not _needs_files(snapshot, contenders[0]):
            phase = ConfirmationPhase.CONFIRMED
        else:
            winner = next(each for each in runs if each.contender.trial == contenders[0].trial)
            wanted = [(winner.find_source(0), seeds[0])]
    due = [
        DueRepeat(original, RepeatPurpose.CONFIRMATION, seed, fold=fold)
        for (original, fold), seed in wanted
    ]
    return status.but(phase=phase, contenders=tuple(contenders), observed_best=None), due


def _list_fully_trained(
    spec: ExperimentSpec, index: TrialIndex, of: Contender
) -> list[TrialSummary]:
    top = spec.fidelity.max if spec.fidelity else 0
    found = filter(None, map(index.get, of.trials + of.repeats))
    return [s for s in found if s.phase is Phase.SUCCEEDED and s.ranked_fidelity == top]


def _needs_files(snapshot: Snapshot, winner: Contender) -> bool:
    """Whether `keep` deleted all of its files when it lost earlier, so that it must train again."""
    index = snapshot.index
    trained = _list_fully_trained(snapshot.experiment.spec, index, winner)
    # One that has since been tried for its files is enough, however it has ended.
    tried = filter(None, map(index.get, winner.repeats))
    is_bare = all(each.observation.restarts for each in trained)
    return is_bare and all(s.observation.restarts and s.phase is Phase.SUCCEEDED for s in tried)


def _build_winner(snapshot: Snapshot, status: Confirmation) -> Best | None:
    """Return the winner under the name of its first trial that was trained fully and has files."""
    spec, winner = snapshot.experiment.spec, status.contenders[0]
    if status.phase is not ConfirmationPhase.CONFIRMED or winner.mean is None:
        return None
    if not (trained := _list_fully_trained(spec, snapshot.index, winner)):
        return snapshot.experiment.status.best
    trial = snapshot.trial(next((s for s in trained if s.checkpoint_path), trained[0]).number)
    return Best(
        trial=trial.metadata.name,
        value=winner.mean,
        parameters=trial.spec.parameters,
        checkpoint=trial.status.checkpoint,
        version=trial.status.version,
        fidelity=spec.fidelity.max if spec.fidelity else None,
        repeats=winner.seeds,
        standard_deviation=winner.standard_deviation,
        interval=winner.interval,
    )
