"""One line of progress. A notebook obeys a carriage return as a terminal does, with no widget."""

import shutil
import sys
from typing import Self, TextIO

from sweeplet.formatting import format_value
from sweeplet.operations.status.progress import estimate_progress
from sweeplet.operations.status.watch import WatchState
from sweeplet.terminal_text import one_line

_NOTEBOOK_COLUMNS = 160


class ProgressLine:
    """A line that is redrawn where it can be. A log gets one, with no times, for each change."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._shown = stream, ""
        self._redraws = False

    def show(self, state: WatchState) -> None:
        is_terminal = self._stream.isatty()
        self._redraws = is_terminal or "ipykernel" in sys.modules
        # A line that wraps cannot be drawn over.
        width = shutil.get_terminal_size().columns - 1 if is_terminal else _NOTEBOOK_COLUMNS
        text = one_line(_describe(state, with_times=self._redraws), 2000)[:width]
        if text != self._shown:
            redrawn = f"\r{text.ljust(len(self._shown))}"
            print(redrawn if self._redraws else f"{text}\n", end="", file=self._stream, flush=True)
            self._shown = text

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._redraws:
            print(file=self._stream, flush=True)


def _describe(state: WatchState, *, with_times: bool) -> str:
    experiment, status = state.experiment, state.experiment.status
    name, progress = experiment.metadata.name, estimate_progress(experiment, state.now)
    if state.outage:
        return f"{name}: still trying: {state.outage}"
    spent = status.clock.spent(state.now)
    parts = [] if progress.fraction is None else [f"{int(progress.fraction * 100)}%"]
    parts.append(progress.describe(spent) if with_times else progress.format_ended())
    if status.trials.failed:
        parts.append(f"{status.trials.failed} failed")
    if status.best:
        parts.append(f"best {format_value(status.best.value)} ({status.best.trial})")
    return f"{name} {status.phase.value}: {', '.join(parts)}"
