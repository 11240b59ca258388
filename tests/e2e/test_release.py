"""The files of `make release`, each installed from a folder outside the checkout."""

import hashlib
import json
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.e2e.kubectl import (
    OPERATOR_PODS,
    ROOT,
    execute,
    find_operator_image,
)
from tests.e2e.manifests import WAITS_ONCE, experiment
from tests.sim.world import grid

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
WHEEL, CHART = f"sweeplet-{VERSION}-py3-none-any.whl", f"sweeplet-{VERSION}.tgz"
RELEASE = ("sweeplet", "--namespace=sweeplet")
ROLLOUT = ("rollout", "status", "deployment/sweeplet", "--timeout=120s")
POLICY = [
    f"{kind}/{prefix}sweeplet.sweeplet.sweeplet.dev"
    for prefix in ("", "crds.")
    for kind in ("validatingadmissionpolicy", "validatingadmissionpolicybinding")
]
# As in docs/tasks/operating.md#uninstalling.
OPERATOR_ALONE = (
    "deployment,service,serviceaccount,role,rolebinding,clusterrole,clusterrolebinding",
    "--selector=app.kubernetes.io/instance=sweeplet",
)


@pytest.fixture
def dist(tmp_path):
    folder = tmp_path / "dist"
    image = f"--image={find_operator_image()}"
    execute(sys.executable, "hack/release.py", image, f"--tag=v{VERSION}", f"--output={folder}")
    return folder


@pytest.fixture
def _reinstalled_afterwards(cluster, dist):
    values = dist.with_name("values.json")
    values.write_text(cluster.helm("get", "values", *RELEASE, "--output=json"))
    yield
    options = ("--install", "--create-namespace", "--take-ownership", f"--values={values}")
    cluster.helm("upgrade", *RELEASE, "charts/sweeplet", *options)
    applied = "kubectl.kubernetes.io/last-applied-configuration-"
    cluster.operator.run("annotate", f"--filename={dist}/install.yaml", applied)
    # The namespace alone is kubectl's, as after hack/install.
    cluster.operator.apply((dist / "install.yaml").read_text().partition("\n---\n")[0])
    cluster.operator.run(*ROLLOUT)


def search_with_the_wheel(wheel, folder):
    """The environment has only what the wheel asks for, and the search runs every layer of it."""
    uv, venv = str(Path(sys.executable).with_name("uv")), folder / "venv"
    execute(uv, "venv", f"--python={sys.executable}", str(venv))
    execute(uv, "pip", "install", f"--python={venv}", "-c", "requirements/dev.txt", str(wheel))
    (project := folder / "project").mkdir()
    (project / "train.py").write_text("import sys; print('loss=' + sys.argv[1].split('=')[1])")
    env = {"PATH": f"{venv}/bin:/usr/bin:/bin", "HOME": str(folder)}

    def sweeplet(*args):
        command = ["sweeplet", *args]
        done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert sweeplet("--version") == f"sweeplet {VERSION}\n"
    search = ("--minimize=loss", "--trials=2", "--", "python", "train.py", "--x~choice(1,2)")
    sweeplet("run", "--local", *search)
    assert sweeplet("best", "--local", "-o", "args").split() == ["--x=1"]
    sweeplet("report", "--local", "-o", "report.html")
    assert "plotly" in (project / "report.html").read_text()


@pytest.mark.usefixtures("_reinstalled_afterwards")
def test_each_file_installs_and_a_search_outlasts_every_change(kubectl, cluster, dist, tmp_path):
    sums = dict(line.split()[::-1] for line in (dist / "checksums.txt").read_text().splitlines())
    assert sums == {
        name: hashlib.sha256((dist / name).read_bytes()).hexdigest()
        for name in (WHEEL, CHART, "install.yaml")
    }
    operator = cluster.operator

    def finish_trial(number):
        """Its first attempt has outlasted every change so far, and the next needs the operator."""
        operator.run(*ROLLOUT)
        assert kubectl.outcomes(f"exp-{number}") == [None]
        kubectl.evict(pods[number])
        kubectl.until(lambda: kubectl.status(f"exp-{number}")["phase"] == "Succeeded", "its end")
        assert kubectl.outcomes(f"exp-{number}")[1:] == ["Completed"]
        assert kubectl.status(f"exp-{number}")["value"] == number

    with ThreadPoolExecutor() as pool:
        wheel = pool.submit(search_with_the_wheel, dist / WHEEL, tmp_path)
        kubectl.apply(experiment(WAITS_ONCE, **grid(2), parallelism=2))
        pods = {number: kubectl.reporting(f"exp-{number}")["pod"] for number in (1, 2)}

        # Only the CRDs stay, since deleting them would delete the searches of whoever runs this.
        cluster.helm("uninstall", *RELEASE, "--wait")
        operator.run("delete", *POLICY, "namespace/sweeplet")  # It fails unless Helm kept them.

        # A client-side apply copies each object into an annotation, which may have 256 kB.
        created = operator.run("apply", f"--filename={dist}/install.yaml", "--output=name").split()
        assert created[0] == "namespace/sweeplet"
        assert all(name.startswith("validatingadmissionpolicy") for name in created[1:5])
        assert not any(name.startswith(("pod/", "experiment.")) for name in created)
        assert not operator.list("deployment", "--selector=app.kubernetes.io/managed-by")
        finish_trial(1)
        first = json.loads(operator.run("logs", OPERATOR_PODS, "--tail=-1").splitlines()[0])
        assert first["message"] == f"Sweeplet {VERSION} has started"
        operator.run("delete", *OPERATOR_ALONE, "--cascade=foreground")
        operator.run("delete", "lease/sweeplet")  # Rather than wait for it to expire.

        chart = (str(dist / CHART), "--take-ownership", "--set=networkPolicy.enabled=true")
        assert f"Sweeplet {VERSION} is installed" in cluster.helm("install", *RELEASE, *chart)
        finish_trial(2)
        assert kubectl.finish()["trials"]["succeeded"] == 2
        wheel.result()
