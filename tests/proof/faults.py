"""All that a schedule can do to a running search. Each takes the world and a small number."""

import asyncio
import contextlib
import math

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import ImportedResult
from sweeplet.kube.api import (
    EVENT,
    EXPERIMENT,
    JOB,
    POD,
    TRIAL,
    ApiError,
    Forbidden,
    Invalid,
    NotFound,
    Unreachable,
)
from sweeplet.results.earlier_results import EarlierResult
from sweeplet.results.importing import select_results
from sweeplet.workload.new_trial import build_manifest
from tests.sim import backup
from tests.sim.connection import LOG, MISHAPS
from tests.sim.world import template

SECONDS = (0.3, 2, 7, 25, 400)
GPUS = {"limits": {"nvidia.com/gpu": 2}}


def pick(items, n):
    """As a list of at most one, so that a fault with no target does nothing."""
    items = list(items)
    return [items[n % len(items)]] if items else []


def later(world, n, action, *args):
    world.loop.call_later(SECONDS[n % len(SECONDS)], action, *args)


def live_pods(world, n):
    pods = world.cluster.pods.values()
    return pick((p for p in pods if p.body["status"]["phase"] in ("Pending", "Running")), n)


# --- the cluster ---


def evict(world, n):
    for pod in live_pods(world, n):
        world.cluster.evict(pod)


def delete_pod(world, n):
    for pod in pick(world.cluster.pods.values(), n):
        pod.delete(force=n % 3 == 0)


def node_pressure(world, n):
    for pod in live_pods(world, n):
        pod.kill_by_kubelet("Evicted", "The node was low on memory", disruption=True)


def delete_job(world, n):
    for name in pick(world.jobs(), n):
        world.delete(JOB, name)


def suspend_job(world, n):
    for pod in (pod for pod in live_pods(world, n) if pod.job):
        world.store.change(JOB, pod.job, {"spec": {"suspend": True}})
        later(world, n, world.store.change, JOB, pod.job, {"spec": {"suspend": False}})


def refuse_pods(world, n):
    world.cluster.nodes[f"node{n % 2 + 1}"].refusals += 2


def cut_power(world, n):
    world.cluster.power_off(f"node{n % 2 + 1}")
    later(world, n, world.cluster.plug, f"node{n % 2 + 1}")


def unplug(world, n):
    world.cluster.unplug(f"node{n % 2 + 1}")
    later(world, n, world.cluster.plug, f"node{n % 2 + 1}")


def fill_quota(world, n):
    world.cluster.quota_is_full = True
    later(world, n, setattr, world.cluster, "quota_is_full", False)


def rotate_a_log(world, n):
    """Only a worker's: it repeats what it has said, and what was lost is run again."""
    for worker in pick((w for w in world.cluster.workers if not w.ended), n):
        worker.rotate_log()


def delay_an_end(world, n):
    for pod in pick((pod for pod in world.cluster.pods.values() if pod.is_running), n):
        pod.process.unreported_seconds = pod.process.sigterm_seconds = SECONDS[n % 4]


def limit_the_quota(world, n):
    world.cluster.pod_quota = n % 3 + 1
    later(world, n, setattr, world.cluster, "pod_quota", math.inf)


def hide_ended_peers(world, n):
    world.cluster.network.resets_connections = False
    later(world, n, setattr, world.cluster.network, "resets_connections", True)


def deny_pod_deletes(world, n):
    fail_for_a_while(world, n, "delete", [POD], (Forbidden, ApiError, Unreachable))


# --- the operator ---


def kill_operator(world, n):
    world.operator.stop()
    later(world, n, world.operator.start)


