"""What a node does to a pod that has yet to start is not the trial's failure."""

import pytest

from tests.behaviour.disruptions import reboot, refuse_starts
from tests.sim import runner
from tests.sim.world import grid, prints, template

FETCH = {"name": "fetch", "image": "fetch:1"}
PROXY = FETCH | {"restartPolicy": "Always"}
NO_SANDBOX = "runc create failed: namespace path: lstat /proc/761/ns/ipc: no such file or directory"
NO_RUNNER = 'exec: "python3": permission denied'
WAYS = pytest.mark.parametrize("way", [{}, {"workers": {}}, {"podsPerTrial": 2}], ids=str)


def with_inits(*inits):
    return {"spec": template(command=["train"])["spec"] | {"initContainers": list(inits)}}


def await_fetch(world, seconds=3600, **spec):
    """Return a pod whose init container runs for so long. Those of later pods are brief."""
    world.initialize_with(lambda process: process.work(seconds))
    world.apply(template=with_inits(FETCH), **spec)
    world.run(10)
    world.initialize_with(prints("fetched"))
    return next(iter(world.cluster.pods.values()))


def await_pull(world, inits=(FETCH,), **spec):
    """Return a pod that has run one init container, if it has any, and waits for the next image."""
    world.cluster.start_seconds = 20
    world.apply(template=with_inits(*inits), **spec)
    world.run(35 if inits else 15)
    world.cluster.start_seconds = 1
    return next(iter(world.cluster.pods.values()))


def list_bare(world):
    return [each.bare for trial in world.trials() for each in trial.status.attempts if each.bare]


def assert_rerun(world, outcome, *, within):
    world.finish(within=within)
    assert (world.outcomes(), world.values()) == ([outcome, "Completed"], [1])


@WAYS
@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        pytest.param(lambda world, pod: world.cluster.evict(pod), "Preempted", id="eviction"),
        pytest.param(lambda world, pod: pod.interrupt("SIGTERM"), "Unproven", id="shutdown"),
        pytest.param(reboot, "NodeLost", id="reboot"),
    ],
)
def test_a_disruption_during_an_init_container_is_free(world, way, fault, outcome):
    fault(world, await_fetch(world, **way))
    assert_rerun(world, outcome, within=60)


def test_an_init_container_that_always_exits_with_143_fails(world):
    world.initialize_with(prints("giving up", exit_code=143))
    world.apply(template=with_inits(FETCH))
    world.finish()
    assert world.outcomes() == ["Unproven", "Unproven", "StartFailed"]
    assert not list_bare(world)


@pytest.mark.parametrize(
    ("inits", "way"),
    [
        pytest.param([], {}, id="between the creation and the start of its container"),
        pytest.param([FETCH], {}, id="after an init container"),
        pytest.param([FETCH, FETCH | {"name": "unpack"}], {}, id="between two"),
        pytest.param([PROXY], {}, id="beside a sidecar"),
        pytest.param([FETCH], {"podsPerTrial": 2}, id="one of several pods"),
        pytest.param([FETCH], {"workers": {}}, id="a worker"),
    ],
)
def test_a_reboot_while_an_image_is_pulled_leaves_no_trial_waiting(world, inits, way):
    reboot(world, await_pull(world, inits, **way))
    assert_rerun(world, "NodeLost", within=90)


def test_a_stranded_pod_is_found_by_an_operator_that_starts_later(world):
    pod = await_pull(world)
    world.operator.stop()
    reboot(world, pod)
    world.run(60)
    world.operator.start()
    assert_rerun(world, "NodeLost", within=30)


def test_what_a_rebooted_node_says_of_a_stranded_pod_is_no_start_error(world):
    pod = await_pull(world, timeouts={"start": "5s"})
    reboot(world, pod)
    world.run(6)
    world.cluster.complain(pod.body, "NetworkNotReady", "cni plugin not initialized")
    assert_rerun(world, "NodeLost", within=90)


