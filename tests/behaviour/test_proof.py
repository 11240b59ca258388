"""A value is a result only if the attempt was not asked to stop, and was read to its end."""

import json

import pytest

from sweeplet.kube.api import CONFIG_MAP, JOB, Forbidden
from sweeplet.protocol.pod import NAMES_DIFFER, NOT_SAVED, REPLACED, STOP_HEEDED
from tests.behaviour import several_pods
from tests.sim import runner
from tests.sim.kubelet import BAD_COMMAND, BAD_IMAGE, NO_PYTHON
from tests.sim.world import five_epochs, grid, prints, template, traceback

COMMAND = {"template": template(command=["train"])}
WITHOUT_PYTHON = {"template": template(command=["train"], image=NO_PYTHON)}
CLAIM = {"checkpoints": {"claimName": "store"}}


def first(trainer, then=five_epochs):
    return lambda process: (trainer if process.attempt == 1 else then)(process)


def winds_up(code=0, *, rank=0):
    async def trainer(process):
        await process.work(1)
        process.print("loss=0.01")
        process.had_sigterm = process.rank == rank
        return code

    return trainer


@pytest.mark.parametrize("code", [0, 1, 143])
def test_a_sigterm_that_leaves_no_trace_in_the_pod_costs_nothing(world, code):
    world.train_with(first(winds_up(code)))
    world.apply(**COMMAND)
    world.finish()
    assert (world.outcomes(), world.values()) == (["Preempted", "Completed"], [1])


@pytest.mark.parametrize("rank", [0, 1])
def test_a_sigterm_to_any_rank_costs_nothing(world, rank):
    several_pods.apply(world, 2, trainer=first(winds_up(rank=rank)), **COMMAND)
    world.finish()
    assert (world.outcomes(), world.values()) == (["Preempted", "Completed"], [1])


@pytest.mark.parametrize(("output", "code"), [("loss=0.01", 143), (f"loss=0\n{STOP_HEEDED}", 0)])
def test_a_sigterm_that_no_runner_saw_is_free_a_bounded_number_of_times(world, output, code):
    world.train_with(prints(output, exit_code=code))
    world.apply()
    world.finish()
    assert (world.outcomes(), world.values()) == (["Preempted", "Preempted", "Error"], [None])
    world.annotate(1, retry="true")
    world.finish()
    assert world.outcomes()[3:] == ["Preempted", "Preempted", "Error"]


@pytest.mark.parametrize("pods", [None, 2])
def test_the_runners_lines_are_never_given_as_the_cause_of_a_failure(world, pods):
    async def fails(process):
        process.print(f"no such dataset\n{NOT_SAVED}")
        return 1

    world.train_with(fails)
    world.apply(podsPerTrial=pods, **COMMAND)
    (failure,) = world.finish().failures
    assert "no such dataset" in failure.message
    assert "sweeplet" not in failure.message


def test_a_shell_that_signals_itself_runs_as_process_1(world):
    async def ends_with_kill_0(process):
        process.print(f"loss={process.params['x']}")
        return 143 if process.marks else 0

    world.train_with(ends_with_kill_0)
    world.apply(**grid(3), **COMMAND)
    assert "RunnerNotUsed" in [warning.reason for warning in world.finish().warnings]
    assert (world.values(), len(world.cluster.processes)) == ([1, 2, 3], 5)


def test_an_image_that_is_named_for_python_and_not_found_is_not_said_to_lack_it(world):
    world.apply(template=template(command=["train"], image=f"{BAD_IMAGE}-python3"))
    assert not world.finish().images_without_python


@pytest.mark.parametrize(
    ("command", "after", "value"),
    [
        (["sh", "-c", "python train.py | tee log"], "", None),
        (["./run.sh"], "uploading", None),
        (["sh", "-c", "python train.py | tee log"], "epoch=2 loss=0.5", 0.5),
        (["sh", "-c", "python train.py; python plot.py || true"], "", 0.1),
        (["python", "train.py"], "", 0.1),
    ],
)
def test_a_crash_that_a_shell_hides_is_no_result(world, command, after, value):
    crash = 'Traceback (most recent call last):\n  File "t.py", line 4, in <module>\nKeyError: 7'
    world.train_with(prints(f"epoch=1 loss=0.1\n{crash}\n{after}"))
    world.apply(template=template(command=command))
    failures = [each.message for each in world.finish().failures]
    assert world.values() == [value]
    assert ["KeyError" in each and "pipefail" in each for each in failures] == [True] * (not value)


def test_with_no_end_mark_there_is_no_result(world):
    async def is_cut_at_a_lines_end(process):
        process.print("loss=9.25")
        process.loses_its_end = True

    world.train_with(first(is_cut_at_a_lines_end))
    world.apply(**COMMAND)
    world.finish()
    assert (world.outcomes(), world.values()) == (["Lost", "Completed"], [1])


@pytest.mark.parametrize(
    ("spec", "pause", "value"), [(COMMAND, 0, 0.5), ({}, 0, None), ({}, 3, 0.5)], ids=str
)
def test_fast_output_just_before_the_exit_is_proven_only_by_the_runner(world, spec, pause, value):
    async def bursts(process):
        await process.work(1)
        process.print("\n".join(["x" * 999] * 70 + ["loss=0.5"]))
        await process.work(pause)

    world.train_with(bursts)
    world.apply(**spec)
    world.finish()
    assert world.values() == [value]
    assert ("wait 3 s before the exit" in world.trial().message) == (value is None)


