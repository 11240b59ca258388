"""What the fresh seeds of a confirmation show, and how that is said."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from sweeplet.api.experiment import Confirmation, ConfirmationPhase, Contender, Experiment, Interval
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import REPEAT_NUMBERS, Phase
from sweeplet.formatting import format_count, format_value
from sweeplet.results.ranking import measure_deviation
from sweeplet.results.stand_ins import speaks_for
from sweeplet.results.trial_index import TrialIndex
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.results.versions import Versions
from sweeplet.search import TrialState, luck, sum_violations
from sweeplet.search.repeats import average_losses


def count_fresh_seeds(spec: ExperimentSpec) -> int:
    """Count the seeds of each contender. They are rounded up, to train each fold equally often."""
    asked = spec.search.confirm.seeds if spec.search.confirm else 0
    return math.ceil(asked / spec.search.repeats) * spec.search.repeats


@dataclass(frozen=True)
class Runs:
    """A contender's repeats on the fresh seeds."""

    contender: Contender
    originals: Sequence[TrialSummary | None]
    """The search's own trial of each fold. Under ASHA, a point may lack all but the first."""
    repeats: Sequence[Sequence[TrialSummary]]
    """For each seed. Only the first counts, and a second was trained for its files."""

    @classmethod
    def find(
        cls, experiment: Experiment, index: TrialIndex, contender: Contender, seeds: Sequence[int]
    ) -> Self:
        """Find the repeats that still hold, and that train as far as now."""
        spec, versions = experiment.spec, Versions(experiment.status.versions)
        folds = {each.repeat: each for each in map(index.get, contender.trials) if each}
        originals = [folds.get(fold) for fold in range(spec.search.repeats)]
        points, top = {each.point for each in folds.values()}, spec.fidelity and spec.fidelity.max
        found = defaultdict(list)
        for each in (each for each in index.repeats if each.point in points):
            original = folds.get(each.repeat) or next(iter(folds.values()))
            if speaks_for(each, original, versions) and each.granted in (0, top):
                found[each.fresh_seed].append(each)
        return cls(contender, originals, [found[seed] for seed in seeds])

    def find_source(self, place: int) -> tuple[int, int | None]:
        """Return the trial that the seed at this place repeats, and its fold if that is another.

        The folds take turns.
        """
        fold = place % len(self.originals)
        own = self.originals[fold]
        return (own.number, None) if own else (self.contender.trials[0], fold)

    @property
    def counted(self) -> list[TrialSummary]:
        return [each[0] for each in self.repeats if each]

    @property
    def losses(self) -> list[float]:
        return [s.observation.losses[0] for s in self.counted if _has_value(s)]

    @property
    def has_ended(self) -> bool:
        every = (each for seed in self.repeats for each in seed)
        return all(each.observation.state is not TrialState.RUNNING for each in every)

    @property
    def objection(self) -> str | None:
        """Why it cannot win. The mean of only the seeds that went well would flatter it."""
        for each in self.counted:
            if each.phase is Phase.CANCELLED:
                return f"trial {each.number} was cancelled"
            if each.observation.state is not TrialState.RUNNING and not _has_value(each):
                return f"trial {each.number} failed"
            if sum_violations(each.observation.violations) and _has_value(each):
                return f"trial {each.number} broke a constraint"
        return None

    def describe(self, spec: ExperimentSpec) -> Contender:
        values = list(map(spec.objectives[0].loss, self.losses))
        return self.contender.but(
            repeats=tuple(sorted(each.number for seed in self.repeats for each in seed)),
            seeds=len(values),
            mean=average_losses((value,) for value in values)[0] if values else None,
            standard_deviation=measure_deviation(values),
            interval=None,
            tied=False,
            ruled_out=self.objection,
        )


