"""The kind back end of hack/cluster, with stand-ins for Docker and for all that it downloads."""

import hashlib
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RECORD = '#!/bin/sh\necho "${0##*/} $*" >>"$HOME/calls"\n'
PROGRAMS = {
    "docker": RECORD + 'case $1 in ps) cat "$HOME/containers" ;; build) cat >/dev/null ;; esac',
    "kubectl": RECORD,
    "uname": "#!/bin/sh\necho Darwin arm64",
    "curl": RECORD + 'case $2 in -o) cp "$HOME/kind" "$3" ;; *) cat "$HOME/checksum" ;; esac',
}


class Machine:
    def __init__(self, home):
        self.home, self.cache = home, home / f"sweeplet-{os.getuid()}"
        (home / "bin").mkdir()
        for name, text in PROGRAMS.items():
            (home / "bin" / name).write_text(text)
            (home / "bin" / name).chmod(0o755)
        (home / "kind").write_text(RECORD)
        (home / "checksum").write_text(f"{hashlib.sha256(RECORD.encode()).hexdigest()}  kind\n")
        (home / "containers").write_text("a\nb\n")
        (clients := self.cache / "clients-1.36").mkdir(parents=True)
        (clients / ".packages").write_text("kubernetes-client>=1.34,<1.37 kubernetes-helm=3.19")

    def run(self, command, version="1.36"):
        env = {"PATH": f"{self.home}/bin:{os.defpath}", "KUBERNETES_VERSION": version}
        env |= dict.fromkeys(["HOME", "SWEEPLET_CACHE"], str(self.home))
        return subprocess.run(
            [ROOT / "hack/cluster", command], env=env, capture_output=True, text=True
        )

    def list_calls(self, start):
        calls = (self.home / "calls").read_text().splitlines()
        return [call for call in calls if call.startswith(start)]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_down_removes_a_cluster_whose_state_folder_is_lost(machine):
    (storage := machine.home / ".cache/sweeplet/storage").mkdir(parents=True)
    assert machine.run("down").returncode == 0
    assert machine.list_calls("docker ps")[0].endswith("label=io.x-k8s.kind.cluster=sweeplet")
    assert [call[-1] for call in machine.list_calls("docker rm")] == ["a", "b"]
    assert not storage.exists()


def test_down_does_nothing_where_no_engine_answers(machine):
    (machine.home / "bin/docker").write_text("#!/bin/sh\necho no engine >&2; exit 1")
    done = machine.run("down")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_later_kubernetes_starts_with_the_kind_that_fits_the_machine(machine):
    done = machine.run("up")
    assert done.returncode == 0, done.stderr
    assert machine.list_calls("curl")[0].endswith("/kind-darwin-arm64")
    assert "--image kindest/node:v1.36." in machine.list_calls("kind create")[0]


@pytest.mark.parametrize(("version", "why"), [("1.99", "KIND_NODE_IMAGE"), ("1.36", "checksum")])
def test_what_cannot_be_had_leaves_the_old_cluster_alone(machine, version, why):
    (machine.home / "kind").write_text(RECORD + "# broken off")
    done = machine.run("up", version)
    assert (done.returncode, why in done.stderr) == (1, True)
    assert machine.list_calls(("docker rm", "kind")) == []
