"""Simulated trials whose `metrics.file` is read as the real runner reads it."""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from sweeplet.runner.metrics_file import MetricsFile
from tests.sim.world import template

SPEC = {"template": template(command=["train", "${trial.paramsFile}"])}
FILE = SPEC | {"metrics": {"file": "out/${trial.name}.csv"}}
BEST = [{"metric": "loss", "direction": "Minimize", "take": "Best"}]
RESUMES = {"checkpoints": {"claimName": "files"}}


def print_summary(process, content, *, found=None):
    """`found` is what an earlier attempt had left, if the file is in the checkpoint directory."""
    wanted = json.loads(process.env["SWEEPLET_WANTED_METRICS"])
    with TemporaryDirectory() as folder:
        (path := Path(folder, wanted["path"])).parent.mkdir(exist_ok=True)
        if found:
            path.write_text(found)
            os.utime(path, (1, 1))
        own = {
            "SWEEPLET_WANTED_METRICS": json.dumps(wanted | {"path": str(path)}),
            "SWEEPLET_CHECKPOINT_DIR": "" if found is None else folder,
        }
        file = MetricsFile(process.env | own)
        path.write_text(content)
        process.print(file.report().replace(f"{folder}/", ""))


def writes(content, *, printing=lambda _: ""):
    """Prints the runner's line for a file with this content."""

    async def trainer(process):
        await process.work(1)
        process.print(printing(process))
        await process.work(15)
        print_summary(process, content(process))

    return trainer
