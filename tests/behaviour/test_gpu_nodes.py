"""A GPU that fails is the node's fault, and pods get what GPU clusters need."""

import subprocess
import sys

import pytest

from sweeplet.kube.api import JOB
from tests.sim.kubelet import NO_PYTHON
from tests.sim.world import five_epochs, grid, prints, template, traceback

ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
NO_GPU = "RuntimeError: No CUDA GPUs are available"
NO_BACKEND = "RuntimeError: Unable to initialize backend 'cuda': no supported devices found"
ON_GPU = template(command=["train"], resources={"limits": {"nvidia.com/gpu": 1}})
PINNED = {"spec": ON_GPU["spec"] | {"nodeName": "n"}}


def fails_on(node, error=ECC):
    async def trainer(process):
        await process.meet()
        if process.node == node:
            return await prints(traceback(error), exit_code=1)(process)
        await five_epochs(process)
        return await process.meet()

    return trainer


def count_faults(world):
    return sum(a.outcome == "NodeFault" for t in world.trials() for a in t.status.attempts)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("error", "spec"), [(ECC, {}), (NO_GPU, {"workers": {}}), (ECC, {"podsPerTrial": 2})]
)
def test_a_bad_gpu_costs_nothing_though_only_its_node_has_room(world, error, spec):
    bad, good = world.cluster.nodes.values()
    good.room = spec.get("podsPerTrial", 1)
    world.train_with(fails_on(bad.name, error))
    policy = {"maxConsecutiveFailed": 1}
    parallelism = 2 // good.room
    world.apply(**grid(4), **spec, template=ON_GPU, parallelism=parallelism, failurePolicy=policy)
    status = world.finish()
    assert (status.phase, world.values()) == ("Succeeded", [1, 2, 3, 4])
    assert count_faults(world) in (1, 2)
    assert not any(trial.status.counters.failures for trial in world.trials())
    assert [node.name for node in status.faulty_nodes] == [bad.name]
    assert bad.name in next(w.message for w in status.warnings if w.reason == "FaultyNode")


def test_a_worker_whose_script_finds_no_gpu_as_it_loads_is_replaced(world):
    bad, _ = world.cluster.nodes

    async def load(process):
        if process.node == bad:
            return await prints(traceback(NO_GPU), exit_code=1)(process)
        return 0

    world.load_with(load)
    world.apply(**grid(2), template=ON_GPU, workers={}, parallelism=2)
    assert (world.finish().phase, world.values()) == ("Succeeded", [1, 2])
    assert count_faults(world)


def test_a_trial_waits_for_a_good_node_for_as_long_as_others_use_it(world):
    bad, good = world.cluster.nodes.values()
    good.room = 1

    async def slow(process):
        await process.work(0 if process.node == bad.name else 600)
        return await fails_on(bad.name)(process)

    world.train_with(slow)
    world.apply(**grid(2), template=ON_GPU, parallelism=2)
    assert world.finish().phase == "Succeeded"
    assert count_faults(world) == 1


@pytest.mark.slow
@pytest.mark.parametrize("spec", [{}, {"workers": {}}, {"timeouts": {"schedule": "30s"}}])
def test_an_image_that_fails_on_every_node_halts_the_search(world, spec):
    world.train_with(prints(traceback(NO_GPU), exit_code=1))
    world.apply(**grid(3), **spec, template=ON_GPU, failurePolicy={"maxConsecutiveFailed": 1})
    status = world.finish()
    failure = world.trial().failure
    assert (status.phase, failure.reason) == ("Halted", "NoUsableGPU")
    assert "4 times, on node" in failure.message
    assert count_faults(world) == 3
    world.train_with(five_epochs)
    world.edit(template=template(command=["train"], image="cuda:1"))
    status = world.finish()
    assert (world.values(), status.faulty_nodes) == ([1, 2, 3], None)


