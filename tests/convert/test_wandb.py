import math

import pytest

from sweeplet.api.spec import ExperimentSpec
from sweeplet.convert import ConversionError, convert
from sweeplet.manifests import Source
from sweeplet.search_space import build_scheduler

HEAD = "program: t.py\nmethod: bayes\nmetric: {name: loss}\nrun_cap: 5\n"


def converted(parameter="{values: [1, 2]}", more=""):
    text = f"{HEAD}parameters:\n  y: {parameter}\n{more}"
    conversion = convert(Source("f", text), name="sweep", image="i")
    return conversion.manifests[0]["spec"], "\n".join(conversion.warnings)


def floats(low, high, **more):
    return {"type": "Float", "min": pytest.approx(low), "max": pytest.approx(high), **more}


def ints(low, high, **more):
    return {"type": "Int", "min": low, "max": high, **more}


@pytest.mark.parametrize(
    ("text", "expected", "is_warned"),
    [
        ("min: 0, max: 1", ints(0, 1), False),
        ("min: 0.0, max: 1.0", floats(0, 1), False),
        ("distribution: log_uniform_values, min: 1e-5, max: 1", floats(1e-5, 1, log=True), False),
        ("distribution: log_uniform, min: -1, max: 0", floats(1 / math.e, 1, log=True), False),
        ("distribution: inv_log_uniform, min: -1, max: 0", floats(1, math.e, log=True), False),
        ("distribution: q_uniform, min: 0.12, max: 0.7, q: 0.1", floats(0.1, 0.7, step=0.1), True),
        ("distribution: q_log_uniform_values, min: 2, max: 9", ints(2, 9, log=True), True),
        ("distribution: q_log_uniform_values, min: 9, max: 64, q: 8", ints(8, 64, step=8), True),
        ("distribution: normal, mu: 5", floats(3, 7), True),
        ("values: [a, b], probabilities: [0.9, 0.1]", {"values": ["a", "b"]}, True),
        ("values: [true, null, [1, 2], 3]", {"values": ["True", "None", "[1, 2]", 3]}, False),
        ("parameters: {z: {value: n}}", {"name": "y.z", "values": ["n"]}, True),
    ],
)
def test_parameters(text, expected, is_warned):
    spec, warnings = converted(f"{{{text}}}")
    assert spec["parameters"] == [{"name": "y", "type": "Choice"} | expected]
    assert ("parameters.y." in warnings) == is_warned


@pytest.mark.parametrize(
    ("words", "command", "values"),
    [
        ("", ["python", "t.py", "${params}"], ["True", "False"]),
        ("'${args_no_equals}'", ["--y", "${params.y}"], ["True", "False"]),
        ("'${args_no_boolean_flags}'", ["${params.y...}"], [["--y"], []]),
        ("'${args_json}'", ["$(SWEEPLET_PARAMS)"], [True, False]),
        ("'${env}', 'A=${envvar:B}', $$", ["/usr/bin/env", "A=$(B)", "$$$"], [True, False]),
    ],
)
def test_commands(words, command, values):
    spec, _ = converted("{values: [true, false]}", f"command: [{words}]")
    assert spec["template"]["spec"]["containers"][0]["command"] == command
    assert spec["parameters"][0]["values"] == values


@pytest.mark.parametrize(
    ("settings", "bands"),
    [
        ("min_iter: 3", (3, 9, 27)),
        ("max_iter: 27, s: 2", (3, 9, 27)),
        ("max_iter: 5, s: 9", (1, 5)),
    ],
)
def test_the_rungs_are_the_sweeps_bands(settings, bands):
    spec, _ = converted(more=f"early_terminate: {{type: hyperband, {settings}}}")
    assert build_scheduler(ExperimentSpec.model_validate(spec)).rungs[:3] == bands


@pytest.mark.parametrize("name", ["Caf\u00e9s 2!", "Cafe\u0301s 2!"])
def test_the_name_is_made_a_dns_label(name):
    (manifest,) = convert(Source("f", f"{HEAD}name: {name}"), image="i").manifests
    assert manifest["metadata"] == {"name": "cafes-2"}


def test_what_is_not_used_is_reported():
    _, warnings = converted("{min: 1, max: 2, q: 3}", "project: p\n---\nkind: Secret")
    for what in ("parameters.y.q: has no equivalent", "project: has no", "line 9 is not an exp"):
        assert what in warnings


@pytest.mark.parametrize(
    ("parameter", "more", "message"),
    [
        ("{distribution: beta}", "", "beta has no equivalent"),
        ("{distribution: log_uniform, min: 1, max: 1000}", "", "takes exponents"),
        ("{min: 1}", "", "parameters.y.max: is required"),
        ("3", "", "parameters.y: must be an object"),
        ("{value: 1}", "command: ['${args_json_file}']", "args_json_file} has no equivalent"),
    ],
)
def test_refusals(parameter, more, message):
    with pytest.raises(ConversionError, match=message):
        converted(parameter, more)


@pytest.mark.parametrize(
    ("method", "text", "expected", "take"),
    [
        ("grid", "min: 10, max: 50, q: 20", ints(10, 30, step=20), None),
        ("grid", "min: 0.5, max: 3", floats(0.5, 2.5, step=1), None),
        ("random", "min: 10, max: 50, q: 20", ints(20, 40, step=20), None),
        ("bayes", "min: 9, max: 51, q: 20", ints(0, 60, step=20), "Best"),
    ],
)
def test_each_method_keeps_its_own_steps_and_value(method, text, expected, take):
    sweep = (
        HEAD.replace("bayes", method) + f"parameters: {{a: {{distribution: q_uniform, {text}}}}}"
    )
    spec = convert(Source("f", sweep), name="n", image="i").manifests[0]["spec"]
    assert spec["parameters"] == [{"name": "a"} | expected]
    assert spec["objectives"][0].get("take") == take


def test_a_renamed_parameter_is_passed_under_its_old_name():
    spec, warnings = converted(more="  +y: {value: 1}\ncommand: ['${args_no_hyphens}']")
    command = spec["template"]["spec"]["containers"][0]["command"]
    assert command == ["y=${params.y}", "+y=${params.y_2}"]
    assert "+y is now y_2" in warnings