def judge_contenders(spec: ExperimentSpec, runs: Sequence[Runs]) -> list[Contender]:
    """Return the contenders of a confirmation that has ended, the winner first."""
    judged = []

    def rank(each: Runs) -> tuple[bool, tuple[float, ...], int]:
        mean = () if each.objection else average_losses((loss,) for loss in each.losses)
        return bool(each.objection), mean, each.contender.trials[0]

    runs = sorted(runs, key=rank)
    for each in runs:
        contender = each.describe(spec)
        if not each.objection:
            ends = luck.estimate_interval(list(map(spec.objectives[0].loss, each.losses)))
            contender = contender.but(
                interval=ends and Interval(low=ends[0], high=ends[1]),
                tied=each is not runs[0] and luck.are_tied(each.losses, runs[0].losses),
            )
        judged.append(contender)
    return judged


def ignores_seed(runs: Sequence[Runs]) -> bool:
    """Whether each fold of each contender gave one value, whatever its seed."""
    groups = []
    for each in runs:
        for fold, original in enumerate(each.originals):
            fresh = [seed[0] for seed in each.repeats[fold :: len(each.originals)] if seed]
            # The original may differ for other reasons, such as having resumed.
            if (
                len(fresh) == 1
                and original
                and original.ranked_fidelity == fresh[0].ranked_fidelity
            ):
                fresh.append(original)
            groups.append([s.observation.losses[0] for s in fresh if _has_value(s)])
    return any(group[1:] for group in groups) and all(len(set(group)) < 2 for group in groups)


def _has_value(summary: TrialSummary) -> bool:
    losses = summary.observation.losses
    return bool(losses) and math.isfinite(losses[0])


def format_interval(interval: Interval | None) -> str:
    return f"{format_value(interval.low)} to {format_value(interval.high)}" if interval else ""


def describe_confirmation(spec: ExperimentSpec, confirmation: Confirmation) -> str:
    """Say how far a confirmation has got, or what it has found."""
    return ". ".join(_list_sentences(spec, confirmation))


def _list_sentences(spec: ExperimentSpec, confirmation: Confirmation) -> Iterator[str]:
    contenders, objective = confirmation.contenders, spec.objectives[0]
    winner, left = contenders[0], [each for each in contenders if not each.ruled_out]
    match confirmation.phase:
        case ConfirmationPhase.RUNNING:
            names, seeds = ", ".join(each.trial for each in contenders), count_fresh_seeds(spec)
            done = sum(each.seeds for each in left)
            yield f"Confirming {names} on fresh seeds: {done} of {seeds * len(left)} have a result"
        case ConfirmationPhase.CONFIRMED:
            interval = format_interval(winner.interval)
            yield (
                f"On {format_count(winner.seeds, 'fresh seed')}, the point of {winner.trial} has a "
                f"mean {objective.metric} of {format_value(winner.mean)}"
                + (f" (95% interval {interval})" if interval else "")
            )
            if tied := ", ".join(each.trial for each in contenders if each.tied):
                yield f"It leads, but cannot be told apart from {tied}"
            elif left[1:]:
                yield f"It beats {', '.join(each.trial for each in left[1:])}"
            elif not contenders[1:]:
                yield "It had no rival, so nothing shows that it is the best point"
            target, mean = objective.target, winner.mean or 0
            if target is not None and objective.loss(mean) > objective.loss(target):
                yield f"That mean misses the target of {format_value(target)}"
        case ConfirmationPhase.SEED_IGNORED:
            yield (
                "Nothing is confirmed, since fresh seeds changed no value. If training is random, "
                "seed it with ${trial.seed} or SWEEPLET_SEED"
            )
        case ConfirmationPhase.OUT_OF_REPEATS:
            yield f"Nothing is confirmed, since a search has at most {len(REPEAT_NUMBERS)} repeats"
        case _:
            yield "Nothing is confirmed"
    for each in (each for each in contenders if each.ruled_out):
        yield f"{each.trial} is ruled out, since {each.ruled_out}"