@pytest.mark.parametrize(
    ("output", "spec", "reason", "message"),
    [
        (traceback(NO_GPU), template(), "NoUsableGPU", "asks for no GPU"),
        (traceback(ECC), PINNED, "NoUsableGPU", "no other"),
        (f"W: {NO_GPU}\n{traceback('KeyError: 1')}", ON_GPU, "Error", "KeyError"),
        (f"ecc_uncorrectable=0\n{traceback('KeyError: 1')}", ON_GPU, "Error", "KeyError"),
        (f"Uncorrectable ECC errors: 0\n{traceback('KeyError: 1')}", ON_GPU, "Error", "KeyError"),
        (
            "INFO:xla_bridge: Unable to initialize backend 'rocm': AttributeError",
            ON_GPU,
            "Error",
            "",
        ),
        (traceback(NO_BACKEND), template(), "NoUsableGPU", "asks for no GPU"),
        (traceback("RuntimeError: cudaErrorECCUncorrectable"), PINNED, "NoUsableGPU", "no other"),
        (traceback("RuntimeError: CUDA error: device-side assert triggered"), ON_GPU, "Error", ""),
    ],
)
def test_what_no_other_node_would_cure_fails_at_once(world, output, spec, reason, message):
    world.train_with(prints(output, exit_code=1))
    world.apply(template=spec)
    assert world.finish().faulty_nodes is None
    assert world.outcomes() == [reason]
    assert message in world.trial().failure.message


def first_job(world, **spec):
    world.apply(**spec)
    world.await_running()
    return world.store.list(JOB)[0]


def find_shared_memory(job):
    pod = job["spec"]["template"]["spec"]
    volumes = {each["name"]: each for each in pod.get("volumes", ())}
    return [
        [volumes[m["name"]] for m in each.get("volumeMounts", ()) if m["mountPath"] == "/dev/shm"]
        for each in (*pod["containers"], *pod.get("initContainers", ()))
    ]


@pytest.mark.parametrize("spec", [{}, {"workers": {}}])
def test_all_containers_share_memory_with_no_limit_of_its_own(world, spec):
    pod = {"containers": [*ON_GPU["spec"]["containers"], {"name": "cache", "image": "cache:1"}]}
    pod["initContainers"] = [{"name": "fetch", "image": "fetch:1"}]
    job = first_job(world, template={"spec": pod}, **spec)
    (own,), (other,), (of_init,) = find_shared_memory(job)
    assert own == other == of_init
    assert own["emptyDir"] == {"medium": "Memory"}
    assert "/dev/shm" not in str(job["spec"]["template"]["spec"]["containers"][0]["command"])


@pytest.mark.parametrize("has_volume", [True, False])
def test_a_template_keeps_its_own_shared_memory(world, has_volume):
    volume = {"name": "own", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}
    own = template(volumeMounts=[{"name": "own", "mountPath": "/dev/shm"}] * has_volume)
    own["spec"] |= {"volumes": [volume]} if has_volume else {"hostIPC": True}
    assert find_shared_memory(first_job(world, template=own)) == [[volume] * has_volume]


@pytest.mark.parametrize(
    "error",
    [
        "RuntimeError: DataLoader worker (pid 7) is killed by signal: Bus error.",
        "RuntimeError: unable to write to file </torch_18_369>: No space left on device (28)",
        "DistBackendError: NCCL error\nError while creating shared memory segment /dev/shm/nccl-x",
    ],
)
def test_running_out_of_shared_memory_is_named(world, error):
    world.train_with(prints(traceback(error), exit_code=1))
    world.apply()
    world.finish()
    assert "/dev/shm may be full" in world.trial().failure.message


@pytest.mark.parametrize(
    ("spec", "own", "expected"),
    [({}, None, "true"), ({}, "false", "false"), ({"checkpoints": {"claimName": "c"}}, None, None)],
)
def test_karpenter_spares_trials_that_cannot_resume(world, spec, own, expected):
    key = "karpenter.sh/do-not-disrupt"
    metadata = {"metadata": {"annotations": {key: own} if own else {}}}
    job = first_job(world, template=template() | metadata, **spec)
    assert job["spec"]["template"]["metadata"]["annotations"].get(key) == expected