@pytest.mark.parametrize("pods", [None, 2])
def test_an_image_without_python_is_found_out_once_and_at_no_cost(world, pods):
    world.apply(**grid(3), **WITHOUT_PYTHON, podsPerTrial=pods)
    assert world.finish().images_without_python == (NO_PYTHON,)
    assert world.values() == [1, 2, 3]
    assert [world.outcomes(number) for number in (1, 2, 3)] == [["Completed"]] * 3
    assert {process.attempt for process in world.cluster.processes} == {1}
    assert sum(write[:2] == ("create", "Job") for write in world.operator.api.writes) == 4


def test_another_image_gets_the_runner_again(world):
    world.apply(**grid(2), **WITHOUT_PYTHON)
    world.await_running()
    world.edit(**COMMAND)
    world.finish()
    assert [trial.status.attempts[0].bare for trial in world.trials()[:2]] == ["NoPython", None]


@pytest.mark.parametrize("pods", [None, 2])
def test_a_python_that_cannot_run_the_runner_does_not_fail_the_trial(world, monkeypatch, pods):
    async def crashes(_, process):
        process.print("Fatal Python error: init_fs_encoding")
        await process.work(1)
        return 1

    monkeypatch.setattr(runner, "run", crashes)
    world.apply(**grid(2), **COMMAND, podsPerTrial=pods)
    world.finish()
    assert (world.outcomes(), world.values()) == (["Unproven", "Unproven", "Completed"], [1, 2])
    assert "init_fs_encoding" in world.trial().attempts[0].message
    assert [each.bare for each in world.trial(2).attempts] == ["RunnerFailed"]


@pytest.mark.parametrize("image", ["train:1", NO_PYTHON])
def test_a_command_that_does_not_exist_is_named_with_or_without_python(world, image):
    world.apply(template=template(command=[BAD_COMMAND], image=image))
    world.finish()
    assert world.outcomes() == ["StartFailed"]
    assert "no such file" in world.trial().message


def test_what_needs_the_runner_says_so_in_an_image_without_python(world):
    world.apply(**WITHOUT_PYTHON, metrics={"file": "m.json"})
    world.finish()
    assert "needs python3" in world.trial().failure.message


def test_a_namespace_with_no_room_for_the_runners_config_map_still_runs_trials(world):
    world.operator.api.fail("create", CONFIG_MAP, Forbidden("exceeded quota"))
    world.apply(**COMMAND)
    world.finish()
    assert world.values() == [1]
    assert "runner" not in json.dumps(world.store.list(JOB))


@pytest.mark.parametrize(
    ("output", "outcome"),
    [("no metric", "NoMetrics"), (f"loss=1\n{REPLACED}1 was replaced", "Error")],
)
def test_the_free_reruns_that_a_retry_brings_come_to_an_end(world, output, outcome):
    world.train_with(prints(output))
    world.apply(**CLAIM)
    world.finish()
    before = world.outcomes()
    world.annotate(1, retry="true")
    world.run(100)
    assert world.outcomes() == [*before, "Unproven", outcome]


def test_an_attempt_that_finds_itself_replaced_starts_again_in_a_new_directory(world):
    world.train_with(first(prints(f"loss=0.01\n{REPLACED}1 was replaced")))
    world.apply(**CLAIM)
    world.finish()
    assert (world.outcomes(), world.values()) == (["Unproven", "Completed"], [1])
    assert world.trial().checkpoint.path.endswith("/1-2")


def test_a_save_with_nowhere_to_go_is_said_while_the_trial_runs(world):
    async def saves(process):
        process.print(f"{NOT_SAVED}, since\nloss=1")
        await process.work(100)

    world.train_with(saves)
    world.apply(template=template(args=["${params}"]))
    world.until(lambda: world.status().warnings, within=20)
    assert [warning.reason for warning in world.status().warnings] == ["CheckpointNotKept"]


@pytest.mark.parametrize(
    ("args", "fails"), [([], True), (["${params.x}"], False), (["a or param('x', 1)"], False)]
)
def test_a_misspelt_parameter_fails_the_trial_unless_the_template_uses_it(world, args, fails):
    world.train_with(prints(f'loss=1\n{NAMES_DIFFER}[["ex"], ["x"]]'))
    world.apply(template=template(args=args))
    world.finish()
    assert world.outcomes() == ["Error" if fails else "Completed"]
    assert ("parameter x, and the script asks for ex" in world.trial().message) == fails


def test_the_result_comes_from_the_pod_at_metrics_rank(world):
    several_pods.apply(world, 3, metrics={"rank": 2}, **COMMAND)
    world.finish()
    assert world.values() == [-199]
    assert {p.env["SWEEPLET_METRICS_RANK"] for p in world.cluster.processes} == {"2"}


def test_the_rank_that_printed_its_error_first_is_blamed(world):
    async def train(process):
        await process.work(1.2 if process.rank == 2 else 1.4)
        process.print(traceback("KeyError: 'a'" if process.rank == 2 else "ValueError: empty"))
        await process.work(2 if process.rank == 2 else 0)
        return 1

    several_pods.apply(world, 3, trainer=train)
    world.finish()
    assert world.trial().message.startswith("Rank 2: KeyError")


def test_an_init_container_that_is_never_restarted_is_no_sidecar(world):
    pod = template()
    pod["spec"]["initContainers"] = [{"name": "fetch", "image": "a", "restartPolicy": "Never"}]
    world.initialize_with(prints("no such bucket", exit_code=2))
    world.apply(template=pod)
    world.finish()
    assert world.outcomes() == ["StartFailed"]
    assert "no such bucket" in world.trial().message
