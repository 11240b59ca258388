"""What a trial is given, and what happens when the template is wrong."""

import json

import pytest

from tests.sim.world import grid, template

PARAMETERS = [
    {"name": "lr", "type": "Float", "min": 2, "max": 2},
    {"name": "model.depth", "type": "Int", "min": 3, "max": 3},
    {"name": "text", "type": "Choice", "values": ["a b; $(HOME) ${trial.name}"]},
    {"name": "flags", "type": "Choice", "values": [["--amp", 1]]},
    {"name": "none", "type": "Choice", "values": [[]]},
]


def first_process(world, **spec):
    world.apply(parameters=PARAMETERS, **spec)
    return world.await_running().process


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("${params.lr}", ["2.0"]),
        ("--depth=${params.model.depth}", ["--depth=3"]),
        ("${params.text}", ["a b; $(HOME) ${trial.name}"]),
        ("${params.flags}", ['["--amp",1]']),
        ("${params.flags...}", ["--amp", "1"]),
        ("${params.none...}", []),
        ("${params.lr:-7}", ["2.0"]),
        ("${trial.name}/${trial.number}/${trial.attempt}", ["exp-1/1/1"]),
        ("${trial.fidelity:-all}", ["all"]),
        ("$${params.lr} ${HOME} ${paramsx}", ["${params.lr} ${HOME} ${paramsx}"]),
    ],
)
def test_placeholders(world, argument, expected):
    assert first_process(world, template=template(args=[argument])).argv == expected


@pytest.mark.parametrize(
    ("form", "first"), [(None, "--lr=2.0"), ("{name}={value}", "lr=2.0"), ("{value}", "2.0")]
)
def test_params_becomes_one_argument_for_each(world, form, first):
    process = first_process(world, template=template(command=["${params}"]), parameterFormat=form)
    assert (process.argv[0], len(process.argv)) == (first, 5)


def test_the_environment_holds_the_same_facts(world):
    facts = ["${trial.seed}", "${trial.fidelity}", "${trial.checkpointDir}"]
    process = first_process(
        world,
        template=template(args=facts),
        fidelity={"name": "epoch", "max": 27},
        checkpoints={"claimName": "store"},
    )
    seed = str(world.trials()[0].spec.seed)
    assert process.argv == [seed, "27", "/sweeplet/checkpoint"]
    assert json.loads(process.env.pop("SWEEPLET_PARAMS")) == world.trials()[0].spec.parameters
    assert process.env == {
        "SWEEPLET_TRIAL": "exp-1",
        "SWEEPLET_ATTEMPT": "1",
        "SWEEPLET_SEED": seed,
        "SWEEPLET_REPEAT": "0",
        "SWEEPLET_FIDELITY": "27",
        "SWEEPLET_CHECKPOINT_DIR": "/sweeplet/checkpoint",
        "PYTHONUNBUFFERED": "1",
    }


def test_the_template_has_the_last_word_on_buffering_and_tokens(world):
    own = template(env=[{"name": "PYTHONUNBUFFERED", "value": ""}])
    own["spec"]["automountServiceAccountToken"] = True
    world.apply(template=own)
    pod = world.await_running()
    assert pod.process.env["PYTHONUNBUFFERED"] == ""
    assert pod.body["spec"]["automountServiceAccountToken"] is True


def test_labels_go_on_the_job_and_the_pod(world):
    world.apply(template=template() | {"metadata": {"labels": {"queue": "gpu-${params.x}"}}})
    pod = world.await_running()
    expected = {"queue": "gpu-1", "sweeplet.dev/experiment": "exp", "sweeplet.dev/trial": "exp-1"}
    assert pod.job["metadata"]["labels"] == pod.body["metadata"]["labels"] == expected
    assert pod.body["spec"]["automountServiceAccountToken"] is False


def with_rule(**rule):
    return {"failurePolicy": {"rules": [{"retries": 1, **rule}]}}


AT = "spec.template.spec.containers[0]"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            {"template": template(args=["${params.y}"])},
            f"{AT}.args[0]: unknown placeholder ${{params.y}}. The parameters are: x",
        ),
        ({"template": template(args=["${trial.id}"])}, "A trial has: name, number, attempt, seed"),
        ({"template": template(args=["${params.x"])}, "has no closing brace"),
        ({"template": template(args=["run ${params}"])}, "must be a whole item of command or args"),
        ({"template": template(args=["${params.x...}"])}, "spreads a list, but x can be 1"),
        ({"template": template(args=["${trial.checkpointDir}"])}, "needs spec.checkpoints"),
        ({"template": template(env="A=1")}, f"{AT}.env: Input should be a valid list"),
        ({"template": template(env=[{"name": "SWEEPLET_SEED"}])}, "Rename SWEEPLET_SEED"),
        ({"template": template(image="")}, f"{AT}.image: is required"),
        ({"template": template(imagePullPolicy="never")}, f"{AT}.imagePullPolicy: Unsupported"),
        ({"template": template(args=["x" * 140_000])}, "the limit is 131072"),
        (with_rule(logPattern="(?<=a)b"), "spec.failurePolicy.rules[0].logPattern"),
        (with_rule(reason="OutOfMemory", memoryFactor=2, maxMemory="1Gi"), "nothing to multiply"),
        (
            {"metrics": {"patterns": [{"metric": "loss", "regex": "no group"}]}},
            "spec.metrics.patterns[0].regex",
        ),
        (
            {"search": {"sampler": {"name": "Grid"}, "enqueue": [{"x": 9}]}},
            "spec.search.enqueue[0]: x: 9",
        ),
    ],
)
def test_a_wrong_spec_says_where_starts_nothing_and_goes_on_once_corrected(world, spec, message):
    world.apply(**spec)
    world.apply("other")
    world.finish("other")
    status = world.status()
    assert message in status.message
    assert (status.phase, status.holds("Stalled"), world.trials()) == ("Pending", True, [])
    assert world.events("exp") == [("InvalidSpec", status.message)]
    world.edit(template=template(), failurePolicy=None, metrics=None)
    world.edit(search={"enqueue": None})
    assert world.finish().phase == "Succeeded"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (grid(60_000), "at most 50000. Set budget.trials"),
        ({"parameters": [{"name": "x", "type": "Choice", "values": [1, 1.0]}]}, "listed twice"),
        ({"parameters": [{"name": "x", "type": "Choice", "values": ["x" * 17_000]}]}, "16384"),
    ],
)
def test_a_space_beyond_the_limits_is_refused_at_once(world, spec, message):
    world.apply(**spec)
    world.run(1)
    assert message in world.status().message
    assert world.trials() == []


def test_breaking_the_template_lets_running_trials_finish(world):
    world.apply(**grid(2))
    world.await_running()
    world.edit(template=template(args=["${params.y}"]))
    world.run(60)
    assert world.values() == [1]
    world.edit(template=template(args=["${params.x}"]))
    world.finish()
    first, second = (trial.status.attempts[0].template_hash for trial in world.trials()[:2])
    assert first != second
