"""The pod through which the client reads a claim."""

from sweeplet.api.experiment import Experiment
from sweeplet.kube.api import EXPERIMENT
from sweeplet.workload.helper_pod import ClaimAccess, build_copy_pod
from tests.sim.world import NAMESPACE, grid, template


def test_it_can_be_built_for_a_trial_whose_files_were_cleaned_up(world):
    own = template(args=["${trial.checkpointDir}"])
    world.apply(**grid(2), template=own, checkpoints={"claimName": "store"})
    world.finish()
    experiment = Experiment.from_api(world.store.get(EXPERIMENT, NAMESPACE, "exp"))
    trial = world.trials()[1]
    cleaned = trial.but(status=trial.status.but(checkpoint=None))
    access = ClaimAccess("store", experiment, cleaned, False, None, None)
    assert build_copy_pod(access, "default", [])["spec"]["containers"][0]["image"] == "train:1"


def test_it_has_the_templates_annotations_and_placement_whatever_the_command(world):
    world.apply(**grid(1), checkpoints={"claimName": "store"})
    world.finish()
    own = template(args=["${params.x...}"]) | {"metadata": {"annotations": {"fuse": "true"}}}
    own["spec"] |= {"nodeSelector": {"pool": "a"}, "hostNetwork": True}
    experiment = Experiment.from_api(world.store.get(EXPERIMENT, NAMESPACE, "exp"))
    experiment = experiment.but(spec=experiment.spec.but(template=own))
    pod = build_copy_pod(
        ClaimAccess("store", experiment, world.trials()[0], True, None, 0), "ml", []
    )
    assert pod["metadata"]["annotations"]["fuse"] == "true"
    assert (pod["spec"]["nodeSelector"], pod["spec"].get("hostNetwork")) == ({"pool": "a"}, None)
    assert pod["spec"]["securityContext"].items() >= {"runAsUser": 0, "runAsNonRoot": False}.items()
