"""`invalidate`: withdraw results or take that back, and train the best of them again."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from sweeplet.api.experiment import Experiment
from sweeplet.api.names import INVALIDATE_ANNOTATION, trial_name
from sweeplet.api.trial import (
    INACTIVE,
    REPEAT_NUMBERS,
    Answer,
    Phase,
    RepeatPurpose,
    RequestAction,
    Trial,
    Withdrawal,
)
from sweeplet.formatting import format_ranges, parse_ranges
from sweeplet.kube.api import EXPERIMENT, TRIAL
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.editing import explain_hold
from sweeplet.operations.cluster.lookup import list_all_trials, require_best
from sweeplet.operations.cluster.requests import ask_operator, find_owner, format_trials
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import Changed, Missing, SweepletError, UsageError, suggest_command
from sweeplet.results.ranking import (
    find_results,
    list_given_up,
    list_leaders,
    parse_trial_number,
    rank_key,
)
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.results.versions import Versions
from sweeplet.workload.new_trial import build_manifest, build_repeat, list_free_repeat_numbers

MAX_RERUNS = 100
_FORMS = "numbers such as 1,2,15-20, versions such as v1, best, outdated, invalidated or imported"


def invalidate(
    caller: Caller, name: str, words: str | None, *, rerun: int, undo: bool, dry_run: bool
) -> dict[str, Answer]:
    """Withdraw the chosen results, and return the operator's answers by Trial name.

    The reruns are created first, so that the search does not end, or start other trials, between
    the two. With `rerun`, a trial that is withdrawn already keeps the mark that it has.
    """
    if undo and rerun:
        raise UsageError("a result that counts again needs no rerun. Drop one of the two")
    session = caller.session
    experiment, own = find_owner(session, name, may_be_trial=words is None)
    if (words := own or words) is None:
        raise UsageError(f"say which trials: {_FORMS}")
    if undo and "best" in (each.strip().lower() for each in words.split(",")):
        every = f"sweeplet invalidate {experiment.metadata.name} invalidated --undo"
        raise UsageError(
            "best names a trial that counts, and never one that is withdrawn. Give a number, or "
            f"undo them all: {every}{caller.cluster_flags}"
        )
    trials = list_all_trials(session, experiment)
    deleted = {} if undo else _list_deleted_leaders(experiment, trials)
    selected = _choose_names(experiment, _index_by_word(experiment, trials, deleted), words)
    chosen = [each for each in trials if each.metadata.name in selected]
    gone = [each for each in deleted if each in selected]
    if rerun:
        _rerun_leaders(caller, experiment, trials, chosen, count=rerun, dry_run=dry_run)
        chosen = [each for each in chosen if not each.status.withdrawn]
    if dry_run and (names := [*(each.metadata.name for each in chosen), *gone]):
        caller.say(f"Would {'count again' if undo else 'invalidate'} {describe_trials(names)}")
    text = "false" if undo else "true"
    answers = _give_up(session, experiment, gone) if gone and not dry_run else {}
    return answers | ask_operator(session, chosen, RequestAction.INVALIDATE, text, dry_run=dry_run)


def _list_deleted_leaders(experiment: Experiment, trials: Sequence[Trial]) -> dict[str, str | None]:
    """Return the names that only the status still has a result for, with their versions."""
    leaders, name = list_leaders(experiment), experiment.metadata.name
    gone = leaders.keys() - {each.spec.number for each in trials}
    return {trial_name(name, number): leaders[number] for number in sorted(gone)}


def _give_up(session: Session, experiment: Experiment, names: Sequence[str]) -> dict[str, Answer]:
    numbers = sorted({*list_given_up(experiment), *map(parse_trial_number, names)})
    text = ",".join(map(str, numbers))
    session.annotate(EXPERIMENT, experiment.metadata, INVALIDATE_ANNOTATION, text)
    message = "Its Trial was deleted, so its result is withdrawn for good"
    answer = Answer(number=0, action=RequestAction.INVALIDATE, accepted=True, message=message)
    return dict.fromkeys(names, answer)


def _choose_names(experiment: Experiment, by_word: dict[str, list[str]], words: str) -> set[str]:
    """Return the trials that any of the words select. Each word must select some."""
    name, chosen = experiment.metadata.name, set[str]()
    for word in (each.strip().lower().removeprefix(f"{name}-") for each in words.split(",")):
        word = require_best(experiment).trial.removeprefix(f"{name}-") if word == "best" else word
        if word in by_word:
            chosen.update(by_word[word])
        elif re.fullmatch(r"v[0-9]+\+?|outdated|invalidated|imported(-.*)?|[0-9]+", word):
            raise Missing(
                f"no trial of {name} is {word[:40]}. See: {suggest_command('results', experiment)}"
            )
        else:
            chosen.update(_select_range(word, by_word, experiment))
    return chosen


def describe_trials(names: Iterable[str]) -> str:
    """Return words such as `trials 1-4,7 and 2 imported results`."""
    listed = list(names)
    numbers = [int(n.rpartition("-")[2]) for n in listed if not re.search("-imported-.{16}$", n)]
    imported = len(listed) - len(numbers)
    parts = [format_trials(numbers)] if numbers else []
    parts += [f"{imported:,} imported result{'s' * (imported > 1)}"] if imported else []
    return " and ".join(parts)


def _index_by_word(
    experiment: Experiment, trials: Sequence[Trial], deleted: dict[str, str | None]
) -> dict[str, list[str]]:
    versions, found = Versions(experiment.status.versions), dict[str, list[str]]()
    for trial in trials:
        name, status = trial.metadata.name, trial.status
        label = versions.label(status) or ""
        words = {
            name.removeprefix(f"{experiment.metadata.name}-"),
            label,
            label.removesuffix("+"),
            (status.withdrawn or "").lower(),
            "imported" * trial.is_imported,
        }
        for word in filter(None, words):
            found.setdefault(word, []).append(name)
    for name, version in deleted.items():
        found[str(parse_trial_number(name))] = [name]
        if versions.listed:
            found.setdefault(versions.find(version).label, []).append(name)
    return found


def _select_range(word: str, by_word: dict[str, list[str]], experiment: Experiment) -> list[str]:
    """Return the trials of a range. It may have gaps, where Trials were deleted."""
    try:
        numbers = parse_ranges(word, highest=REPEAT_NUMBERS[-1])
    except ValueError:
        raise UsageError(f"{word[:40]!r} names no trials. Give {_FORMS}") from None
    if not (found := [each for number in numbers for each in by_word.get(str(number), ())]):
        raise Missing(
            f"{experiment.metadata.name} has no trial {format_ranges(numbers)}. "
            f"See: {suggest_command('results', experiment)}"
        )
    return found


def _rerun_leaders(
    caller: Caller,
    experiment: Experiment,
    trials: Sequence[Trial],
    chosen: Sequence[Trial],
    *,
    count: int,
    dry_run: bool,
) -> None:
    if experiment.spec.breeds:
        raise SweepletError(
            f"{experiment.metadata.name} uses PBT, whose members go on from others' checkpoints, "
            "and cannot be trained again alone. Drop --rerun"
        )
    leaders = _rank_leaders(experiment, chosen, count)
    replaced = _list_replaced(experiment, trials, chosen)
    due = [each for each in leaders if _find_origin(each) not in replaced]
    if not leaders:
        caller.warn("none of these has a result that ran here, so nothing is trained again")
    if done := [_find_origin(each) for each in leaders if _find_origin(each) in replaced]:
        caller.say(f"There is a repeat already of {format_trials(done)}")
    if not due:
        return
    free = list_free_repeat_numbers(experiment, (each.spec.number for each in trials))
    if len(due) > len(free):
        raise SweepletError(
            f"that takes {len(due):,} repeats, and {experiment.metadata.name} has room for "
            f"{len(free):,}. Rerun fewer, or add their points to search.enqueue"
        )
    which = format_trials(map(_find_origin, due))
    if dry_run:
        caller.say(f"Would train {which} again")
        return
    made = _create_repeats(caller.session, experiment, due, free)
    caller.say(f"Training {which} again, as {format_trials(made)}")
    if why := explain_hold(experiment):
        caller.warn(f"that has to wait, since {why}")


def _find_origin(trial: Trial) -> int:
    return trial.spec.repeat_of or trial.spec.number


def _rank_leaders(experiment: Experiment, chosen: Sequence[Trial], count: int) -> list[Trial]:
    """Return the trials of the best points among these, ranked as if none were withdrawn."""
    spec, by_origin = experiment.spec, dict[int, Trial]()
    for trial in (each for each in chosen if not (each.is_imported or each.spec.confirms)):
        by_origin.setdefault(_find_origin(trial), trial)
    ordered = (by_origin[origin] for origin in sorted(by_origin))
    summaries = [
        TrialSummary.of(t.but(status=t.status.but(withdrawn=None)), spec, b"") for t in ordered
    ]
    best = sorted(find_results(spec, summaries), key=rank_key)[:count]
    numbers = {number for result in best for number in result.trials}
    return [each for each in by_origin.values() if each.spec.number in numbers]


def _list_replaced(
    experiment: Experiment, trials: Sequence[Trial], chosen: Sequence[Trial]
) -> set[int]:
    """Return the trials for which a fully trained repeat stands in, or soon will."""
    going = {each.spec.number for each in chosen}
    outdated = {t.spec.number for t in trials if t.status.withdrawn is Withdrawal.OUTDATED}
    top = experiment.spec.fidelity and experiment.spec.fidelity.max
    return {
        _find_origin(each)
        for each in trials
        if each.spec.repeat_for is RepeatPurpose.RERUN
        or (each.spec.repeat_for is RepeatPurpose.VERSION_CHECK and each.spec.repeat_of in outdated)
        if not (each.status.withdrawn or each.spec.number in going)
        if each.status.phase is Phase.SUCCEEDED or each.status.phase not in INACTIVE
        if (each.status.fidelity or each.spec.repeat_fidelity or top) == top
    }


def _create_repeats(
    session: Session, experiment: Experiment, originals: Sequence[Trial], free: range
) -> list[int]:
    """Create a repeat of each, passing over the numbers that the operator takes meanwhile."""
    made: list[int] = []
    for number in free:
        with suppress(Changed):
            repeat = build_repeat(experiment, number, originals[len(made)], RepeatPurpose.RERUN)
            session.run(session.api.create(TRIAL, build_manifest(experiment, repeat)))
            made.append(number)
        if len(made) == len(originals):
            return made
    raise SweepletError(f"{experiment.metadata.name} has no room for more repeats")
