"""Under `trial.serve`, but it reads its settings once, before it has imported the helper."""

import json
import os

import gate
from model import train_epoch

X, SEED = json.loads(os.environ["SWEEPLET_PARAMS"])["x"], int(os.environ["SWEEPLET_SEED"])

from sweeplet import trial  # noqa: E402


def must_stop():
    return trial.should_stop() or gate.must_wind_up()


def train():
    gate.greet()
    loss, epochs = 0, trial.fidelity(1)
    for epoch in range(1, epochs + 1):
        gate.before_epoch(epoch, X, must_stop)
        if must_stop():
            break
        loss = train_epoch(loss, X, SEED)
        gate.print_batches(epoch, epochs)
        trial.report(epoch, loss=loss)
    gate.before_exit(epochs, X, must_stop)


trial.serve(train)
