import json
from pathlib import Path

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.workload.validation import find_spec_error
from tests.cli.checking import check
from tests.sim.world import manifest

EXAMPLES = [
    path
    for path in sorted((Path(__file__).parents[2] / "examples").glob("*/*.yaml"))
    if "kind: Experiment" in path.read_text()
]


def running(**container):
    return {"spec": {"containers": [{"name": "train", "image": "i", **container}]}}


@pytest.mark.slow
def test_every_example_is_valid_and_free_of_warnings():
    assert EXAMPLES
    for path in EXAMPLES:
        result = check(path.read_text())
        # Without a log, check cannot see that a script reads its inputs through sweeplet.trial.
        uses_helper = "${params" not in path.read_text()
        warnings = [w for w in result.stderr.splitlines() if not (uses_helper and "NotPassed" in w)]
        assert (result.exit_code, warnings) == (0, []), path


@pytest.mark.parametrize(
    ("args", "log", "reasons"),
    [
        (["${params}"], None, ["FidelityNotPassed"]),
        (["${trial.fidelity}"], None, ["ParameterNotPassed"]),
        (["$${params.x}", "$(SWEEPLET_FIDELITY)"], None, ["ParameterNotPassed"]),
        ([], '{"sweeplet":1,"step":3,"loss":1}', []),
        (None, "epoch=0 loss=1\nepoch=1 loss=1\nepoch=2 loss=1", []),
        (None, "epoch=1 loss=1\nepoch=2 loss=1", ["StepMismatch"]),
        (None, "epoch=1 loss=1\nepoch=30 loss=1", ["StepMismatch"]),
        (None, "epoch=1 loss=1\nepoch=3 loss=1\n" * 2, ["StepRestarted"]),
        (None, "global_step=100 loss=1\nglobal_step=200 loss=1", ["StepNotRead"]),
    ],
)
def test_it_gives_the_warnings_that_the_cluster_would(tmp_path, args, log, reasons):
    body = manifest(
        search={"sampler": {"name": "Grid"}, "scheduler": {"name": "ASHA"}},
        fidelity={"name": "epoch", "min": 3, "max": 27},
        template=running(args=["${params}", "${trial.fidelity}"] if args is None else args),
    )
    (tmp_path / "log").write_text(log or "")
    result = check(body, *(["--log", str(tmp_path / "log")] if log else []))
    assert result.exit_code == 0
    assert [line.split(": ")[2] for line in result.stderr.splitlines()] == reasons


def test_the_command_is_as_the_container_gets_it():
    result = check(
        manifest(
            parameters=[{"name": "x", "type": "Choice", "values": ["$(HOME) b", "c"]}],
            template=running(command=["t", "${params}"], args=["$(SWEEPLET_TRIAL)", "\x1b[2J"]),
        )
    )
    assert "t '--x=$(HOME) b' exp-1 $'\\x1b[2J'\n" in result.stdout
    assert "Only a cluster can check" in result.stdout


def test_a_grid_and_its_rungs():
    body = manifest(
        parameters=[{"name": "x", "type": "Int", "min": 1, "max": 12}],
        search={"sampler": {"name": "Grid"}, "scheduler": {"name": "ASHA"}},
        budget={"trials": 9},
        fidelity={"name": "epoch", "max": 9},
        template=running(command=["t", "${trial.fidelity}"]),
    )
    (found,) = json.loads(check(body, "-o", "json").stdout)["experiments"]
    assert found["grid"] == {"points": 12, "trials": 9}
    assert found["firstTrial"]["command"] == ["t", "1"]
    assert "ASHA, with rungs at epoch 1, 3, 9" in check(body).stdout


def with_init(**fields):
    inits = [{"name": "first", "image": "first:1", **fields}]
    return manifest(template={"spec": running()["spec"] | {"initContainers": inits}})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (manifest(parallelism="4"), "spec.parallelism: must be a whole number"),
        (manifest(template=running(command=["${params.z}"])), "unknown placeholder"),
        (manifest(template=running(command=["sleep", 5])), "command[1]: must be text"),
        (manifest(template=running(command="sleep 5")), "command: must be a list"),
        (manifest(template={}), "spec.template.spec"),
        (manifest(template=running(restartPolicy="OnFailure")), "restartPolicy: Sweeplet starts"),
        (with_init(restartPolicy="OnFailure"), "initContainers[0].restartPolicy: Sweeplet starts"),
        (
            with_init(
                restartPolicy="Always", restartPolicyRules=[{"action": "RestartAllContainers"}]
            ),
            "initContainers[0].restartPolicyRules: Sweeplet starts",
        ),
        (manifest() | {"apiVersion": "sweeplet.dev/v1"}, "apiVersion: must be"),
        (manifest() | {"apiVersion": "kubeflow.org/v1beta1"}, "sweeplet import"),
        ("a: [", "standard input, line"),
    ],
)
def test_an_error_is_one_line(body, message):
    result = check(body)
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert message in line


def test_warnings_and_other_kinds():
    text = json.dumps(manifest(parameters=[{"name": "x", "type": "Choice", "values": "?"}]))
    result = check("kind: Secret\nmetadata: {name: s}\n---\n" + text.replace('"?"', "[no, on]"))
    assert result.exit_code == 0
    assert "line 4: no is read as false" in result.stderr
    assert "Secret s is not a Sweeplet Experiment" in result.stderr


@pytest.mark.parametrize(
    ("printed", "code", "expected"),
    [
        ("loss=0.9\r\nloss=0.4\r\n", 0, ["loss=0.4", "1: 0.9, 2: 0.4"]),
        ("val_loss=0.4 acc: 0.9\n", 1, ["Names seen: val_loss, acc", "NoMetrics"]),
        ("loss=0.9\nloss=nan\n", 1, ["Diverged"]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_what_is_read_from_a_log(tmp_path, encoding, printed, code, expected):
    (tmp_path / "log").write_bytes(printed.encode(encoding))
    result = check(manifest(), "--log", str(tmp_path / "log"))
    assert result.exit_code == code
    assert all(text in result.output for text in expected), result.output


def test_a_log_in_utf_16_is_named_as_the_cause(tmp_path):
    (tmp_path / "log").write_text("loss=0.4\n", encoding="utf-16")
    result = check(manifest(), "--log", str(tmp_path / "log"))
    assert (result.exit_code, "Save it as UTF-8" in result.stderr) == (1, True)


def test_stray_bytes_in_a_log_are_passed_over(tmp_path):
    (tmp_path / "log").write_bytes(b"\xe9\0\nloss=0.4\n")
    assert "loss=0.4" in check(manifest(), "--log", str(tmp_path / "log")).stdout


@pytest.mark.parametrize(
    ("container", "error"),
    [
        ({"image": ""}, "image: is required"),
        ({"args": ["${params}", 5]}, "args[1]: must be text, not 5. Put it in quotes"),
        ({"command": "sleep 5"}, "command: must be a list, as in [python, train.py]"),
        ({"command": None, "args": ["a", None], "env": [{"name": "A", "value": None}]}, None),
        (
            {"env": [{"name": "A", "value": 1}, {"name": "A", "value": "1"}]},
            "env[0].value: must be text, not 1. Put it in quotes",
        ),
    ],
)
def test_check_and_the_operator_agree_about_a_template(container, error):
    body = manifest(template=running(**container))
    expected = error and f"spec.template.spec.containers[0].{error}"
    (found,) = json.loads(check(body, "-o", "json").stdout)["experiments"]
    assert found["errors"] == ([expected] if error else [])
    assert find_spec_error(Experiment.from_api(body)) == expected
