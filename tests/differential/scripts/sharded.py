"""Two ranks, each with half of the model. Both report, and only rank 0 knows the whole loss.

With one pod, rank 0 starts the other, as Lightning does.
"""

import os
import socket
import subprocess
import sys
import time

import gate
from model import train_epoch

from sweeplet import trial

trial.should_stop()
rank, child = gate.find_rank(), None
if "SWEEPLET_PODS" not in os.environ and rank == 0:
    os.environ.update(WORLD_SIZE="2", RANK="0", MASTER_ADDR="127.0.0.1", MASTER_PORT="29500")
    child = subprocess.Popen([sys.executable, __file__], env=os.environ | {"RANK": "1"})


def must_stop():
    return trial.should_stop() or gate.must_wind_up()


def connect():
    port = int(os.environ["MASTER_PORT"])
    if rank == 0:
        with socket.create_server(("", port)) as server:
            return server.accept()[0]
    while True:
        try:
            return socket.create_connection((os.environ["MASTER_ADDR"], port))
        except OSError:
            time.sleep(0.2)


def add_up(value=0):
    link.sendall(f"{float(value)}\n".encode())
    if answer := answers.readline():
        return value + float(answer)
    raise ConnectionResetError("Connection closed by peer")


link = connect()
answers = link.makefile()
gate.greet()
x, epochs, done, shard = trial.param("x", 0.0), trial.fidelity(1), 0, 0
if saved := trial.restore():
    done, shard = saved.step, float((saved.path / f"shard-{rank}").read_text())

for epoch in range(done + 1, epochs + 1):
    gate.before_epoch(epoch, x, must_stop)
    if add_up(must_stop()):
        break
    shard += train_epoch(0, x, trial.seed()) * (0.75, 0.25)[rank]
    loss = add_up(shard)
    gate.print_batches(epoch, epochs)
    trial.report(epoch, loss=shard if rank else loss)
    with trial.save(epoch, barrier=add_up) as folder:
        (folder / f"shard-{rank}").write_text(repr(shard))
gate.before_exit(epochs, x, must_stop)
add_up()
sys.exit(child.wait() if child else 0)
