"""No-op trials under Ray Tune, which is installed in a folder of its own and then deleted."""

import os
import sys
import tempfile
from pathlib import Path

from tests.e2e.kubectl import execute

_RAY = "ray[tune]==2.61.0"
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # One machine, so that Ray stays on the loopback address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
_SCRIPT = """
import sys, time
import ray
from ray import tune

trials, actors, folder = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
ray.init(address="local", num_cpus=actors, num_gpus=0, include_dashboard=False, _temp_dir=folder)
began = time.monotonic()
results = tune.Tuner(
    lambda config: {"loss": config["x"]},
    param_space={name: tune.uniform(0, 1) for name in "wxyz"},
    tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True),
    run_config=tune.RunConfig(storage_path=f"{folder}/results", verbose=0),
).fit()
assert (len(results), results.num_errors) == (trials, 0)
with open(f"{folder}/seconds", "w") as file:
    print(time.monotonic() - began, file=file)
"""


def time_ray_tune(trials: int, actors: int) -> float:
    """Seconds, without the start of Ray itself."""
    uv = (sys.executable, "-m", "uv")
    # Ray's sockets lie in this folder, and the path of a socket must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        python = f"{folder}/venv/bin/python"
        execute(*uv, "venv", "--python", sys.executable, f"{folder}/venv")
        execute(*uv, "pip", "install", "--compile-bytecode", "--python", python, _RAY)
        # Without this file Ray asks the clouds' metadata servers where it is, statistics or not.
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = os.environ | _ENVIRONMENT | {"HOME": folder}
        execute(python, "-c", _SCRIPT, str(trials), str(actors), folder, env=environment)
        return float(Path(folder, "seconds").read_text())
