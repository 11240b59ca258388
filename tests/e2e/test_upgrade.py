"""An upgrade from the last release to this checkout, in the middle of several searches."""

import json
import re

import pytest

from tests.differential.cases import PLAIN
from tests.differential.lab import Lab
from tests.differential.search import Search
from tests.e2e.kubectl import OPERATOR_PODS, ROOT, execute
from tests.e2e.manifests import experiment
from tests.sim.world import grid

RELEASE = "693249f"
CRD_GUARD = "validatingadmissionpolicybinding/crds.sweeplet.sweeplet.sweeplet.dev"

# Every start and every epoch goes into a ledger, which the operator has no part in.
SCRIPT = """
ledger=/shared/$SWEEPLET_TRIAL.ledger saved=${trial.checkpointDir}/epoch
echo start >> $ledger
if [ ${params.x} = 4 ]; then echo 'no such column'; exit 1; fi
epoch=`cat $saved 2>/dev/null || echo 0`
while [ $epoch -lt ${trial.fidelity} ]; do
  epoch=`expr $epoch + 1`
  echo $epoch >> $ledger
  echo epoch=$epoch loss=`expr 10 '*' ${params.x} - $epoch`.${trial.seed}
  echo $epoch > $saved
  case $SWEEPLET_TRIAL/$epoch in
    upgraded-2/2 | upgraded-7/1) until [ -e /shared/go-on ]; do sleep 0.5; done ;;
  esac
done
"""
MIDWAY = ["Succeeded", "Running", "Paused", "Failed", "Paused", "Paused", "Running"]

# These run the release's runner when the upgrade comes, and keep its `sweeplet.trial` afterwards.
_HELD = PLAIN._replace(store="claim", moment="middle", logs="logged", parallelism="parallel")
UNDER_THE_RUNNER = {
    "on-workers": _HELD._replace(way="workers", script="served", scheduler="ASHA"),
    "on-ranks": _HELD._replace(way="ranks", script="sharded", scheduler="PBT"),
    "on-pods": _HELD._replace(script="tabulating"),
}


def search(name):
    """The best points come first, so ASHA promotes the same trials whatever their timing."""
    asha = {"sampler": {"name": "Grid"}, "scheduler": {"name": "ASHA"}, "seed": 7}
    return experiment(
        SCRIPT,
        name=name,
        pod={"volumes": [{"name": "shared", "persistentVolumeClaim": {"claimName": "store"}}]},
        container={"volumeMounts": [{"name": "shared", "mountPath": "/shared"}]},
        **grid(9) | {"search": asha},
        fidelity={"name": "epoch", "max": 3},
        checkpoints={"claimName": "store"},
        parallelism=2,
    )


@pytest.fixture
def release_tree(tmp_path):
    if not execute("git", "rev-parse", "--verify", f"{RELEASE}^{{commit}}", check=False):
        pytest.fail(
            f"This test builds release {RELEASE}, which is not in this clone's history. "
            "If the clone is shallow, run: git fetch --unshallow",
            pytrace=False,
        )
    # With a checkout's file modes, the image shares its layer of requirements with this one's.
    execute("git", "-c", "tar.umask=022", "archive", f"--output={tmp_path}/tree.tar", RELEASE)
    execute("tar", "-xf", f"{tmp_path}/tree.tar", "-C", str(tmp_path))
    return tmp_path


@pytest.fixture
def _release_installed(release_tree, cluster):
    execute("hack/cluster", "build", str(release_tree), f"localhost/sweeplet:{RELEASE}")
    image = f"--set=image.repository=localhost/sweeplet,image.tag={RELEASE},image.pullPolicy=Never"
    chart = str(release_tree / "charts/sweeplet")
    try:
        # The policy would keep the later CRDs, and the upgrade is to begin with the release's own.
        cluster.operator.run("delete", CRD_GUARD)
        replace = ("replace", "--dry-run=server", f"--filename={release_tree}/crds")
        cluster.operator.until(lambda: cluster.operator.run(*replace, check=False), "no refusal")
        cluster.helm("upgrade", "sweeplet", chart, "--namespace=sweeplet", image, "--wait")
        await_operator(cluster, RELEASE)
        yield
    finally:
        execute("hack/install")


