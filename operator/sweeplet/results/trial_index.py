"""All of an Experiment's Trials, and totals over them.

Most passes change no summary, and are given the same TrialIndex again, with its totals cached.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime
from functools import cached_property
from itertools import chain
from operator import attrgetter

from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import INACTIVE, REPEAT_NUMBERS, Phase, Trial
from sweeplet.api.usage import Amount, add_up
from sweeplet.results.binding_bounds import BindingBounds, BoundsCheck
from sweeplet.results.halved_repeats import HalvingAdapter
from sweeplet.results.imported import (
    Imported,
    ImportedPoint,
    list_observations,
    rank_imported,
)
from sweeplet.results.points import Points
from sweeplet.results.raised_fidelity import list_continuations
from sweeplet.results.ranking import (
    Result,
    find_infeasible,
    find_results,
    rank_key,
)
from sweeplet.results.same_value import SameValue, find_same_value
from sweeplet.results.sampler_history import HistoryAdapter, TriedPoints
from sweeplet.results.stand_ins import apply_stand_ins, split_repeats
from sweeplet.results.trial_summary import (
    TrialSummary,
    exchange_summaries,
    select_summaries,
    unpack,
)
from sweeplet.results.versions import Provenance
from sweeplet.results.withdrawn_set import encode_numbers
from sweeplet.search import (
    Allocation,
    Observation,
    Point,
    RungAgreement,
    Scheduler,
    TrialState,
    measure_agreement,
    pareto_front,
    value_key,
)
from sweeplet.search.repeats import first_trial
from sweeplet.search.schedulers.repeat_halving import RepeatHalving
from sweeplet.search_space import build_guided_scheduler, build_scheduler, build_space

MAX_FRONT = 32
_DELETIONS_KEPT = 100

_NUMBER, _PHASE = attrgetter("number"), attrgetter("phase")
_REFUNDED, _UNTRAINED = attrgetter("refunded"), attrgetter("untrained")
_POINT, _LOST = attrgetter("point"), attrgetter("lost")
end_of = attrgetter("succeeded_at", "number")
"""Times are in whole seconds, so the number breaks a tie."""


class TrialIndex:
    """The summaries of an Experiment's Trials, with cached views of them.

    An index stays valid through any edit of the spec that leaves `describe_indexed` the same.
    """

    def __init__(self, spec: ExperimentSpec, summaries: Iterable[TrialSummary] = ()) -> None:
        self._spec = spec
        self.summaries = sorted(summaries, key=_NUMBER)
        self.points = Points(spec, self.summaries)
        self.imported: Sequence[Imported] = ()
        """The results that did not run here. Nothing but the sampler sees them."""
        self.scheduler = build_scheduler(spec)
        self._pruned: dict[int, set[int]] = {}
        self._bounds_check = BoundsCheck(spec)
        self._halving_adapter = HalvingAdapter(spec)
        self._by_provenance: dict[frozenset[Provenance | None], list[TrialSummary]] = {}
        self._unpacked: dict[bytes, Trial] = {}
        self._inherited: dict[bytes, Trial] = {}
        self._deletions: tuple[tuple[int, int], ...] = ()
        """For the latest changes that deleted Trials: how many, and the sum of their refunds."""

    def apply_changes(
        self, removed: Sequence[TrialSummary], added: Sequence[TrialSummary]
    ) -> "TrialIndex":
        """Return a new index. The totals that every pass needs are updated, not recounted."""
        index = TrialIndex(self._spec)
        index.summaries = exchange_summaries(self.summaries, removed, added)
        index.points = self.points.apply_changes(index.summaries, removed, added)
        index.failed = exchange_summaries(self.failed, removed, added, only=_has_failed)
        index.paused = exchange_summaries(self.paused, removed, added, only=_is_paused)
        if "results_by_end" in vars(self):
            index.results_by_end = exchange_summaries(
                self.results_by_end, removed, added, only=_is_own_result, key=end_of
            )
        if "_result_points" in vars(self):
            index._result_points = self._result_points.copy()
            index._result_points.subtract(_count_result_points(removed))
            index._result_points.update(_count_result_points(added))
        index._halving_adapter = self._halving_adapter
        index._inherited, index._adapter = self._unpacked, self._adapter
        index.imported, index.imported_history = self.imported, self.imported_history
        index._ranked_imports, index._bounds_check = self._ranked_imports, self._bounds_check
        index.phases = self.phases + Counter(map(_PHASE, added)) - Counter(map(_PHASE, removed))
        index.warnings = self.warnings + _count_warnings(added) - _count_warnings(removed)
        index.provenances = (
            self.provenances + _count_provenances(added) - _count_provenances(removed)
        )
        index.refunded = self.refunded + sum(map(_REFUNDED, added)) - sum(map(_REFUNDED, removed))
        index.untrained = (
            self.untrained + sum(map(_UNTRAINED, added)) - sum(map(_UNTRAINED, removed))
        )
        index.lost = self.lost.plus(add_up(map(_LOST, added)).minus(add_up(map(_LOST, removed))))
        before, after = map(_list_withdrawn, (removed, added))
        if before == after:
            index.withdrawn, index.withdrawn_set = self.withdrawn, self.withdrawn_set
        else:
            index.withdrawn = self.withdrawn - before | after
        index.being_cleaned = self.being_cleaned.difference(map(_NUMBER, removed)).union(
            each.number for each in added if each.path_to_delete
        )
        index._has_raised_fidelity = self._has_raised_fidelity or any(map(_predates_a_raise, added))
        index._deletions, stay = self._deletions, {each.uid for each in added}
        if gone := [
            each.refunded for each in removed if each.uid not in stay and not each.repeat_of
        ]:
            index._deletions = ((len(gone), sum(gone)), *self._deletions[:_DELETIONS_KEPT])
        only_adds = not gone and not any(e.withdrawn or e.repeat_of for e in (*removed, *added))
        if only_adds and "tried_points" in vars(self):
            known = {each.uid for each in removed}
            new = (index._describe_point(each) for each in added if each.uid not in known)
            index.tried_points = self.tried_points.add(build_space(self._spec), new)
        index._update_best_result(self.best_result, [*removed, *added])
        success = self.last_success
        if not (success and success[1] in map(_NUMBER, removed)):
            latest = TrialIndex(self._spec, added).last_success
            index.last_success = max(filter(None, [success, latest]), default=None)
        return index

    def replace_imported(self, imported: Iterable[Imported]) -> "TrialIndex":
        index = self.apply_changes((), ())
        index.imported = list(imported)
        for outdated in ("imported_history", "_ranked_imports", "tried_points"):
            vars(index).pop(outdated, None)
        return index

    def _update_best_result(self, before: Result | None, changed: Sequence[TrialSummary]) -> None:
        """Update the best result from the changed points alone.

        If the best one got worse or was deleted, it is left to be found again when it is asked for.
        """
        points = set(map(_POINT, changed))
        summaries = [each for point in points for each in self.points.list_counted(point)]
        best = min(find_results(self._spec, summaries), key=rank_key, default=None)
        if before is None or (best and rank_key(best) <= rank_key(before)):
            self.best_result = best
        elif (held := self.get(before.number)) and held.point not in points:
            self.best_result = before

    @cached_property
    def halving(self) -> RepeatHalving:
        """What ASHA over repeats decides."""
        return self._halving_adapter.build(self.counted)

    @cached_property
    def repeats(self) -> Sequence[TrialSummary]:
        return self.between(REPEAT_NUMBERS[0], REPEAT_NUMBERS[-1])

    @cached_property
    def searched(self) -> Sequence[TrialSummary]:
        """The search's own trials, which are all but the repeats."""
        return split_repeats(self.summaries)[0]

    @cached_property
    def counted(self) -> Sequence[TrialSummary]:
        return apply_stand_ins(self.searched, self.repeats)

    @cached_property
    def stand_ins(self) -> set[int]:
        """The numbers of the repeats that count."""
        return {each.number for each in self.counted if each.repeat_of} if self.repeats else set()

    @cached_property
    def withdrawn(self) -> set[int]:
        return _list_withdrawn(self.summaries)

    @cached_property
    def withdrawn_set(self) -> str | None:
        """The withdrawn trials' numbers, as the status stores them."""
        return encode_numbers(self.withdrawn)

    @cached_property
    def provenances(self) -> Counter[Provenance]:
        return _count_provenances(self.summaries)

    def select_by_provenance(self, wanted: frozenset[Provenance | None]) -> list[TrialSummary]:
        """Return the trials that count and have one of these provenances."""
        if wanted not in self._by_provenance:
            self._by_provenance[wanted] = [s for s in self.counted if s.provenance in wanted]
        return self._by_provenance[wanted]

    @property
    def last_number(self) -> int:
        return self.summaries[len(self) - 1].number if len(self) else 0

    def __len__(self) -> int:
        """Count the search's own trials."""
        return len(self.summaries) - len(self.repeats)

    def get(self, number: int) -> TrialSummary | None:
        summaries = self.summaries
        # Unless a Trial was deleted, each stands at its number.
        if 0 < number <= len(summaries) and summaries[number - 1].number == number:
            return summaries[number - 1]
        return next(iter(self.between(number, number)), None)

    def sum_deleted_refunds(self, count: int) -> int | None:
        """Sum the refunds of the last `count` deleted Trials, or return None if one went unseen."""
        total = 0
        for trials, refunded in self._deletions:
            count, total = count - trials, total + refunded
            if count == 0:
                return total
        return None

    def unpack_trial(self, packed: bytes) -> Trial:
        """Unpack a Trial. It is cached, since each pass reads the same few."""
        if packed not in self._unpacked:
            self._unpacked[packed] = self._inherited.get(packed) or unpack(packed)
        return self._unpacked[packed]

    def between(self, first: int, last: int) -> Sequence[TrialSummary]:
        return select_summaries(self.summaries, first, last)

    @cached_property
    def phases(self) -> Counter[Phase]:
        return Counter(map(_PHASE, self.summaries))

    @cached_property
    def failed(self) -> list[TrialSummary]:
        return list(filter(_has_failed, self.summaries))

    @cached_property
    def paused(self) -> list[TrialSummary]:
        return list(filter(_is_paused, self.summaries))

    @cached_property
    def results_by_end(self) -> list[TrialSummary]:
        return sorted(filter(_is_own_result, self.summaries), key=end_of)

    @cached_property
    def with_files(self) -> list[TrialSummary]:
        return [each for each in self.summaries if each.checkpoint_path]

    @cached_property
    def being_cleaned(self) -> set[int]:
        return {each.number for each in self.summaries if each.path_to_delete}

    @cached_property
    def refunded(self) -> int:
        return sum(map(_REFUNDED, self.summaries))

    @cached_property
    def hours(self) -> Amount:
        return add_up(each.hours for each in self.summaries)

    @cached_property
    def lost(self) -> Amount:
        return add_up(map(_LOST, self.summaries))

    @cached_property
    def untrained(self) -> int:
        return sum(map(_UNTRAINED, self.summaries))

    @cached_property
    def warnings(self) -> Counter[tuple[str, str]]:
        return _count_warnings(self.summaries)

    @cached_property
    def last_success(self) -> tuple[datetime, int] | None:
        """When the latest result came, and its trial's number."""
        successes = ((r.succeeded_at, r.number) for r in self.summaries if r.succeeded_at)
        return max(successes, default=None)

    @cached_property
    def history(self) -> list[Observation]:
        """What a scheduler sees: each trial, or with repeats each point, numbered from 1."""
        return self.points.observe(self.searched)

    @cached_property
    def counted_history(self) -> list[Observation]:
        """The history with no withdrawn trial, and with each stand-in under its origin's number."""
        if not self.withdrawn and self.counted is self.searched:
            return self.history
        return self.points.observe([each for each in self.counted if not each.withdrawn])

    @property
    def guided_scheduler(self) -> Scheduler:
        """The scheduler for the GP sampler. It lasts as long as the spec that was indexed."""
        return build_guided_scheduler(self._spec)

    @property
    def scheduler_history(self) -> list[Observation]:
        """The history, if the spec names a scheduler. Otherwise none is read, so none is built."""
        return self.history if self._spec.scheduler else []

    @cached_property
    def sampler_history(self) -> list[Observation]:
        """What a sampler sees: the imported results and the history, within the present space."""
        history = self._adapter.place(self.counted_history)
        if self._spec.halves_repeats:
            history = self.halving.estimate(history)
        return [*self.imported_history, *history]

    @cached_property
    def imported_history(self) -> list[Observation]:
        if not self.imported:  # The space may be invalid.
            return []
        return self._adapter.place(
            list_observations(self.imported, repeats=self._spec.search.repeats)
        )

    @cached_property
    def _adapter(self) -> HistoryAdapter:
        return HistoryAdapter(self._spec)

    @cached_property
    def tried_points(self) -> TriedPoints:
        imported = ((each.point, False) for each in self.imported if not each.withdrawn)
        own = map(self._describe_point, filter(_has_tried_its_point, self.summaries))
        points = chain(imported, own)
        return TriedPoints().add(build_space(self._spec), points)

    def _describe_point(self, summary: TrialSummary) -> tuple[Point, bool]:
        first = self.get(first_trial(summary.point, self._spec.first_repeats))
        return summary.observation.point, bool((first or summary).enqueued)

    @cached_property
    def front(self) -> list[Observation]:
        """The Pareto front, thinned to at most `MAX_FRONT` points."""
        rivals = self._comparable
        numbers = pareto_front(rivals, limit=MAX_FRONT)
        return [rivals[bisect_left(rivals, n, key=_NUMBER)] for n in numbers]

    @cached_property
    def _comparable(self) -> list[Observation]:
        """The results that a front is drawn from: those at the best result's fidelity."""
        if not ((self._spec.scheduler or self._has_raised_fidelity) and (best := self.best_result)):
            return self.counted_history
        repeats, done = self._spec.search.repeats, TrialState.DONE
        return [
            Observation(
                number=self.points.find(each.number),
                point={},
                state=done,
                losses=each.losses,
            )
            for each in find_results(self._spec, self.counted)
            if (each.fidelity, each.seeds) == (best.fidelity, repeats)
        ]

    @cached_property
    def infeasible(self) -> list[Result]:
        return find_infeasible(self._spec, self.counted)

    @cached_property
    def whole_front(self) -> set[int]:
        """The numbers of all the points on the Pareto front, however many."""
        return set(pareto_front(self._comparable))

    @cached_property
    def continuations(self) -> list[Allocation]:
        """The trials that are due to train on, after `fidelity.max` was raised."""
        if not self._has_raised_fidelity:
            return []
        return list(list_continuations(self._spec, self.counted, self.scheduler))

    @cached_property
    def _has_raised_fidelity(self) -> bool:
        """Whether any trial predates a raise of `fidelity.max`. Most searches skip that work."""
        return any(map(_predates_a_raise, self.summaries))

    @cached_property
    def rung_agreement(self) -> RungAgreement | None:
        """How well the first two rungs agree, under successive halving."""
        if not self._spec.halves or len(rungs := self.scheduler.rungs) < 2:
            return None
        return measure_agreement(self.history, rungs[0], rungs[1])

    @cached_property
    def same_value(self) -> SameValue | None:
        return self.best_result and find_same_value(self._spec, self.counted, self.best_result)

    @cached_property
    def binding_bounds(self) -> BindingBounds:
        if not (best := self.best_result and self.get(self.best_result.number)):
            return BindingBounds()
        return self._bounds_check.find(best, self.searched, self.points.list_counted)

    @cached_property
    def best_import(self) -> ImportedPoint | None:
        """The best of the imported points that have no result of this search's own."""
        if not self._ranked_imports:
            return None
        own, stand_ins = self._result_points, self.stand_ins
        rerun = {value_key(s.observation.point) for s in self.repeats if s.number in stand_ins}
        return next(
            (i for i in self._ranked_imports if not own.get(i.key) and i.key not in rerun), None
        )

    @cached_property
    def _result_points(self) -> Counter[Hashable]:
        return _count_result_points(self.summaries)

    @cached_property
    def _ranked_imports(self) -> list[ImportedPoint]:
        return rank_imported(self.imported, self._spec) if self.imported else []

    def pruned(self, last_number: int) -> set[int]:
        """Return the trials that the scheduler lets go no further."""
        if last_number not in self._pruned:
            history = self.scheduler_history
            self._pruned[last_number] = self.scheduler.pruned(history, last_number=last_number)
        return self._pruned[last_number]

    @cached_property
    def best_result(self) -> Result | None:
        return min(find_results(self._spec, self.counted), key=rank_key, default=None)


