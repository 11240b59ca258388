"""The manual's step for Argo Workflows, judged as Argo's executor judges it."""

import re
from functools import reduce
from pathlib import Path

import pytest
import yaml

from tests.sim.world import grid, prints, template

PAGE = (Path(__file__).parents[2] / "docs/tasks/argo-workflows.md").read_text()
STEP = yaml.safe_load(PAGE.split("```yaml")[1].split("```")[0])["spec"]["templates"][1]


def look_up(body, path):
    def step(node, key):
        return node[int(key)] if isinstance(node, list) else (node or {}).get(key)

    return reduce(step, path.split("."), body)


def holds(selector, body):
    path, values = re.fullmatch(r"([\w.]+) (?:==|in) \(?([\w, ]+)\)?", selector).groups()
    return look_up(body, path) in values.split(", ")


def run_step(world):
    """Return the step's output, or else why it failed."""
    resource, jq = STEP["resource"], STEP["outputs"]["parameters"][0]["valueFrom"]["jqFilter"]
    ends = (resource["failureCondition"], resource["successCondition"])

    def read():
        return {"status": world.status().model_dump(mode="json", by_alias=True, exclude_none=True)}

    world.until(lambda: world.status().conditions and any(holds(end, read()) for end in ends))
    body = read()
    kinds = [condition["type"] for condition in body["status"]["conditions"]]
    assert kinds == ["Ready", "Stalled", "Finished", "Complete"]
    if holds(ends[0], body):
        return "failure condition"
    form = r'\(\.status \| select\(\.(\w+) == "(\w+)"\) \| \.(\S+)\) // error\(\.(\S+)\)'
    key, wanted, output, error = re.fullmatch(form, jq).groups()
    status = body["status"]
    return (status[key] == wanted and look_up(status, output)) or look_up(body, error)


@pytest.mark.slow
def test_the_manifest_runs_and_its_best_parameters_are_the_output(world):
    world.train_with(prints("loss=1"))
    world.apply(**yaml.safe_load(STEP["resource"]["manifest"])["spec"], search={})
    assert run_step(world) == world.finish().best.parameters


@pytest.mark.parametrize(
    ("spec", "exit_code", "why"),
    [
        ({}, 1, "No trial succeeded"),
        ({"constraints": [{"metric": "size", "max": 1}]}, 0, "No trial meets the constraints"),
        ({"template": template(args=["${params.typo}"])}, 0, "failure condition"),
        (
            {"search": {"warmStart": [{"experiment": "gone"}]}, "budget": {"trials": 1}},
            0,
            "failure",
        ),
    ],
)
def test_a_search_without_a_winner_fails_the_step(world, spec, exit_code, why):
    world.train_with(prints("loss=1 size=2", exit_code=exit_code))
    world.apply(**grid(1) | spec)
    assert why in run_step(world)


@pytest.mark.slow
@pytest.mark.parametrize("policy", [{"maxFailed": 0}, {"maxConsecutiveFailed": 1}])
def test_a_halt_fails_the_step_unless_a_running_trial_lifts_it(world, policy):
    async def train(process):
        await process.work(1 if process.params["x"] == 1 else 30)
        process.print("loss=0.5" if process.params["x"] == 2 else "")

    world.train_with(train)
    world.apply(**grid(2), parallelism=2, failurePolicy=policy)
    output = run_step(world)
    assert "maxFailed is 0" in output if "maxFailed" in policy else output == {"x": 2}
