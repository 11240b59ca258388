import pytest

from sweeplet.manifests.schema import SchemaError, parse_experiment
from tests.api.refusals import REFUSED
from tests.sim.world import manifest


def problems(body):
    with pytest.raises(SchemaError) as caught:
        parse_experiment(body)
    return [*map(str, caught.value.problems)]


def test_all_that_the_api_server_refuses_is_refused():
    for body, _ in REFUSED:
        assert problems(body)


def test_every_problem_is_named_once():
    body = manifest(
        parallelism="4",
        failure_policy={},
        parameters=[{"name": True, "type": "float", "min": 0, "max": 1}],
    )
    del body["kind"]
    assert problems(body) == [
        "kind: is required",
        "spec.failure_policy: unknown field. Did you mean failurePolicy?",
        "spec.parameters[0].name: must be text, not true. Put it in quotes",
        "spec.parameters[0].type: must be 'Float', 'Int' or 'Choice'",
        'spec.parallelism: must be a whole number, not "4". Remove the quotes',
    ]


def test_what_a_cluster_adds_is_accepted():
    body = manifest() | {"status": {"anything": 1}}
    body["metadata"] |= {"managedFields": [], "creationTimestamp": "2025-01-01T00:00:00Z"}
    assert parse_experiment(body).metadata.name == "exp"