def describe_indexed(spec: ExperimentSpec) -> str:
    """Return the editable fields of the spec that an index depends on.

    They are given as text, since Python holds that True equals 1.
    """
    return spec.model_dump_json(
        include={"objectives": True, "parameters": True, "fidelity": True, "search": {"where"}}
    )


def _list_withdrawn(summaries: Iterable[TrialSummary]) -> set[int]:
    return {each.number for each in summaries if each.withdrawn}


def _is_own_result(summary: TrialSummary) -> bool:
    return summary.has_result and not summary.repeat_of


def _has_tried_its_point(summary: TrialSummary) -> bool:
    """A repeat that ended short of full training has not, since no scheduler takes it further."""
    is_cut_short = summary.phase in INACTIVE and summary.phase is not Phase.SUCCEEDED
    return not (summary.withdrawn or (summary.repeat_of and is_cut_short))


def _has_failed(summary: TrialSummary) -> bool:
    return summary.phase is Phase.FAILED


def _is_paused(summary: TrialSummary) -> bool:
    return summary.phase is Phase.PAUSED


def _predates_a_raise(summary: TrialSummary) -> bool:
    return bool(summary.finals or summary.stranded_at)


def _count_result_points(summaries: Iterable[TrialSummary]) -> Counter[Hashable]:
    return Counter(value_key(each.observation.point) for each in filter(_is_own_result, summaries))


def _count_provenances(summaries: Iterable[TrialSummary]) -> Counter[Provenance]:
    return Counter(each.provenance for each in summaries if each.provenance)


def _count_warnings(summaries: Iterable[TrialSummary]) -> Counter[tuple[str, str]]:
    return Counter(warning for summary in summaries for warning in summary.warnings)
