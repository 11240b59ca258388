"""Holds a script at a known epoch, so that a fault lands there whatever the machine's speed.

The variable GATE says where. The test's side is `tests/differential/search.py`.
"""

import json
import os
import signal
import sys
import time
import uuid
from pathlib import Path

_GATE = json.loads(os.environ["GATE"])
_FOLDER, _POD = Path(_GATE["folder"]), os.environ["POD"]
_BURST_LINES = 100_000


def find_rank():
    return int(os.environ.get("RANK") or os.environ.get("SWEEPLET_RANK", 0))


def greet():
    print("This is", os.environ["SWEEPLET_TRIAL"])


def must_wind_up():
    """Whether the pod's preStop hook has asked the trainer to end."""
    return (_FOLDER / f"wind-up-{_POD}").exists()


def listen_for_stop():
    """Return a function that tells whether to stop. Like Lightning, note SIGTERM and go on."""
    signals = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    return lambda: bool(signals) or must_wind_up()


def before_epoch(epoch, x, must_stop):
    """Wait if the test wants that here. The hopeless point waits for its scheduler's verdict."""
    if _GATE["hopeless"] and [x, epoch] == [_GATE["hopeless"][0], 1]:
        # It starts after the change. If it resumed at its gate, it would never report again.
        _wait(lambda: must_stop() or not (_FOLDER / "armed").exists())
    if [x, epoch] == _GATE["hopeless"] and find_rank() == 0:
        _wait(must_stop)
    if _is_target() and epoch == _GATE["epoch"] and (_FOLDER / "armed").exists():
        ticket = _FOLDER / f"waiting-{uuid.uuid4().hex}-{_POD}"
        ticket.touch()
        _wait(lambda: must_stop() or _is_released(ticket))


def before_exit(last_epoch, x, must_stop):
    if last_epoch == _GATE["last"] and not must_stop():
        before_epoch(last_epoch + 1, x, must_stop)


def print_batches(epoch, last_epoch):
    """Print the burst, if there is one. None of its losses is the epoch's."""
    if _GATE["burst"] and _is_target() and epoch == last_epoch == _GATE["last"]:
        sys.stdout.write(f"epoch={epoch} loss=999\n" * _BURST_LINES)
        sys.stdout.flush()


def _is_released(ticket):
    """Whether the ticket is gone. If the test has written an error in it, crash with that."""
    try:
        error = ticket.read_text()
    except FileNotFoundError:
        return True
    if error:
        raise RuntimeError(error)
    return False


def _is_target():
    return (os.environ["SWEEPLET_TRIAL"], find_rank()) == (_GATE["trial"], _GATE["rank"])


def _wait(is_over):
    while not is_over():
        time.sleep(0.1)
