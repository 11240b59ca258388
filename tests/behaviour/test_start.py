"""A restart among many Experiments, on an API server that queues what it cannot serve at once."""

import asyncio
from collections import Counter

import pytest

from sweeplet.controller.controller import Controller
from sweeplet.controller.leader_election import LeaderElection
from sweeplet.kube.api import EXPERIMENT, JOB, LEASE, TRIAL, Forbidden
from tests.sim.world import NAMESPACE, grid, prints, template


class BusyServer:
    """As under API Priority and Fairness, the Lease waits behind the same account's lists."""

    def __init__(self, api, monkeypatch, *, seats=5, list_seconds=2):
        self.lists, self.most_at_once = [], Counter()
        at_once, queue = Counter(), asyncio.Semaphore(seats)
        list_now, get_now = api.list, api.get

        async def wait(verb, seconds):
            at_once[verb] += 1
            self.most_at_once |= at_once
            try:
                async with queue:
                    await asyncio.sleep(seconds)
            finally:
                at_once[verb] -= 1

        async def list_slowly(kind, namespace, **selectors):
            self.lists.append((kind, namespace))
            await wait("list", list_seconds)
            async for page in list_now(kind, namespace, **selectors):
                yield page

        async def get_slowly(*args):
            await wait("get", 0.01)
            return await get_now(*args)

        monkeypatch.setattr(api, "list", list_slowly)
        monkeypatch.setattr(api, "get", get_slowly)


def leave_behind(world, count, **spec):
    """Stop the operator once so many Experiments have come to rest."""
    world.train_with(prints("loss=1"))
    names = [f"old-{number}" for number in range(count)]
    for name in names:
        world.apply(name, **spec)
    world.run(20)
    world.operator.stop()
    return names


def has_job(world, name):
    return world.store.find(JOB, NAMESPACE, name)


@pytest.mark.slow
@pytest.mark.parametrize("spec", [{}, {"suspend": True}], ids=["finished", "unfinished"])
def test_a_restart_holds_the_lease_and_serves_a_new_search_first(world, monkeypatch, spec):
    leave_behind(world, 20, **spec)
    operator = world.add_operator(identity="a")
    server = BusyServer(operator.api, monkeypatch)
    operator.start()
    world.run(3)
    first_term = operator.controller
    world.apply()
    world.until(lambda: has_job(world, "exp-1-1"), within=12)
    world.until(lambda: not first_term.queue_depth(), within=20)
    assert len(server.lists) < 20
    world.run(120)
    assert operator.controller is first_term
    assert server.most_at_once["list"] <= 4


@pytest.mark.slow
def test_among_many_new_experiments_requests_are_bounded_and_the_latest_goes_first(
    world, monkeypatch
):
    server = BusyServer(world.operator.api, monkeypatch)
    for number in range(80):
        world.apply(f"new-{number}")
    world.run(5)
    assert server.most_at_once["get"] == 64
    assert server.most_at_once["list"] <= 4
    world.apply()
    world.until(lambda: has_job(world, "exp-1-1"), within=20)


@pytest.mark.slow
def test_a_running_search_an_edit_and_a_retry_do_not_wait_for_finished_searches(world, monkeypatch):
    world.train_with(prints("", exit_code=1))
    world.apply("failed")
    world.finish("failed")
    world.apply("edited", suspend=True)
    leave_behind(world, 6)
    world.operator.start()
    world.apply("running", **grid(2))
    world.until(lambda: has_job(world, "running-1-1"))
    world.operator.stop()
    world.edit("edited", suspend=False)
    list_now = world.operator.api.list

    async def list_for_all_slowly(kind, namespace, **selectors):
        await asyncio.sleep(100 if kind == TRIAL and namespace is None else 0)
        async for page in list_now(kind, namespace, **selectors):
            yield page

    monkeypatch.setattr(world.operator.api, "list", list_for_all_slowly)
    world.operator.start()
    world.run(1)
    world.annotate(1, "failed", retry="true")
    world.run(20)
    assert {"running-2-1", "edited-1-1", "failed-1-2"} <= set(world.jobs())


@pytest.mark.slow
@pytest.mark.parametrize("lists_fail", [False, True], ids=["listed together", "listed alone"])
def test_what_befell_finished_searches_meanwhile_is_found(world, lists_fail):
    leave_behind(world, 8, **grid(2), parallelism=2)
    world.delete(TRIAL, "old-0-2")
    world.delete(EXPERIMENT, "old-1")
    world.annotate(1, "old-2", retry="true")
    writes = len(world.operator.api.writes)
    world.operator.api.fail("read", TRIAL, Forbidden("no"), seconds=lists_fail * 0.1)
    world.operator.start()
    world.run(20)
    assert world.status("old-0").trials.succeeded == 1
    assert world.is_finished("old-2")
    assert len(world.operator.controller.experiments()) == 7
    written = {name[:5] for _, _, name in world.operator.api.writes[writes:] if name}
    assert written == {"old-0", "old-2"}


def lead_with_one_controller(world):
    """As the real process does, it keeps its controller from one Lease to the next."""
    operator = world.operator
    operator.controller = controller = Controller(operator.api, now=world.loop.now)
    lease = LeaderElection(
        operator.api, namespace="ops", name="lease", identity="a", now=world.loop.now
    )
    operator.task = world.loop.create_task(lease.lead(controller.run, forget=controller.forget))
    return controller


@pytest.mark.slow
def test_a_lost_lease_costs_no_list_unless_another_operator_has_led(world, monkeypatch):
    leave_behind(world, 6)
    api = world.operator.api
    server = BusyServer(api, monkeypatch, list_seconds=0)
    controller = lead_with_one_controller(world)
    world.run(5)
    server.lists.clear()
    api.fail("replace", LEASE, Forbidden("no"), seconds=15)
    world.run(20)
    assert (server.lists, controller.queue_depth()) == ([(EXPERIMENT, None)], 0)

    lease = world.store.get(LEASE, "ops", "lease")
    world.store.change(LEASE, lease, {"spec": {"holderIdentity": "b"}})
    world.run(10)
    assert controller.experiments() == []
    world.run(20)
    assert (TRIAL, None) in server.lists
    assert len(controller.experiments()) == 6


@pytest.mark.slow
@pytest.mark.parametrize("way", [{}, {"workers": {}}], ids=str)
def test_a_search_goes_on_from_one_lease_to_the_next(world, way):
    world.operator.stop()
    lead_with_one_controller(world)
    world.apply(**grid(4), template=template(command=["train"]), **way)
    for _ in range(3):
        world.run(5)
        world.operator.api.fail("replace", LEASE, Forbidden("no"), seconds=15)
        world.run(15)
    world.finish()
    assert world.values() == [1, 2, 3, 4]
    assert {len(trial.status.attempts) for trial in world.trials()} == {1}
