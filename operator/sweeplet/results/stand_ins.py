"""Which trials count: the search's own, with a repeat in place of each that is withdrawn."""

from collections.abc import Iterable, Sequence

from sweeplet.api.trial import REPEAT_NUMBERS, RepeatPurpose, Withdrawal
from sweeplet.results.trial_summary import TrialSummary, select_summaries
from sweeplet.results.versions import Versions
from sweeplet.search import TrialState


def split_repeats(
    summaries: Sequence[TrialSummary],
) -> tuple[Sequence[TrialSummary], Sequence[TrialSummary]]:
    """Return the search's own trials and the repeats. They must be in order of number."""
    repeats = select_summaries(summaries, REPEAT_NUMBERS[0], REPEAT_NUMBERS[-1])
    return summaries[: -len(repeats)] if repeats else summaries, repeats


def apply_stand_ins(
    searched: Sequence[TrialSummary], repeats: Iterable[TrialSummary]
) -> Sequence[TrialSummary]:
    """Return the trials that count, in order of `origin`.

    The first good repeat of a withdrawn or deleted trial stands in for it, or a later one that
    trained further. Any other repeat would give its point a second draw of luck. One that trains on
    after a raise of `fidelity.max` stands in meanwhile, with the result that it had.
    """
    stand_ins: dict[int, TrialSummary] = {}
    refused: set[tuple[int, str | None]] = set()
    for each in repeats:
        # The runs of one check go together, or the next would replace one that is invalidated.
        if each.repeat_for is RepeatPurpose.VERSION_CHECK and each.provenance:
            check = each.origin, each.provenance.last
            refused |= {check} if each.withdrawn else set()
            if check in refused:
                continue
        is_good = not each.withdrawn and (each.observation.state is TrialState.DONE or each.finals)
        if is_good and each.repeat_for is not RepeatPurpose.CONFIRMATION:
            own = select_summaries(searched, each.origin, each.origin)
            if not own or _may_replace(each, own[0]):
                first = stand_ins.setdefault(each.origin, each)
                stand_ins[each.origin] = each if each.granted > first.granted else first
    if not stand_ins:
        return searched
    counted = {each.number: each for each in searched} | stand_ins
    return [counted[origin] for origin in sorted(counted)]


def _may_replace(repeat: TrialSummary, own: TrialSummary) -> bool:
    """A check that agreed has the very value that a user invalidates, so it must not take over."""
    if repeat.repeat_for is RepeatPurpose.VERSION_CHECK:
        return bool(own.provenance and own.provenance.withdrawn is Withdrawal.OUTDATED)
    return own.withdrawn


def speaks_for(repeat: TrialSummary, counted: TrialSummary, versions: Versions) -> bool:
    """Whether a repeat is evidence about a trial of its point that counts.

    One from before a stand-in is not, since it shares the fault of the trial that was replaced.
    """
    is_valid = not repeat.withdrawn and repeat.number >= counted.number
    return is_valid and versions.are_comparable(repeat.provenance, counted.provenance)


def select_counted(summaries: Sequence[TrialSummary]) -> Sequence[TrialSummary]:
    return apply_stand_ins(*split_repeats(summaries))
