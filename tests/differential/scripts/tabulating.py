"""Appends a row to `metrics.csv` for each epoch, and resumes from the last row."""

import csv
import sys

import arguments
import gate
from model import train_epoch

must_stop, args = gate.listen_for_stop(), arguments.parse()
gate.greet()
if gate.find_rank():
    sys.exit()

args.out.mkdir(exist_ok=True)
table, done, loss = args.out / "metrics.csv", 0, 0
if table.exists():
    *_, row = csv.DictReader(table.read_text().splitlines())
    done, loss = int(row["epoch"]), float(row["loss"])

for epoch in range(done + 1, args.epochs + 1):
    gate.before_epoch(epoch, args.x, must_stop)
    if must_stop():
        break
    loss = train_epoch(loss, args.x, args.seed)
    gate.print_batches(epoch, args.epochs)
    if args.verbose:
        print(f"epoch={epoch} loss={loss}")
    with table.open("a") as file:
        file.write(("" if file.tell() else "epoch,loss\n") + f"{epoch},{loss}\n")
gate.before_exit(args.epochs, args.x, must_stop)
