"""The operator's side of requirements: one set of versions, settled before any trial starts."""

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import Parent
from sweeplet.kube.api import CONFIG_MAP
from sweeplet.protocol.packages import Packages, parse_packages
from sweeplet.workload.validation.sample_job import build_first_job, build_sample_trial
from tests.behaviour.disruptions import reboot
from tests.sim.world import NAMESPACE, grid, manifest, template

CODE = {"configMap": "one", "requirements": "requirements.txt"}
SPEC = {"template": template(command=["train"]), "code": CODE}
ERROR = "ERROR: No matching distribution found for tiny at https://me:s3cr3t@index/simple"


class Index:
    """Has a new release every time that it is asked."""

    def __init__(self):
        self.error, self.seconds, self.resolved, self.installed = None, 5, 0, []

    async def install(self, process):
        options = dict(word.partition("=")[::2] for word in process.argv)
        await process.work(self.seconds)
        process.print("loss=-1")
        if self.error:
            process.termination_message = self.error
            return 1
        if exactly := options.get("--exactly"):
            self.installed += parse_packages(exactly).pins
        else:
            self.resolved += 1
            process.termination_message = Packages("r", (f"tiny=={self.resolved}",)).to_message()
        return 0


@pytest.fixture
def index(world):
    for name in ("one", "two"):
        world.store.create(CONFIG_MAP, {"metadata": {"name": name, "namespace": NAMESPACE}})
    world.initialize_with((index := Index()).install)
    return index


@pytest.mark.parametrize(("way", "pods"), [({}, 3), ({"workers": {}}, 2), ({"podsPerTrial": 2}, 6)])
@pytest.mark.slow
def test_every_pod_gets_the_same_versions_and_no_timeout_counts_the_install(
    world, index, way, pods
):
    index.seconds = 40
    world.apply(**SPEC | grid(3) | way, parallelism=2, timeouts={"run": "20s", "progress": "9s"})
    world.run(5)
    assert world.status().message.startswith("Installing requirements.txt")
    assert world.finish().packages == ("tiny==1",)
    assert index.installed == ["tiny==1"] * pods
    assert world.values() == [1, 2, 3]
    assert not any("-pip-" in name for name in world.jobs())


@pytest.mark.parametrize("fix", [{"configMap": "two"}, {"installRetries": 1}])
def test_a_failed_install_halts_before_any_trial_and_a_correction_goes_on(world, index, fix):
    index.error = ERROR
    world.apply(**SPEC)
    status = world.finish()
    assert (status.phase, status.reason, world.trials()) == ("Halted", "InstallFailed", [])
    assert "No matching distribution found for tiny at https://***@index" in status.message
    index.error = None
    world.edit(code=fix)
    assert world.finish().phase == "Succeeded"


def test_an_install_that_fails_in_mid_search_halts_at_once(world, index):
    world.apply(**SPEC | grid(5))
    world.await_running(1)
    index.error = ERROR
    status = world.finish()
    assert (status.phase, status.trials.failed) == ("Halted", 1)
    assert "No matching distribution found for tiny at https://***@index" in status.message
    assert "s3cr3t" not in str(world.trial(2))


def test_an_evicted_install_starts_again(world, index):
    world.apply(**SPEC)
    world.until(lambda: any(pod.is_running for pod in world.cluster.pods.values()))
    world.cluster.evict(*world.cluster.pods.values())
    assert world.finish().phase == "Succeeded"


def test_an_install_starts_again_if_its_node_reboots_before_it_runs(world, index):
    world.cluster.start_seconds = 20
    world.apply(**SPEC)
    world.run(10)
    world.cluster.start_seconds = 1
    reboot(world, *world.cluster.pods.values())
    assert world.finish(within=120).phase == "Succeeded"


@pytest.mark.slow
def test_another_file_is_another_version_and_a_return_has_the_old_packages(world, index):
    world.apply(**SPEC)
    world.finish()
    for file, pin in (("other.txt", "tiny==2"), ("requirements.txt", "tiny==1")):
        world.edit(code={"requirements": file})
        status = world.finish()
        assert (len(status.versions), status.packages) == (2, (pin,))


def test_the_copy_of_a_parents_checkpoint_comes_after_the_install_and_gets_its_driver():
    body = manifest(**SPEC, checkpoints={"url": "s3://bucket"})
    body["metadata"]["uid"] = "uid"
    trial = build_sample_trial(experiment := Experiment.from_api(body))
    child = trial.but(spec=trial.spec.but(parent=Parent.model_construct(path="exp-uid/1-1")))
    pod = build_first_job(experiment, child)["spec"]["template"]["spec"]
    install, inherit = pod["initContainers"]
    assert (install["name"], inherit["name"]) == ("sweeplet-install", "sweeplet-inherit")
    assert inherit["env"][-1] == install["env"][-1]
    assert [each["mountPath"] for each in inherit["volumeMounts"]].count("/sweeplet/packages") == 1
