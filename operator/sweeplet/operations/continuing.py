"""What `run` does with its flags when the search that they name exists already."""

from collections.abc import Iterator
from contextlib import contextmanager

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import LOCAL_CLAIM
from sweeplet.api.spec import Checkpoints, ExperimentSpec
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment
from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.operations.stores import format_store_flag


@contextmanager
def continuing(caller: Caller, manifest: Json) -> Iterator[None]:
    """Let the manifest keep the search's store and webhook, and explain a refused edit."""
    try:
        live = find_experiment(caller.session, manifest["metadata"]["name"])
    except Missing:
        live = None
    if live:
        _keep_store(caller, live, manifest["spec"])
        if live.spec.notify:  # Nobody would notice that it had gone.
            manifest["spec"].setdefault("notify", live.spec.notify.to_json())
    try:
        yield
    except SweepletError as error:
        is_refusal = type(error) is SweepletError
        if live and is_refusal and (flag := _find_fixed_flag(live.spec, manifest["spec"])):
            raise SweepletError(
                f"{live.metadata.name} was started with {flag}, and only its most fidelity can be "
                "raised. Repeat that, or start afresh with a new --name"
            ) from None
        raise


def _keep_store(caller: Caller, live: Experiment, spec: Json) -> None:
    """A flag that is forgotten must not make paused trials train from the start."""
    if (store := live.spec.checkpoints) is None:
        return
    name, flag = live.metadata.name, format_store_flag(store)
    default = {"claimName": LOCAL_CLAIM} if caller.local_folder else None
    if spec.get("checkpoints") == default:
        spec["checkpoints"] = store.to_json()
        if live.spec.logs:
            spec.setdefault("logs", live.spec.logs.to_json())
        return
    new = format_store_flag(Checkpoints.model_validate(spec["checkpoints"]))
    if new != flag and live.status.best:
        caller.warn(
            f"{name} had {flag}. Its files stay there, and only new trials use {new}. "
            "To move them, use sweeplet export and sweeplet restore"
        )


def _find_fixed_flag(old: ExperimentSpec, new: Json) -> str | None:
    """Return the flag, as it was first given, that the new spec changes though it may not."""
    scheduler = old.search.scheduler and old.search.scheduler.name
    if scheduler != new.get("search", {}).get("scheduler", {}).get("name"):
        return f"--scheduler {scheduler}" if scheduler else "no --scheduler"
    was, now = old.fidelity, new.get("fidelity")
    if was is None:
        return "no --fidelity" if now else None
    if now and (now["name"], now["min"]) == (was.name, was.min) and now["max"] >= was.max:
        return None
    return f"--fidelity {was.name}={was.min}..{was.max}"
