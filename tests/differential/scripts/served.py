"""The manual's loop under `trial.serve`. With no store, it moves into a folder for each run."""

import os
from pathlib import Path

import gate
from model import train_epoch

from sweeplet import trial

Path("data.txt").write_text("0")


def must_stop():
    return trial.should_stop() or gate.must_wind_up()


def train():
    gate.greet()
    x, epochs, done = trial.param("x", 0.0), trial.fidelity(1), 0
    loss = float(Path("data.txt").read_text())
    if "SWEEPLET_CHECKPOINT_DIR" not in os.environ:
        Path("run").mkdir(exist_ok=True)
        os.chdir("run")
    if saved := trial.restore():
        done, loss = saved.step, float((saved.path / "model").read_text())
    for epoch in range(done + 1, epochs + 1):
        gate.before_epoch(epoch, x, must_stop)
        if must_stop():
            break
        loss = train_epoch(loss, x, trial.seed())
        gate.print_batches(epoch, epochs)
        trial.report(epoch, loss=loss)
        if gate.find_rank() == 0:
            with trial.save(epoch) as folder:
                (folder / "model").write_text(repr(loss))
    gate.before_exit(epochs, x, must_stop)


trial.serve(train)
