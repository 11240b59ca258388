"""Appends a row to `metrics.csv` for each epoch, and resumes from the last row.

It also logs each epoch for TensorBoard. As under Lightning, each attempt has a new folder.
"""

import csv
import struct
import sys
import time

import arguments
import gate
from model import train_epoch


def add_checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF)


def log_loss(folder, step, value):
    """Append an event whose value is a tensor of one double, so that no digit is lost."""
    summary = b"*\x15\n\x13\n\x04lossB\x0b\x08\x021" + struct.pack("<d", value)
    event = b"\t" + struct.pack("<d", time.time()) + bytes([0x10, step]) + summary
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "events.out.tfevents.1").open("ab") as file:
        file.write(add_checksum(struct.pack("<Q", len(event))) + add_checksum(event))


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
    log_loss(args.out / f"logs/version_{done}", epoch, loss)
    with table.open("a") as file:
        file.write(("" if file.tell() else "epoch,loss\n") + f"{epoch},{loss}\n")
gate.before_exit(args.epochs, args.x, must_stop)
