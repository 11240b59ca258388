"""A search without a cluster: how soon it starts, and how many no-op trials it runs a second."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.cluster.ray_tune import time_ray_tune

_TRIALS, _AT_ONCE, _STARTS = 2000, 2, 5
_SPACE = [f"{name}~uniform(0,1)" for name in "wxyz"]
_NO_OP = """
from sweeplet import trial
trial.serve(lambda: trial.report(1, loss=sum(trial.param(name, 0.0) for name in "wxyz")))
"""
_OPTUNA = """
import sys, optuna
optuna.logging.disable_default_handler()
study = optuna.create_study(storage="sqlite:///study.db", sampler=optuna.samplers.RandomSampler())
study.optimize(lambda t: sum(t.suggest_float(name, 0, 1) for name in "wxyz"), int(sys.argv[1]))
"""


def _sweeplet(folder, *arguments):
    command = [Path(sys.executable).with_name("sweeplet"), "--local", *arguments]
    return subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL, text=True)


def time_first_start():
    """Seconds from the command's start to the script's first line, with the default sampler."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text("import time; print(f'loss={time.time()}')")
        began = time.time()
        _sweeplet(
            folder, "run", "--minimize=loss", "--trials=1", "--", "python", "train.py", *_SPACE
        )
        return json.loads(_sweeplet(folder, "best", "-o", "json"))["value"] - began


def time_no_ops():
    """Seconds for the whole command, with checkpoints and kept logs, as by default."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(_NO_OP)
        Path(folder, "exp.json").write_text(json.dumps(_build_manifest()))
        began = time.monotonic()
        _sweeplet(folder, "run", "-f", "exp.json")
        seconds = time.monotonic() - began
        status = json.loads(_sweeplet(folder, "status", "-o", "json"))["status"]
        assert status["trials"]["succeeded"] == _TRIALS, status
        return seconds


def _build_manifest():
    container = {"name": "trial", "image": "local", "command": ["python", "train.py"]}
    spec = {
        "objectives": [{"metric": "loss", "direction": "Minimize"}],
        "parameters": [{"name": name, "type": "Float", "min": 0, "max": 1} for name in "wxyz"],
        "search": {"sampler": {"name": "Random"}},
        "budget": {"trials": _TRIALS},
        "parallelism": _AT_ONCE,
        "workers": {},
        "template": {"spec": {"containers": [container]}},
    }
    head = {"apiVersion": "sweeplet.dev/v1alpha1", "kind": "Experiment"}
    return head | {"metadata": {"name": "no-op"}, "spec": spec}


def time_optuna():
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        subprocess.run([sys.executable, "-c", _OPTUNA, str(_TRIALS)], cwd=folder, check=True)
        return time.monotonic() - began


def measure():
    """Yield the rows of the table, each ending in whether its target is met."""
    starts = [time_first_start() for _ in range(_STARTS)]
    spread = (
        f"{statistics.median(starts):.1f} s, and {max(starts):.1f} s at worst in {_STARTS} runs"
    )
    yield "From `sweeplet run --local` to the first trial", spread, "", "3 s", max(starts) <= 3
    ours, optuna = _TRIALS / time_no_ops(), _TRIALS / time_optuna()
    ray = _TRIALS / time_ray_tune(_TRIALS, _AT_ONCE)
    yield (
        f"{_TRIALS:,} no-op trials under `trial.serve`, {_AT_ONCE} workers",
        f"{ours:.0f} a second: {ours / ray:.1f} times Ray's, {ours / optuna:.2f} times Optuna's",
        f"{ray:.0f}, Ray Tune with reused actors; {optuna:.0f}, Optuna on SQLite in one process",
        "50 a second, ahead of Ray",
        ours >= 50 and ours > ray,
    )
