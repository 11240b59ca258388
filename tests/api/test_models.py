import re
from pathlib import Path

import pytest
import yaml
from pydantic import ValidationError

from sweeplet.api.experiment import Experiment
from sweeplet.api.search import Parameter
from tests.api.refusals import REFUSED
from tests.sim.world import manifest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(("body", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refusals(body, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        Experiment.model_validate(body)


@pytest.mark.parametrize("name", ["lr\0 x", "lr\n"])
def test_a_rule_sees_the_whole_of_a_string(name):
    with pytest.raises(ValidationError, match="must be letters"):
        Parameter(name=name, type="Choice", values=[1])


@pytest.mark.parametrize("prior", [False, "", {}, 0, 10**30, {"a": ["\0", 10**30]}])
def test_any_json_can_be_a_prior(prior):
    parameter = Parameter(name="a", type="Choice", values=[prior, 1], prior=prior)
    assert parameter.to_json()["prior"] == prior


@pytest.mark.parametrize("name", ["Upper", "-dash", "dash-", "a_b", "\ud800"])
def test_a_name_that_kubernetes_refuses_is_refused(name):
    with pytest.raises(ValidationError, match="lower-case letters"):
        Experiment.model_validate(manifest(name=name))


def nodes(schema, path):
    yield path, schema
    for name, child in schema.get("properties", {}).items():
        yield from nodes(child, f"{path}.{name}")
    if "items" in schema:
        yield from nodes(schema["items"], f"{path}[]")


def schemas(part):
    for path in sorted((ROOT / "crds").iterdir()):
        (version,) = yaml.safe_load(path.read_text())["spec"]["versions"]
        found = nodes(version["schema"]["openAPIV3Schema"]["properties"][part], part)
        yield from ((at, node) for at, node in found if not at.startswith("spec.template."))


@pytest.mark.slow
def test_kubectl_explain_has_words_for_every_field():
    fields = [*schemas("spec"), *schemas("status")]
    assert len(fields) > 150
    assert [at for at, node in fields if not at.endswith("[]") and "description" not in node] == []


def test_every_string_and_list_that_users_write_has_a_limit():
    sized = [(at, node) for at, node in schemas("spec") if node.get("type") in ("string", "array")]
    assert len(sized) > 30
    assert [at for at, node in sized if not node.keys() & {"maxLength", "maxItems", "enum"}] == []
