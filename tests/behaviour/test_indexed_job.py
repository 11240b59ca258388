"""The Job and the Service of a trial with several pods."""

import json
import re

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.api.ownership import owner_uid
from sweeplet.kube.api import EXPERIMENT, POD, SERVICE
from sweeplet.protocol.references import expand
from sweeplet.workload.helper_jobs import build_clean_job
from sweeplet.workload.validation import build_sample_job, find_spec_error
from tests.sim import backup as b
from tests.sim.world import NAMESPACE, grid, manifest, template

LEADER = "exp-0-1-0.sweeplet-exp"


def experiment(*, pods=3, pod=None, **container):
    spec = template(**container)["spec"] | (pod or {})
    return Experiment.model_validate(manifest(podsPerTrial=pods, template={"spec": spec}))


def pod_spec(**options):
    assert find_spec_error(experiment(**options)) is None
    return build_sample_job(experiment(**options))["spec"]["template"]["spec"]


def as_rank_2(container):
    """The variables and the arguments, as the kubelet would expand them."""
    env = {}
    for entry in container["env"]:
        is_rank = "job-completion-index" in str(entry.get("valueFrom"))
        env[entry["name"]] = "2" if is_rank else expand(entry["value"], env)
    return env, [expand(word, env) for word in container.get("args", ())]


def test_torchrun_is_told_all_that_the_template_does_not_say():
    own = [{"name": "MASTER_PORT", "value": "1"}, {"name": "RANK", "value": "${trial.rank}"}]
    pod = pod_spec(env=own, resources={"limits": {"nvidia.com/gpu": 4}})
    env, _ = as_rank_2(pod["containers"][0])
    expected = {
        **dict.fromkeys(["SWEEPLET_RANK", "PET_NODE_RANK", "RANK"], "2"),
        **dict.fromkeys(["SWEEPLET_PODS", "PET_NNODES"], "3"),
        **dict.fromkeys(["SWEEPLET_LEADER", "PET_MASTER_ADDR", "MASTER_ADDR"], LEADER),
        **{"PET_MASTER_PORT": "29500", "MASTER_PORT": "1", "PET_NPROC_PER_NODE": "4"},
    }
    assert {name: env[name] for name in expected} == expected
    assert pod["subdomain"] == LEADER.partition(".")[2]


@pytest.mark.parametrize(("pods", "told"), [(None, False), (1, True)])
def test_one_pod_has_the_placeholders_but_the_variables_only_on_request(pods, told):
    pod = pod_spec(pods=pods, args=["${trial.rank} ${trial.pods} ${trial.leader}"])
    env, args = as_rank_2(pod["containers"][0])
    assert args == ["0 1 localhost"]
    assert ("SWEEPLET_RANK" in env, "PET_NNODES" in env, "subdomain" in pod) == (told, told, False)


@pytest.mark.parametrize(
    "text", ["--rank=@", "$((@ + 1))", "$(cat $(dirname a/@)/@)", "$(date) @ $(", "$(a @) $(b @)"]
)
def test_the_rank_reaches_every_container_even_inside_a_shells_brackets(text):
    other = {"name": "other", "image": "i", "args": [text.replace("@", "${trial.rank}")]}
    pod = pod_spec(pod={"containers": [other, other], "initContainers": [other]})
    for container in (*pod["containers"], *pod["initContainers"]):
        assert as_rank_2(container)[1] == [text.replace("@", "2")]


@pytest.mark.parametrize(
    ("pod", "message"),
    [
        ({"nodeSelector": {"a": "${trial.rank}"}}, "works only in a container's command"),
        ({"hostname": "a"}, "hostname: with several pods"),
        ({"subdomain": "a"}, "subdomain: with several pods"),
        ({"setHostnameAsFQDN": True}, "setHostnameAsFQDN: with several pods"),
        ({"dnsPolicy": "Default"}, "in the cluster's DNS"),
    ],
)
def test_what_only_one_pod_may_have(pod, message):
    assert message in find_spec_error(experiment(pod=pod))
    assert find_spec_error(experiment(pod=pod, pods=1)) is None


def test_pods_on_the_hosts_network_still_use_the_clusters_dns():
    assert pod_spec(pod={"hostNetwork": True})["dnsPolicy"] == "ClusterFirstWithHostNet"


def service(world):
    return world.store.find(SERVICE, NAMESPACE, "sweeplet-exp")


@pytest.mark.parametrize("fate", ["orphaned", "deleted"])
def test_the_service_is_taken_back_before_the_next_job(world, fate):
    world.apply(**grid(2), podsPerTrial=2)
    world.until(world.jobs)
    before = service(world)
    if fate == "orphaned":
        world.store.change(SERVICE, before, {"metadata": {"ownerReferences": None}})
    else:
        world.delete(SERVICE, "sweeplet-exp")
    world.edit(parallelism=2)
    world.until(lambda: len(world.jobs()) == 2, within=5)
    assert service(world)["metadata"]["ownerReferences"] == before["metadata"]["ownerReferences"]


def test_a_strangers_service_is_left_alone_and_named(world):
    metadata = {"name": "sweeplet-exp", "namespace": NAMESPACE}
    theirs = world.store.create(SERVICE, {"metadata": metadata, "spec": {"selector": {"a": "b"}}})
    world.apply(podsPerTrial=2)
    world.run(30)
    assert "another Service holds the name sweeplet-exp. Delete it" in world.trial().message
    assert (service(world), list(world.jobs())) == (theirs, [])
    world.delete(SERVICE, "sweeplet-exp")
    world.until(world.jobs)


def test_a_restore_adopts_the_service_and_deletes_a_pod_whose_name_was_cut(world):
    name = "9" * 48
    world.apply(name, podsPerTrial=2)
    world.until(lambda: world.store.list(POD))
    world.run(2)
    backup, (saved,) = b.back_up(world), world.store.list(SERVICE)
    pod = backup[POD][0]
    # What Kubernetes calls rank 12 of the Job that ends with -1234-1.
    backup[POD] = [pod | {"metadata": pod["metadata"] | {"name": f"{name}-1234--12-bcdfg"}}]
    backup[SERVICE] = [saved | {"kind": "Service"}]
    backup[EXPERIMENT][0]["spec"] = backup[EXPERIMENT][0]["spec"] | {"suspend": True}
    world.delete(SERVICE, saved["metadata"]["name"])
    b.lose_the_namespace(world)
    world.train_with(lambda process: process.work(3600))
    b.replay(world, b.velero(world, backup, dict.fromkeys([SERVICE, *b.VELERO_ORDER])))
    world.run(120)
    (restored,) = world.store.list(SERVICE)
    assert owner_uid(restored) == world.store.get(EXPERIMENT, NAMESPACE, name)["metadata"]["uid"]
    assert not world.store.list(POD)


def test_the_clean_up_job_stays_one_plain_pod(world):
    spec = template(command=["train"], env=[{"name": "RANK", "value": "${trial.rank}"}])
    world.apply(podsPerTrial=2, template=spec, checkpoints={"url": "s3://bucket/files"})
    world.until(world.jobs)
    (trial,), body = world.trials(), world.store.get(EXPERIMENT, NAMESPACE, "exp")
    place = trial.status.checkpoint
    job = build_clean_job(Experiment.from_api(body), trial, place, []).job
    assert not re.search("Indexed|completion-index|subdomain", json.dumps(job))