def spoil_a_write(world, n):
    api = world.operator.api
    api.mishaps[len(api.writes) + n // len(MISHAPS)] = MISHAPS[n % len(MISHAPS)]


def lag_a_watch(world, n):
    for watch in pick(world.operators[n % 3 % len(world.operators)].watches.values(), n):
        watch.lag = SECONDS[n % 3]
        later(world, 3, setattr, watch, "lag", 0.01)


def drop_events(world, n):
    watch = world.operator.watches[(EXPERIMENT, TRIAL, JOB, POD)[n % 4]]
    watch.broken = True
    later(world, n, watch.relist)


def lose_the_api_server(world, n):
    def come_back():
        world.operator.api.cut_off = False
        for watch in world.operator.watches.values():
            watch.relist()

    world.operator.api.cut_off = True
    later(world, n, come_back)


def fail_for_a_while(world, n, verb, kinds, errors):
    (kind,), (error,) = pick(kinds, n), pick(errors, n // len(SECONDS))
    world.operator.api.fail(verb, kind, error("not now"), seconds=SECONDS[n % len(SECONDS)])


def refuse_logs(world, n):
    fail_for_a_while(world, n, "read", [LOG], (Forbidden, ApiError, Unreachable))


def cut_logs(world, n):
    fail_for_a_while(world, n, "finish", [LOG], (ApiError, Unreachable))


def fail_reads(world, n):
    fail_for_a_while(world, n, "read", (EVENT, JOB, POD, TRIAL), (Forbidden, ApiError, Unreachable))


def deny_creates(world, n):
    fail_for_a_while(world, n, "create", (JOB, JOB, TRIAL, EVENT), (Invalid, Forbidden, ApiError))


def deny_updates(world, n):
    verb, kind = [("replace", TRIAL), ("replace", EXPERIMENT), ("delete", JOB)][n % 3]
    fail_for_a_while(world, n, verb, [kind], (Invalid, Forbidden))


def deny_queues(world, n):
    fail_for_a_while(world, n, "patch", [POD], (Forbidden, ApiError, Unreachable))


def start_a_second_operator(world, n):
    world.invariants.one_leader = False
    rival = world.add_operator()
    for watch in pick(rival.watches.values(), n):
        watch.lag = SECONDS[n % 3]
    rival.start()
    later(world, 3, rival.stop)


# --- the user ---


def edit(world, **patch):
    """A user waits for the Experiment to be back."""
    if world.restoring:
        world.loop.call_later(1, lambda: edit(world, **patch))
    else:
        world.edit(**patch)


def suspend(world, n):
    if not world.restoring:
        edit(world, suspend=True)
        later(world, n, lambda: edit(world, suspend=False))


def change_the_template(world, n):
    edit(world, template=template(command=["train"], args=[str(n)], resources=GPUS))


def break_the_template(world, n):
    if not world.restoring:
        edit(world, template=template(args=["${params.typo}"]))
        later(world, n, change_the_template, world, n)


def keep_other_jobs(world, n):
    edit(world, keepJobs=n % 3)


def switch_workers(world, n):
    edit(world, workers=[None, {}, {"maxTrials": 1}, {"maxTrials": 3}][n % 4])


def change_parallelism(world, n):
    edit(world, parallelism=n % 4 + 1)


def edit_the_search(world, change):
    """As `edit`, with a patch that depends on the spec."""
    if world.restoring:
        world.loop.call_later(1, edit_the_search, world, change)
    else:
        world.edit(**change(world.store.get(EXPERIMENT, "ml", "exp")["spec"]))


def move_the_bounds(world, n):
    def change(spec):
        x, *others = spec["parameters"]
        return {"parameters": [x | {"min": n % 3 + 1, "max": n % 4 + 3}, *others]}

    edit_the_search(world, change)


def add_or_change_a_choice(world, n):
    choice = {"name": "c", "type": "Choice", "values": [["a", "b"], ["b"], ["a"]][n % 3]}
    edit_the_search(
        world, lambda spec: {"parameters": [spec["parameters"][0], choice | {"default": "a"}]}
    )


def raise_the_fidelity(world, n):
    def change(spec):
        top = spec.get("fidelity", {}).get("max")
        return {"fidelity": {"max": max(top, 5 + n % 4)}} if top else {}

    edit_the_search(world, change)


def change_the_sampler(world, n):
    search = {"sampler": {"name": ("Random", "Sobol", "TPE")[n % 3]}}
    edit_the_search(
        world, lambda spec: {"search": search, "budget": spec.get("budget") or {"trials": 20}}
    )


def add_a_result(world, n):
    """The calls that `sweeplet add` makes."""
    if world.restoring:
        return
    experiment = Experiment.from_api(world.store.get(EXPERIMENT, "ml", "exp"))
    row = EarlierResult("line 2", {"x": n % 4 + 1}, ImportedResult(metrics={"loss": -n}))
    for trial in select_results(experiment, "runs.csv", [row], held=(), imported=0).new:
        if not world.store.find(TRIAL, "ml", trial.metadata.name):
            world.store.create(TRIAL, build_manifest(experiment, trial))


def annotate(world, n, **annotations):
    for trial in pick(world.trials(), n):
        world.annotate(trial.spec.number, **annotations)


def stop_a_trial(world, n):
    annotate(world, n, stop="true")


def retry_a_trial(world, n):
    annotate(world, n, retry="true")


def stop_and_retry_a_trial(world, n):
    stop_a_trial(world, n)
    later(world, n, retry_a_trial, world, n)


def delete_a_trial(world, n):
    """Not one that awaits adoption: a restore would wait for it until the user said otherwise."""
    owned = (t["metadata"].get("ownerReferences") for t in world.store.list(TRIAL))
    for trial in pick(world.trials() if not world.restoring and all(owned) else (), n):
        world.has_lost_a_point |= trial.spec.number > world.status().last_trial_number
        with contextlib.suppress(NotFound):
            world.delete(TRIAL, trial.metadata.name)


# --- a restore ---


def restore(world, n, calls):
    """Other faults go on meanwhile, and one of the calls is followed by a pause."""
    saved = backup.back_up(world)
    if world.restoring or not backup.is_whole(saved):
        return
    backup.lose_the_namespace(world)
    steps = calls(world, saved, backup.TRIALS_FIRST if n % 2 else backup.VELERO_ORDER)

    async def replay():
        for index, _ in enumerate(steps):
            await asyncio.sleep(SECONDS[n % 4] if index == n // 6 else 0.02)
        world.restoring = None

    world.restoring = world.loop.create_task(replay())


def restore_with_velero(world, n):
    restore(world, n, backup.velero)


def restore_from_an_archive(world, n):
    restore(world, n, backup.sweeplet_restore)


def orphan_and_apply(world, n):
    if world.restoring:
        return
    # A Trial that Velero left with no status would need the user's word that none is to come.
    saved = backup.back_up(world)
    restored = (t for t in saved[TRIAL] if "velero.io/restore-name" in t["metadata"]["labels"])
    if backup.is_whole(saved) and all(len(trial["status"]) > 1 for trial in restored):
        world.store.create(EXPERIMENT, backup.delete_keeping_trials(world))


HARMLESS = (
    *(evict, delete_pod, node_pressure, delete_job, suspend_job, refuse_pods, cut_power, unplug),
    *(fill_quota, kill_operator, spoil_a_write, lag_a_watch, drop_events, lose_the_api_server),
    *(start_a_second_operator, suspend, change_the_template, break_the_template, keep_other_jobs),
    *(refuse_logs, cut_logs, fail_reads, deny_creates, deny_updates),
    *(restore_with_velero, restore_from_an_archive, orphan_and_apply),
)
"""These may change nothing about the results."""

BLINDING = (
    *(kill_operator, spoil_a_write, lag_a_watch, drop_events, lose_the_api_server),
    *(start_a_second_operator, deny_updates, fail_reads),
)
"""Under these, a pod that is deleted may be gone before the operator has stored its end."""

ON_WORKERS = (rotate_a_log, deny_queues, switch_workers)
"""As harmless, in a search that has workers."""

ON_SEVERAL_PODS = (delay_an_end, limit_the_quota, hide_ended_peers, deny_pod_deletes)
"""As harmless, in a search whose trials have several pods."""

REORDERING = (
    change_parallelism,
    stop_a_trial,
    retry_a_trial,
    stop_and_retry_a_trial,
    delete_a_trial,
)
"""These change what a search that learns gets to see."""

EDITS = (
    add_a_result,
    move_the_bounds,
    add_or_change_a_choice,
    raise_the_fidelity,
    change_the_sampler,
)
"""These change what is searched, so that no run without them can be compared."""
