"""Which of a log's tracebacks ended the program, and which exception is at its root.

Tracebacks that belong together are joined into a crash. A chain prints its cause first, whereas
a worker's error or a group's member is printed after the exception that carries it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sweeplet.logs.crashes.error_lines import find_fatal_line, find_last_training_line
from sweeplet.logs.crashes.known_errors import is_broken_collective
from sweeplet.logs.crashes.tracebacks import HANDLED, Frame, Traceback, find_tracebacks

_CHAINS = re.compile(
    r"^ *(?:The above exception was the direct cause|During handling of the above)"
)
_CARRIES = re.compile(
    r"Original Traceback|following error:$|\+-\+-+ 1 -|traceback ?: Traceback|ray::|in user code:$"
)
_NEXT_MEMBER = re.compile(r"^ *\+-+ \d+ -+$")
_ASIDE = re.compile(
    r"Exception ignored|Error in atexit|--- Logging error|Error in sys\.excepthook"
    r"|exception was never retrieved"
)
_MESSENGER = re.compile(
    r"(?:ChildFailed|CalledProcess|TerminatedWorker|Tune|TrainingFailed)Error:"
    r"|ProcessExitedException:|BrokenProcessPool:|SignalException:|DataLoader worker \(pid"
    r"|Engine(?:Dead|Generate)Error:|Engine (?:core|process) (?:initialization )?failed"
    r"|[Ss]ee (?:the )?(?:root cause|errors?|stack ?trace|traceback).{0,16}(?:above|root cause)"
)
_ENTRY_POINTS = ("<module>", "_run_module_as_main", "")


@dataclass
class Crash:
    chain: list[list[Traceback]]
    """Causes first; each link is an exception followed by those that it carries."""

    @property
    def tracebacks(self) -> list[Traceback]:
        return [traceback for link in self.chain for traceback in link]

    @property
    def root(self) -> Traceback:
        """The first cause that the user's code saw. A library's private ones say little."""
        seen = self._root_link[-1]
        if _is_messenger(seen):
            # Of several accounts of another process's death, the first knows most.
            return next(filter(_is_messenger, (link[-1] for link in self.chain)))
        return seen

    @property
    def users_frame(self) -> Frame | None:
        return next(filter(None, (each.users_frame for each in reversed(self._root_link))), None)

    @property
    def end(self) -> int:
        return self.chain[-1][-1].end

    @property
    def is_second_hand(self) -> bool:
        """Whether it only says that another process failed."""
        return _is_messenger(self.root)

    @property
    def lost_a_peer(self) -> bool:
        return is_broken_collective(_quote(self.root))

    @property
    def reached_the_top(self) -> bool:
        """Whether nothing caught it. A logged traceback starts at the function that did."""
        outermost = [link[0] for link in self.chain]
        return any(each.frames[0].function in _ENTRY_POINTS for each in outermost if each.frames)

    def is_introduced_by(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.search, self.chain[0][0].before[-2:]))

    @property
    def _root_link(self) -> list[Traceback]:
        seen = (link for link in self.chain if any(each.users_frame for each in link))
        return next(seen, self.chain[0])


def find_fatal_crash(lines: Sequence[str]) -> Crash | None:
    worked = find_last_training_line(lines)
    error_line = find_fatal_line(lines)
    # Hydra trims a fatal traceback to the user's frames, so that it looks like a logged one.
    is_hydra = any("HYDRA_FULL_ERROR" in line for line in lines)
    uncaught, logged = [], []
    for crash in _crashes(lines):
        if crash.is_introduced_by(_ASIDE):
            continue
        if crash.reached_the_top or is_hydra:
            if not (crash.is_introduced_by(HANDLED) and worked > crash.end):
                uncaught.append(crash)
        elif worked < crash.end and not (
            crash.is_introduced_by(HANDLED) and error_line and error_line.index > crash.end
        ):
            logged.append(crash)
    ranked = [*logged, *uncaught]
    first_hand = [crash for crash in ranked if not crash.is_second_hand]
    # A rank's own account of a lost peer says more than its launcher's account of that rank.
    return (
        (first_hand or [crash for crash in ranked if crash.lost_a_peer] or ranked)[-1]
        if ranked
        else None
    )


def ends_in_a_crash(lines: Sequence[str]) -> bool:
    """Whether an exception reached the top of a program, and no training followed it."""
    crash = find_fatal_crash(lines)
    if crash is None or not crash.reached_the_top or crash.is_introduced_by(HANDLED):
        return False
    return find_last_training_line(lines) < crash.end


def points_elsewhere(message: str) -> bool:
    """Whether an error says only that a child process has failed."""
    return _MESSENGER.search(message) is not None


def _is_messenger(traceback: Traceback) -> bool:
    return points_elsewhere(_quote(traceback)) or is_broken_collective(_quote(traceback))


def _quote(traceback: Traceback) -> str:
    return f"{traceback.type}: {traceback.message[:400]}"


def _crashes(lines: Sequence[str]) -> list[Crash]:
    crashes: list[Crash] = []
    previous: Traceback | None = None
    for traceback in find_tracebacks(lines):
        if previous is None or previous.process != traceback.process:
            crashes.append(Crash([[traceback]]))
        elif traceback.follows_closely and any(map(_CHAINS.search, traceback.before)):
            crashes[-1].chain.append([traceback])
        elif traceback.follows_closely and any(map(_NEXT_MEMBER.search, traceback.before)):
            # The first member of a group is its root, so the others count as later links.
            crashes[-1].chain.append([traceback])
        elif _carries(previous, traceback):
            crashes[-1].chain[-1].append(traceback)
        else:
            crashes.append(Crash([[traceback]]))
        previous = traceback
    return sorted(crashes, key=lambda crash: crash.end)


def _carries(outer: Traceback, inner: Traceback) -> bool:
    if not inner.follows_closely and not outer.type.endswith("ChildFailedError"):
        return False
    lead_in = (outer.lines[-1], *inner.before)[-3:]
    return any(map(_CARRIES.search, lead_in))
