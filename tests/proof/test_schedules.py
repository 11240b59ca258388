import pytest

from tests.proof.faults import (
    change_the_template,
    delete_a_trial,
    delete_pod,
    drop_events,
    evict,
    fail_reads,
    lose_the_api_server,
    refuse_pods,
    restore_from_an_archive,
    restore_with_velero,
    start_a_second_operator,
)
from tests.proof.schedules import Setup, check, play


def test_a_few_schedules():
    for seed in range(4):
        check(seed)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["TPE", "GP"])
def test_a_failure_teaches_the_sampler_though_its_retry_was_disrupted(sampler):
    play(Setup(sampler, 1, checkpoints=True), [(0.4, evict, 0), (0.1, refuse_pods, 1)])


@pytest.mark.slow
def test_a_lagging_watch_does_not_bring_back_a_trial_that_a_restore_has_replaced():
    restores = [(3.2, restore_with_velero, 14), (8.4, restore_from_an_archive, 34)]
    play(Setup(), [(3, start_a_second_operator, 37), *restores])


@pytest.mark.slow
def test_an_error_at_the_start_of_a_restore_does_not_displace_the_saved_status():
    faults = [(0.4, delete_a_trial, 0), (0, fail_reads, 1), (0.02, restore_from_an_archive, 0)]
    play(Setup(checkpoints=True), faults)


@pytest.mark.slow
def test_a_job_goes_though_the_watch_missed_the_deletion_of_its_pod():
    faults = [(0, evict, 0), (0, evict, 0), (5, lose_the_api_server, 0), (0, delete_pod, 0)]
    play(Setup("Random", 3, checkpoints=True, sigterm_exit_code=143), faults)


@pytest.mark.slow
def test_a_finished_search_counts_no_more_hours_though_the_watch_missed_a_pods_end():
    setup = Setup("LongGrid", 2, True, 143, workers=True, epoch_seconds=0.1)
    play(setup, [(1.7, drop_events, 3), (1.7, evict, 0)])


@pytest.mark.slow
def test_a_pod_whose_end_the_watch_missed_counts_no_longer_than_it_ran():
    on_workers = Setup("LongGrid", 3, False, 143, workers=True, epoch_seconds=0.1)
    play(on_workers, [(0.02, drop_events, 59)])
    faults = [(5, change_the_template, 58), (1, start_a_second_operator, 2), (0.4, drop_events, 3)]
    play(Setup("ASHA", 1, True, 143, pods=2), faults)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(4, 200, 28))
def test_200_schedules(first):
    for seed in range(first, first + 28):
        check(seed)
