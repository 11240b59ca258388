"""`sweeplet best -o args` and `-o yaml`, as a pipeline's next step reads them."""

import json
import subprocess

import pytest
import yaml

from sweeplet.manifests import Source, parse_documents
from tests.sim.world import template

TEXTS = {"on": "no", "tol": "1e-5", "text": "it's $(x) *\nand é", "empty": ""}
POINT = {"lr": 1, "eps": 1e-08, "n": 3, "sizes": [64, 32], **TEXTS}
SPACE = [
    *({"name": name, "type": "Float", "min": 0, "max": 1} for name in ("lr", "eps")),
    {"name": "n", "type": "Int", "min": 1, "max": 9},
    *({"name": name, "type": "Choice", "values": [POINT[name]]} for name in ("sizes", *TEXTS)),
    {"name": "m", "type": "Int", "min": 1, "max": 9, "when": {"parameter": "n", "values": [1]}},
]


@pytest.fixture
def best(server, sweeplet):
    def best(output, command=("train", "${params}"), **spec):
        status = {"best": {"trial": "exp-1", "value": 0.5, "parameters": POINT}}
        server.experiment(
            status=status,
            parameters=SPACE,
            template=template(command=list(command)),
            search={},
            budget={"trials": 1},
            **spec,
        )
        result = sweeplet("best", "-o", output)
        assert (result.code, result.err) == (0, "")
        return result.out

    return best


def split_in_a_shell(line):
    printed = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {line}"], text=True)
    return printed.split("\0")[:-1]


def test_yaml_keeps_the_declared_types_for_pyyaml_and_for_kubectl(best):
    text = best("yaml")
    for read in (yaml.safe_load(text), parse_documents(Source("best", text))[0].body):
        assert read == POINT
    assert json.dumps(yaml.safe_load(text)) == json.dumps(POINT | {"lr": 1.0})


def test_arguments_reach_a_command_as_they_reached_the_trial(best):
    expected = ["lr=1.0", "eps=1e-08", "n=3", "sizes=[64,32]"]
    expected += [f"{name}={text}" for name, text in TEXTS.items()]
    assert split_in_a_shell(best("args", parameterFormat="{name}={value}")) == expected


def test_arguments_are_spelt_as_the_command_spells_them(best):
    command = ["train", "--tag=${params.lr}", "+lr=${params.lr}", "--epsilon=${params.eps}"]
    command += ["-n", "${params.n}", "--sizes", "${params.sizes...}", "--m=${params.m:-0}"]
    expected = ["+lr=1.0", "--epsilon=1e-08", "-n", "3", "--sizes", "64", "32", "--on=no"]
    assert split_in_a_shell(best("args", command))[:8] == expected


@pytest.mark.parametrize("output", ["args", "yaml"])
def test_only_an_answer_is_on_stdout(server, sweeplet, output):
    server.experiment()
    assert sweeplet("best", "-o", output)[:2] == (1, "")
    best = {"trial": "exp-1", "value": 0.5, "parameters": {"x": 1}}
    server.experiment(status={"phase": "Running", "best": best})
    result = sweeplet("best", "-o", output)
    assert result.out in ("--x=1\n", "x: 1\n")
    assert "only the best so far" in result.err