def await_operator(cluster, tag):
    def leads_alone():
        pods = cluster.operator.list("pods", OPERATOR_PODS)
        holder = cluster.operator.get("lease", "sweeplet")["spec"]["holderIdentity"]
        images = [pod["spec"]["containers"][0]["image"] for pod in pods]
        return images == [f"localhost/sweeplet:{tag}"] and pods[0]["metadata"]["name"] in holder

    cluster.operator.until(leads_alone, f"the operator {tag} to lead")


def results(kubectl, name, folder):
    """All that does not depend on names, times or nodes."""
    status = kubectl.get("swexp", name)["status"]
    found = [status["phase"], status["trials"], status["fidelity"], status["best"]["value"]]
    for trial in kubectl.trials(name):
        spec, status = trial["spec"], trial["status"]
        found.append(
            {key: spec[key] for key in ("number", "parameters", "seed")}
            | {key: status.get(key) for key in ("phase", "value", "fidelity", "curve")}
            | {
                "rungs": [(rung["fidelity"], rung["value"]) for rung in status.get("rungs", ())],
                "cause": status.get("failure", {}).get("cause"),
                "attempts": [
                    (each["trigger"], each["outcome"], each["seed"], each["templateHash"])
                    for each in status["attempts"]
                    if each["outcome"] != "Requeued"
                ],
                "ledger": (folder / f"{trial['metadata']['name']}.ledger").read_text().split(),
            }
        )
    return found


@pytest.mark.usefixtures("_release_installed")
def test_an_upgrade_from_the_last_release_disturbs_no_search(kubectl, cluster, tmp_path):
    folder, lab = kubectl.claim("store"), Lab(kubectl, tmp_path)
    others = [Search(lab, case, name) for name, case in UNDER_THE_RUNNER.items()]
    for other in others:
        other.start()
    for name in ("undisturbed", "upgraded"):
        kubectl.apply(search(name))
    kubectl.finish("undisturbed")
    expected = results(kubectl, "undisturbed", folder)
    kubectl.reporting("upgraded-2", attempt=2)
    kubectl.reporting("upgraded-7")
    before = [trial["status"] for trial in kubectl.trials("upgraded")]
    assert [status["phase"] for status in before] == MIDWAY
    tickets = {other: other.await_gate() for other in others}

    execute("hack/install")
    await_operator(cluster, "dev")
    for file in ROOT.glob("crds/*.yaml"):
        ours = kubectl.run("replace", f"--filename={file}", "--dry-run=server", "--output=json")
        assert kubectl.get("crd", file.stem)["spec"] == json.loads(ours)["spec"]
    (folder / "go-on").touch()
    for other, ticket in tickets.items():
        other.strike(ticket)
    kubectl.finish("upgraded")

    after = [trial["status"] for trial in kubectl.trials("upgraded")]
    for old, new in zip(before, after, strict=False):
        assert new["checkpoint"] == old["checkpoint"]
        if old["phase"] == "Running":
            same = ("number", "jobUid", "pod", "startedAt")
            assert [new["attempts"][-1][k] for k in same] == [old["attempts"][-1][k] for k in same]
        elif old["phase"] == "Paused":
            assert new["attempts"][0] == old["attempts"][0]
        else:
            assert new["attempts"] == old["attempts"]
    # Paused by the release, and resumed from its checkpoint by this checkout.
    assert (folder / "upgraded-3.ledger").read_text().split() == ["start", "1", "start", "2", "3"]
    assert results(kubectl, "upgraded", folder) == expected
    assert results(kubectl, "undisturbed", folder) == expected
    for other in others:
        other.check()


@pytest.mark.parametrize("plural", ["experiments", "trials"])
def test_the_crds_of_an_earlier_release_are_refused(kubectl, plural):
    current = (ROOT / f"crds/{plural}.sweeplet.dev.yaml").read_text()
    apply = ("apply", "--dry-run=server", "--filename=-")

    def retitled(line):
        return re.sub(r"title: Sweeplet .*", line, current)

    for earlier in ("title: Sweeplet 0.1.11", ""):
        assert "would erase stored fields" in kubectl.refusal(*apply, stdin=retitled(earlier))
    for accepted in (current, retitled("title: Sweeplet 100.0.0")):
        assert "server dry run" in kubectl.run(*apply, stdin=accepted)
