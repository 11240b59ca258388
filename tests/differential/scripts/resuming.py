"""Resumes from whatever it finds in its folder, by a link to its last checkpoint."""

import json
import sys

import arguments
import gate
from model import train_epoch

must_stop, args = gate.listen_for_stop(), arguments.parse()
gate.greet()
if gate.find_rank():
    sys.exit()

args.out.mkdir(exist_ok=True)
state, last = {"epoch": 0, "loss": 0}, args.out / "last.json"
if any(args.out.glob("epoch-*.json")):
    state = json.loads(last.read_text())

for epoch in range(state["epoch"] + 1, args.epochs + 1):
    gate.before_epoch(epoch, args.x, must_stop)
    if must_stop():
        break
    state = {"epoch": epoch, "loss": train_epoch(state["loss"], args.x, args.seed)}
    gate.print_batches(epoch, args.epochs)
    print(f"epoch={epoch} loss={state['loss']}")
    (args.out / f"epoch-{epoch}.json").write_text(json.dumps(state))
    (args.out / "next").symlink_to(f"epoch-{epoch}.json")
    (args.out / "next").replace(last)
gate.before_exit(args.epochs, args.x, must_stop)
