"""Real tasks, read from a folder. The benchmarks' README gives its format and its sources."""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from sweeplet.search import ActiveWhen, Choice, Dimension, Float, Int, Point, Space


@dataclass(frozen=True)
class Task:
    """A table of recorded trainings, or a network that was fitted to such records."""

    folder: Path
    entry: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.entry["name"])

    @property
    def fidelities(self) -> tuple[int, int]:
        _, low, high = self.entry.get("fidelity", (None, 1, 1))
        return low, high

    def space(self, prior: str | None = None) -> Space:
        return Space([_dimension(parameter) for parameter in self.entry["parameters"]])

    def loss(self, point: Point, fidelity: int, seed: int) -> float:
        """What a trial reports, which is the loss under one training seed."""
        return Random(repr((seed, sorted(point.items())))).choice(self.list_losses(point, fidelity))

    def regret(self, point: Point) -> float:
        """Of the mean loss after full training: 0 at the best point, and 1 at the median one."""
        loss = float(np.mean(self.list_losses(point, self.fidelities[1])))
        scale = math.log if self.entry.get("log_regret") else float
        best, median = scale(self.entry["best"]), scale(self.entry["median"])
        return (scale(loss) - best) / (median - best)

    def list_losses(self, point: Point, fidelity: int) -> list[float]:
        path = self.folder / self.entry["file"]
        if path.suffix == ".npz":
            cell = _table(path)[tuple(d.index(point[d.name]) for d in self.space().dimensions)]
            return [float(loss) for loss in cell if not np.isnan(loss)]
        inputs = {**self.entry["fixed"], **point}
        if "fidelity" in self.entry:
            # The data's first epoch is the untrained network.
            inputs[self.entry["fidelity"][0]] = fidelity + 1
        codes = [codes[inputs[name]] for name, codes in self.entry["cat"].items()]
        feed = {
            "x_cat": np.array([[self.entry["code"], *codes]], np.int32),
            "x_cont": np.array([[inputs.get(name, 0) for name in self.entry["cont"]]], np.float32),
        }
        score = _network(path).run(None, feed)[0][0, self.entry["output"]]
        return [1 - float(score) / self.entry["scale"]]


def load_tasks(folder: Path) -> list[Task]:
    return [Task(folder, entry) for entry in json.loads((folder / "tasks.json").read_text())]


def _dimension(parameter: dict[str, Any]) -> Dimension:
    name, when = parameter["name"], None
    if "when" in parameter:
        parent, values = parameter["when"]
        when = ActiveWhen(parameter=parent, values=tuple(values))
    if parameter["type"] == "Choice":
        return Choice(name=name, values=tuple(parameter["values"]), when=when)
    kind = Int if parameter["type"] == "Int" else Float
    log = parameter.get("log", False)
    return kind(name=name, low=parameter["min"], high=parameter["max"], log=log, when=when)


@cache
def _table(path: Path) -> Any:
    with np.load(path) as arrays:
        return arrays["loss"]


@cache
def _network(path: Path) -> Any:
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)
