"""Trains from the start and prints. SIGTERM ends it with 143."""

import signal
import sys

import arguments
import gate
from model import train_epoch

signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
args, loss = arguments.parse(), 0
gate.greet()
for epoch in range(1, args.epochs + 1):
    gate.before_epoch(epoch, args.x, gate.must_wind_up)
    if gate.must_wind_up():
        break
    loss = train_epoch(loss, args.x, args.seed)
    gate.print_batches(epoch, args.epochs)
    print(f"epoch={epoch} loss={loss}")
gate.before_exit(args.epochs, args.x, gate.must_wind_up)
