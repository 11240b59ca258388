"""Hyperband: brackets of successive halving, each starting one rung higher than the one before.

A trial's bracket follows from its number, so nothing about brackets is stored.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate

from sweeplet.search.history import Observation, TrialState
from sweeplet.search.schedulers.block_cache import BlockCache
from sweeplet.search.schedulers.pausing import Ladder, PausingScheduler, RungDecisions
from sweeplet.search.schedulers.rung_standings import best_at, is_paused_at


class Hyperband(PausingScheduler):
    def first_fidelity(self, number: int) -> int:
        return self.rungs[self._bracket(number)[0]]

    def pruned(self, history: Sequence[Observation], *, last_number: int) -> set[int]:
        return self._decide_blocks(history, last_number, more_trials=True).to_prune

    def _decide(self, ladder: Ladder, *, slots: int, more_trials: bool) -> RungDecisions:
        return self._decide_blocks(ladder.history, ladder.last_number, more_trials=more_trials)

    def _decide_blocks(
        self, history: Sequence[Observation], last_number: int, *, more_trials: bool
    ) -> RungDecisions:
        """Decide all brackets, reusing the decisions for blocks that have not changed."""
        decisions = RungDecisions(promotions=[], to_prune=set())
        for decided in self._decisions.summarize(
            history,
            partial(self._decide_brackets, last_number=last_number, more_trials=more_trials),
            last_number=last_number,
            round_up=lambda number: self._bracket(number)[1][-1],
        ):
            decisions.promotions.extend(decided.promotions)
            decisions.to_prune.update(decided.to_prune)
        return decisions

    def _decide_brackets(
        self, history: Sequence[Observation], *, last_number: int, more_trials: bool
    ) -> RungDecisions:
        decisions = RungDecisions(promotions=[], to_prune=set())
        for first_rung, numbers, members in self._brackets(history):
            size = min(numbers.stop, last_number + 1) - numbers.start
            if numbers.stop <= last_number + 1:
                self._halve(members, size, first_rung, decisions)
            elif not more_trials:
                # A bracket that is not full promotes but never prunes: more budget would fill it.
                open_ended = RungDecisions(promotions=decisions.promotions, to_prune=set())
                self._halve(members, size, first_rung, open_ended)
        return decisions

    def _halve(
        self, members: Sequence[Observation], size: int, first_rung: int, decisions: RungDecisions
    ) -> None:
        """Add one bracket's decisions, rung by rung, up to the first rung that is not complete."""
        running = TrialState.RUNNING
        for index in range(first_rung, len(self.rungs) - 1):
            rung = self.rungs[index]
            if any(t.state is running and (t.fidelity or rung) == rung for t in members):
                return
            # Where too few are left for a promotion, the leader is kept for the last promotion.
            best = best_at(members, rung, max(1, size // self.eta))
            paused = {trial.number for trial in members if is_paused_at(trial, rung)}
            kept = [trial.number for trial in best if trial.number in paused]
            decisions.to_prune.update(paused.difference(kept))
            if kept and size >= self.eta:
                decisions.promotions.extend((number, index) for number in kept)
                return
            members = [trial for trial in members if (trial.fidelity or 0) > rung]
            size = len(members)

    def _brackets(
        self, history: Sequence[Observation]
    ) -> Iterator[tuple[int, range, Sequence[Observation]]]:
        """Yield each bracket that has a trial: its first rung, its numbers and its trials."""
        numbers = [trial.number for trial in history] if len(self.rungs) > 1 else []
        start = 0
        while start < len(numbers):
            first_rung, bracket = self._bracket(numbers[start])
            end = bisect_right(numbers, bracket.stop - 1, start)
            yield first_rung, bracket, history[start:end]
            start = end

    def _bracket(self, number: int) -> tuple[int, range]:
        """Return the index of the rung at which a trial starts, and the numbers of its bracket."""
        starts = self._starts
        offset = (number - 1) % starts[-1]
        index = bisect_right(starts, offset) - 1
        return index, range(number - offset + starts[index], number - offset + starts[index + 1])

    @cached_property
    def _decisions(self) -> BlockCache[RungDecisions]:
        return BlockCache()

    @cached_property
    def _starts(self) -> list[int]:
        """How many trials of a cycle come before each bracket, and last, the cycle's length."""
        count = len(self.rungs)
        sizes = (-(-count * self.eta**s // (s + 1)) for s in reversed(range(count)))
        return list(accumulate(sizes, initial=0))