def test_volcano_finds_its_gang_on_the_trials_job_and_none_on_a_helpers(world):
    gang = {"scheduling.volcano.sh/group-min-member": "2"}
    others = {"scheduling.volcano.sh/queue-name": "ml", "gke-gcsfuse/volumes": "true"}
    jobs = {}
    world.store.watchers.append(
        lambda kind, _, new, __: kind == JOB and jobs.setdefault(new["metadata"]["name"], new)
    )
    world.apply(
        **grid(2),
        template=template() | {"metadata": {"annotations": gang | others}},
        podsPerTrial=2,
        checkpoints={"claimName": "c", "keep": 1},
    )
    world.finish()
    world.until(lambda: any("clean" in name for name in jobs))
    assert gang.items() <= jobs["exp-1-1"]["metadata"]["annotations"].items()
    helper = next(job for name, job in jobs.items() if "clean" in name)
    for each in (helper, helper["spec"]["template"]):
        assert others.items() <= each["metadata"]["annotations"].items()
        assert gang.keys().isdisjoint(each["metadata"]["annotations"])
    ranks = [p for p in world.cluster.processes if p.trial == "exp-1"]
    assert sorted(process.env["NODE_RANK"] for process in ranks) == ["0", "1"]


@pytest.mark.parametrize("spec", [{}, {"workers": {}}, {"logs": {"keep": True}}])
def test_a_user_who_is_not_root_makes_its_own_folders_on_the_claim(world, tmp_path, spec):
    own = template(command=["train"], securityContext={"runAsUser": 1000})
    job = first_job(world, template=own, checkpoints={"claimName": "c"}, **spec)
    pod = job["spec"]["template"]["spec"]
    (first,), (container,) = pod["initContainers"], pod["containers"]
    mount = first["volumeMounts"][-1]
    assert ("subPath" in mount, first["securityContext"]) == (False, {"runAsUser": 1000})
    tmp_path.chmod(0o775)
    words = [word.replace(mount["mountPath"], str(tmp_path)) for word in first["command"]]
    subprocess.run([sys.executable, *words[1:]], check=True)
    made = [tmp_path / each["subPath"] for each in container["volumeMounts"] if "subPath" in each]
    assert {path.stat().st_mode & 0o777 for path in made} == {0o775}
    assert world.finish().phase == "Succeeded"


def test_an_image_with_no_python_runs_without_making_folders(world):
    own = template(command=["train"], image=NO_PYTHON, securityContext={"runAsNonRoot": True})
    world.apply(template=own, checkpoints={"claimName": "c"})
    assert world.finish().images_without_python == (NO_PYTHON,)
    assert world.outcomes() == ["Completed"]


def test_folders_are_made_with_the_python_that_the_template_provides(world):
    tools, path = {"name": "tools", "mountPath": "/tools"}, {"name": "PATH", "value": "/tools/bin"}
    own = template(
        command=["train"], securityContext={"runAsUser": 1000}, env=[path], volumeMounts=[tools]
    )
    own["spec"] |= {
        "volumes": [{"name": "tools", "emptyDir": {}}],
        "initContainers": [{"name": "unpack", "image": "tools:1", "volumeMounts": [tools]}],
    }
    job = first_job(world, template=own, checkpoints={"claimName": "c"})
    unpack, folders = job["spec"]["template"]["spec"]["initContainers"]
    assert (unpack["name"], folders["name"]) == ("unpack", "sweeplet-folders")
    assert (path in folders["env"], tools in folders["volumeMounts"]) == (True, True)
    assert not any("subPath" in mount for mount in folders["volumeMounts"])


@pytest.mark.parametrize("gpu_is_missing", [False, True])
def test_a_python_that_cannot_make_folders_costs_the_trial_nothing(world, gpu_is_missing):
    bad, _ = world.cluster.nodes

    async def fail(process):
        if gpu_is_missing and process.node != bad:
            return 0
        process.print(
            "nvidia-container-cli: device error" if gpu_is_missing else "pyenv: no python"
        )
        return 127

    world.initialize_with(fail)
    own = {"spec": ON_GPU["spec"] | {"securityContext": {"runAsUser": 1000}}}
    world.apply(template=own, checkpoints={"claimName": "c"})
    assert world.finish().phase == "Succeeded"
    attempts = world.trial().attempts
    assert (bool(attempts[-1].bare), count_faults(world)) == (not gpu_is_missing, gpu_is_missing)