def test_a_users_own_copy_of_a_pod_is_not_deleted(world):
    world.cluster.nodes["node2"].room = 0
    original = await_pull(world).body
    metadata = {key: original["metadata"][key] for key in ("namespace", "labels", "annotations")}
    spec = {key: original["spec"][key] for key in ("containers", "initContainers")}
    world.cluster.start_seconds = 20
    copy = {"metadata": metadata | {"name": "debug"}, "spec": spec, "status": {"phase": "Pending"}}
    world.cluster.run_pod(copy)
    world.run(3)
    world.cluster.start_seconds = 1
    reboot(world, pod := world.cluster.pods["debug"])
    assert_rerun(world, "NodeLost", within=90)
    assert pod.is_stranded
    assert "debug" in world.cluster.pods


def test_a_pod_that_its_kubelet_is_ending_is_not_taken_for_stranded(world):
    pod = await_fetch(world)
    pod.final_phase_seconds, pod.init_processes["fetch"].sigterm_exit_code = 10, 0
    pod.kill_by_kubelet("Evicted", "Usage of EmptyDir volume exceeds the limit", disruption=False)
    world.finish()
    assert world.outcomes() == ["OutOfDisk"]


def test_nor_is_one_that_was_evicted_while_the_operator_was_down(world):
    pod = await_fetch(world)
    pod.final_phase_seconds, pod.init_processes["fetch"].sigterm_exit_code = 20, 0
    world.operator.stop()
    world.cluster.evict(pod)
    world.run(5)
    world.operator.start()
    assert_rerun(world, "Preempted", within=60)


def test_nor_is_one_whose_init_container_failed_however_late_its_kubelet_says_so(world):
    async def fail(process):
        await process.work(20)
        return 3

    world.initialize_with(fail)
    world.apply(template=with_inits(FETCH))
    world.run(10)
    next(iter(world.cluster.pods.values())).final_phase_seconds = 60
    world.finish()
    assert world.outcomes() == ["StartFailed"]


@pytest.mark.parametrize("grace", [30, 3600])
def test_a_node_that_dies_under_a_pending_pod_is_not_waited_for_twice(world, grace):
    world.initialize_with(lambda process: process.work(20))
    world.apply(
        template={"spec": with_inits(FETCH)["spec"] | {"terminationGracePeriodSeconds": grace}}
    )
    world.run(10)
    world.cluster.power_off(next(iter(world.cluster.pods.values())).node.name)
    assert_rerun(world, "NodeLost", within=400)


@pytest.mark.parametrize("seconds", [150, 10_000])
def test_a_timeout_that_passes_on_a_dead_node_does_not_fail_the_trial(world, seconds):
    node = await_fetch(world, 40, timeouts={"init": "2m"}).node.name
    world.cluster.power_off(node)
    world.loop.call_later(seconds, world.cluster.plug, node)
    assert_rerun(world, "NodeLost", within=600)


@WAYS
@pytest.mark.parametrize(("seconds", "silence"), [(20, 35), (28, 25)])
def test_an_init_container_whose_end_is_told_late_has_not_timed_out(world, way, seconds, silence):
    async def train(process):
        await process.work(100)
        process.print("loss=1")

    world.train_with(train)
    await_fetch(world, seconds, timeouts={"init": "30s"}, **way).lose_touch(silence)
    assert_rerun(world, "Unproven", within=300)


def test_an_init_container_that_always_ends_just_too_late_times_out(world):
    def lag(pod):
        life = start_pod(pod)
        world.loop.call_later(20, life.lose_touch, 20)
        return life

    start_pod, world.cluster.start_pod = world.cluster.start_pod, lag
    world.initialize_with(lambda process: process.work(31))
    world.train_with(lambda process: process.work(100))
    world.apply(template=with_inits(FETCH), timeouts={"init": "30s"})
    world.finish()
    assert world.outcomes() == ["Unproven", "Unproven", "TimedOut"]


