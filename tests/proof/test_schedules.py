import pytest

from tests.proof.faults import evict, refuse_pods
from tests.proof.schedules import Setup, check, play


def test_a_few_schedules():
    check(6, seed=99)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["TPE", "GP"])
def test_a_failure_teaches_the_sampler_though_its_retry_was_disrupted(sampler):
    play(Setup(sampler, 1, checkpoints=True), [(0.4, evict, 0), (0.1, refuse_pods, 1)])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_380_schedules(seed):
    check(95, seed=seed)


@pytest.mark.slow
def test_100_schedules_on_workers():
    check(100, seed=4, workers=True)


@pytest.mark.slow
def test_20_schedules_with_several_pods():
    check(20, seed=5, several_pods=True)
