"""The calls that Velero, `sweeplet restore` and an orphaning delete make."""

from sweeplet.api.restore import build_restored
from sweeplet.kube.api import CONFIG_MAP, EXPERIMENT, JOB, POD, SERVICE, TRIAL, Conflict

VELERO_ORDER = (CONFIG_MAP, POD, SERVICE, EXPERIMENT, JOB, TRIAL)
TRIALS_FIRST = (TRIAL, CONFIG_MAP, EXPERIMENT, JOB, POD, SERVICE)


def is_made_again(body):
    """Velero skips completed Jobs, and pods that have ended or are being deleted."""
    status = body.get("status", {})
    if body["kind"] == "Pod":
        ending = "deletionTimestamp" in body["metadata"]
        return status["phase"] in ("Pending", "Running") and not ending
    return not (body["kind"] == "Job" and status.get("succeeded"))


def strip(body):
    """What Velero creates: no UID, owner or status, and a label of its own."""
    kept = {key: value for key, value in body["metadata"].items() if key in ("name", "annotations")}
    labels = body["metadata"].get("labels", {}) | {"velero.io/restore-name": "r"}
    made = {key: value for key, value in body.items() if key != "status"}
    return made | {"metadata": kept | {"labels": labels}}


def asks_for_status(body):
    return body["metadata"].get("annotations", {}).get("velero.io/restore-status") == "true"


def back_up(world):
    return {
        kind: sorted(
            (body | {"kind": kind.name} for body in world.store.list(kind)),
            key=lambda body: body["metadata"]["name"],
        )
        for kind in VELERO_ORDER
    }


def is_whole(backup):
    """The operator had caught up with the Trials. Otherwise a restore needs the user."""
    (experiment,), trials = backup[EXPERIMENT], backup[TRIAL]
    status = experiment["status"]
    last = status.get("lastTrialNumber", 0)
    counted = [trial for trial in trials if 0 < trial["spec"]["number"] <= last]
    return (
        last > 0
        and asks_for_status(experiment)
        and len(counted) == last - status["trials"]["deleted"]
        and all(len(trial["status"]) > 1 for trial in counted)
    )


def lose_the_namespace(world):
    """The volumes stay."""
    for kind in (EXPERIMENT, TRIAL, JOB, CONFIG_MAP, SERVICE, POD):
        for body in world.store.list(kind):
            world.store.delete(kind, "ml", body["metadata"]["name"], force=True)


def velero(world, backup, order=VELERO_ORDER, *, all_statuses=False):
    """A generator that makes one call at each step."""
    for kind in order:
        for body in filter(is_made_again, backup[kind]):
            made = _create(world, kind, strip(body))
            yield
            if made and kind in (EXPERIMENT, TRIAL) and (all_statuses or asks_for_status(body)):
                world.store.replace(kind, body | {"metadata": _name(body)}, status=True)
                yield


def sweeplet_restore(world, backup, order=(EXPERIMENT, TRIAL)):
    for kind in (each for each in order if each in (EXPERIMENT, TRIAL)):
        for body in backup[kind]:
            _create(world, kind, build_restored(body, backup[TRIAL]))
            yield


def replay(world, calls, *, pause=0.02):
    for _ in calls:
        world.run(pause)


def delete_keeping_trials(world, name="exp"):
    """Returns the manifest to apply again."""
    body = world.store.get(EXPERIMENT, "ml", name)
    world.store.change(EXPERIMENT, body, {"metadata": {"deletionTimestamp": world.loop.stamp()}})
    for kind in (TRIAL, JOB, CONFIG_MAP, SERVICE):
        for each in world.store.list(kind):
            owners = each["metadata"].get("ownerReferences", ())
            if any(owner["uid"] == body["metadata"]["uid"] for owner in owners):
                world.store.change(kind, each, {"metadata": {"ownerReferences": None}})
    world.delete(EXPERIMENT, name)
    return {key: body[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": _name(body)}


def _name(body):
    return {"name": body["metadata"]["name"], "namespace": "ml"}


def _create(world, kind, manifest):
    manifest = manifest | {"metadata": manifest["metadata"] | {"namespace": "ml"}}
    try:
        return (
            world.cluster.run_pod(manifest) if kind == POD else world.store.create(kind, manifest)
        )
    except Conflict:
        return None
