"""What the tests of checkpoints share."""

VERBS = """
def save(step, wait=False):
    trial.report(step, loss=1 / step)
    with trial.save(step) as folder:
        (folder / "shards").mkdir()
        (folder / "shards/0").write_text(f"{step}")
        if wait:
            input("saving\\n")
        (folder / "model").write_text(f"{step}")

def load(saved):
    texts = {(saved.path / name).read_text() for name in ("model", "shards/0")}
    assert texts == {str(saved.step)}
    return saved.step

def before(event, action, count=1):
    "Act just before the process does something for the count-th time."
    seen = []
    def hook(name, args):
        if name.startswith(event):
            seen.append(name)
            if len(seen) == count:
                action()
    sys.addaudithook(hook)
"""


def loaded(trial) -> int:
    return int(trial.run(VERBS + "print(load(trial.restore()))").log)