@WAYS
def test_starts_that_the_runtime_fails_are_free_and_keep_the_runner(world, way):
    refuse_starts(world, [NO_SANDBOX] * 2 * way.get("podsPerTrial", 1))
    world.apply(template=with_inits(), **grid(2) | way, parallelism=1)
    world.finish()
    assert (world.outcomes(), world.values()) == (["Unproven", "Unproven", "Completed"], [1, 2])
    assert NO_SANDBOX in world.trial().attempts[0].message
    assert not list_bare(world)


@pytest.mark.parametrize("error", [NO_RUNNER, "mkdir /sweeplet/runner: read-only file system"])
def test_a_start_that_fails_twice_for_the_runners_sake_is_tried_without_it(world, error):
    refuse_starts(world, [error] * 2)
    world.apply(template=with_inits())
    world.finish()
    assert (world.values(), list_bare(world)) == ([1], ["RunnerFailed"])


def test_an_edited_template_gets_the_runner_whatever_became_of_the_last(world):
    refuse_starts(world, [NO_RUNNER] * 2)
    world.apply(template=with_inits())
    world.until(lambda: world.trials() and world.trial().counters.attempts == 2 and world.jobs())
    world.until(lambda: world.trial().attempts[1].job_uid)
    world.edit(template=template(command=["train"], image="mended:1"))
    world.finish()
    assert (world.values(), list_bare(world)) == ([1], [])


@pytest.mark.parametrize("place", range(3))
def test_a_nodes_fault_among_the_runners_own_does_not_fail_the_trial(world, place):
    errors = [NO_RUNNER] * 2
    refuse_starts(world, [*errors[:place], NO_SANDBOX, *errors[place:]])
    world.apply(template=with_inits())
    world.finish()
    assert (world.outcomes(), world.values()) == ([*["Unproven"] * 3, "Completed"], [1])
    assert world.trial().attempts[-1].bare


@pytest.mark.parametrize(("command_code", "runner_code"), [(143, None), (0, 1)])
def test_an_edit_between_two_doubts_still_lets_the_trial_try_bare(
    world, monkeypatch, command_code, runner_code
):
    async def train(process):
        await process.work(20)
        process.print("loss=1")
        return command_code if process.marks else 0

    async def crash(_, process):
        await process.work(20)
        return runner_code

    if runner_code:
        monkeypatch.setattr(runner, "run", crash)
    world.train_with(train)
    world.apply(template=with_inits())
    world.run(10)
    world.edit(template=template(command=["train"], env=[{"name": "A", "value": "1"}]))
    world.finish()
    assert (world.values(), list_bare(world)) == ([1], ["RunnerFailed"])


@pytest.mark.parametrize("codes", [[137], [143, 143]], ids=str)
def test_a_runner_that_is_killed_before_its_first_word_is_kept(world, monkeypatch, codes):
    run, left = runner.run, list(codes)

    async def killed(*arguments):
        return left.pop() if left else await run(*arguments)

    monkeypatch.setattr(runner, "run", killed)
    world.apply(template=with_inits(), **grid(2), parallelism=1)
    world.finish()
    assert world.outcomes() == [*["Unproven"] * len(codes), "Completed"]
    assert (world.values(), list_bare(world)) == ([1, 2], [])


@WAYS
def test_a_start_that_always_fails_fails_the_trial_with_the_runtimes_words(world, way):
    refuse_starts(world, ["error mounting /data: not a directory"] * 100)
    world.apply(template=with_inits(), **way)
    world.finish()
    assert world.outcomes() == ["Unproven", "Unproven", "StartFailed"]
    assert "error mounting /data" in world.trial().failure.message
    world.annotate(1, retry="true")
    world.run(300)
    assert world.outcomes() == ["Unproven", "Unproven", "StartFailed"] * 2
