"""What holds for the Experiment as a whole, worked out once for each plan."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

from sweeplet.api.experiment import (
    Best,
    BetterImport,
    Confirmation,
    Experiment,
    ExperimentReason,
    FaultyNode,
    FidelityLedger,
    Grant,
)
from sweeplet.api.fingerprint import hash_objectives
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import INACTIVE
from sweeplet.plan.actions import Defects
from sweeplet.plan.experiment.best_trial import find_best, find_better_import
from sweeplet.plan.experiment.budget import TrialBudget, count_trial_budget
from sweeplet.plan.experiment.confirmation import ConfirmationPlan, plan_confirmation
from sweeplet.plan.experiment.failure_limits import Halt, find_halt
from sweeplet.plan.experiment.faulty_nodes import update_faulty_nodes
from sweeplet.plan.experiment.hours_budget import find_allowance
from sweeplet.plan.experiment.install import InstallPlan, plan_install
from sweeplet.plan.experiment.meter import MeterReading, read_meter
from sweeplet.plan.experiment.promotions import allocate, update_ledger
from sweeplet.plan.experiment.repeat_trials import DueRepeat, count_repeats_left
from sweeplet.plan.experiment.silence_limit import Peers
from sweeplet.plan.experiment.version_history import VersionPlan, plan_versions
from sweeplet.plan.experiment.warm_start import WarmStartPlan, plan_warm_start
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.best import reaches_target
from sweeplet.workload.manifest import template_hash


@dataclass(frozen=True, kw_only=True)
class ExperimentState:
    now: datetime
    snapshot: Snapshot
    experiment: Experiment
    template_hash: str
    objectives_hash: str
    spec_error: str | None
    best: Best | None
    confirmation: Confirmation | None
    better_import: BetterImport | None
    target_reached: bool
    budget: TrialBudget
    hours: MeterReading
    halt: Halt | None
    faulty_nodes: tuple[FaultyNode, ...]
    ledger: FidelityLedger | None
    """The fidelity ledger as this plan will store it."""
    grants: Mapping[int, Grant]
    """The grants that are stored and that their Trials have yet to take up, by trial."""
    to_prune: Set[int]
    """The trials that the scheduler lets go no further."""
    warm_start: WarmStartPlan
    versions: VersionPlan
    install: InstallPlan
    due_repeats: Sequence[DueRepeat]
    """The repeats that are still to be created. No new trial starts before them."""
    search_is_over: bool
    """Nothing runs, no repeat is due, and the scheduler has nothing left to allocate."""

    @property
    def spec(self) -> ExperimentSpec:
        return self.experiment.spec

    @cached_property
    def peers(self) -> Peers:
        """What a silent trial is compared with. Most plans never ask."""
        return Peers.of(self.snapshot)

    @property
    def avoided_nodes(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.faulty_nodes if node.avoided_until > self.now)

    @classmethod
    def of(cls, snapshot: Snapshot, defects: Defects) -> Self:
        experiment, best, ledger = snapshot.experiment, find_best(snapshot), update_ledger(snapshot)
        reached = reaches_target(best, experiment.spec)
        hours = read_meter(snapshot)
        allowance = find_allowance(snapshot, hours.usage.amount, ledger)
        budget = count_trial_budget(snapshot, target_reached=reached, allowance=allowance)
        current = template_hash(experiment.spec)
        waiting, stored = ledger.grants if ledger else (), experiment.status.fidelity
        busy = [trial for trial in snapshot.live.values() if trial.status.phase not in INACTIVE]
        idle = not waiting and all(trial.spec.confirms for trial in busy)
        idle = idle and not snapshot.list_unreadable_under_way()
        done = list(experiment.status.warm_start)
        warm_start = WarmStartPlan(done=done, wait="Waiting for search.warmStart")
        with defects.isolate("plan the warm start"):
            warm_start = plan_warm_start(snapshot)
        versions = VersionPlan(versions=experiment.status.versions, is_marking=True)
        with defects.isolate("compare the versions"):
            versions = plan_versions(snapshot)
        idle = idle and not versions.is_pending
        last, trials = budget.last_number, budget.ready
        to_prune, is_over = set[int](), False
        with defects.isolate("ask the scheduler"):
            to_prune = snapshot.index.pruned(last)
            is_over = idle and (
                reached
                or not allocate(
                    snapshot,
                    ledger,
                    last_number=last,
                    trials=trials,
                    allowance=allowance,
                    slots=1,
                )
            )
        due = list(versions.due)
        confirmation = ConfirmationPlan.keep(snapshot)
        with defects.isolate("plan the confirmation"):
            if not snapshot.spec_error:
                is_ready = is_over and not (due or warm_start.wait)
                confirmation = plan_confirmation(snapshot, best if is_ready else None)
        due = [*due, *confirmation.due][: count_repeats_left(snapshot)]
        is_over = is_over and not (due or busy or confirmation.is_running)
        install = InstallPlan(wait="Waiting for its requirements")
        with defects.isolate("plan the install"):
            install = plan_install(snapshot, is_needed=not is_over)
        halt = None if reached else find_halt(snapshot, template_hash=current)
        if install.failure:
            halt = Halt(reason=ExperimentReason.INSTALL_FAILED, message=install.failure, trials=())
        return cls(
            now=snapshot.now,
            snapshot=snapshot,
            experiment=experiment,
            template_hash=current,
            objectives_hash=hash_objectives(experiment.spec),
            spec_error=snapshot.spec_error,
            best=confirmation.winner or best,
            confirmation=confirmation.status,
            better_import=find_better_import(snapshot, best),
            target_reached=reached and not versions.is_pending,
            budget=budget,
            hours=hours,
            halt=halt,
            faulty_nodes=update_faulty_nodes(snapshot, current),
            ledger=ledger,
            grants={g.trial: g for g in waiting if stored and g in stored.grants},
            to_prune=to_prune,
            warm_start=warm_start,
            versions=versions,
            due_repeats=due,
            install=install,
            search_is_over=is_over,
        )
