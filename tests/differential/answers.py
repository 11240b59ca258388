"""What every search must give, whatever its way of running and whatever has happened to it."""

from math import isclose

from tests.differential.manifest import EPOCHS, MILLICORES, POINTS, RUNG, STOPPING, find_last_epoch
from tests.differential.scripts.model import train_epoch


def list_errors(case, status, bodies, last_epoch):
    """Compare an ended search with the known answers. `last_epoch` is its `fidelity.max`."""
    trials = {body["spec"]["number"]: body for body in bodies if body["spec"]["number"]}
    if status["phase"] != "Succeeded":
        yield f"the search is {status['phase']}: {status.get('message')}"
    if (imported := len(bodies) - len(trials)) != (case.history == "warm"):
        yield f"{imported} results were imported"
    if any(each["reason"] == "Silent" for each in status.get("warnings", ())):
        yield "a trial is said to be silent"
    attempts = [each for body in trials.values() for each in body["status"].get("attempts", ())]
    if not any("longestSilence" in each for each in attempts):
        yield "no attempt has a pace for its peers to be compared with"
    yield from _check_usage(status, trials.values())
    yield from _check_points(case, trials, last_epoch)
    if case.scheduler == "folds":
        yield from _check_folds(case, status.get("best", {}), trials)
        return
    for number, body in trials.items():
        errors = _check_trial(case, trials, body, last_epoch)
        yield from (f"trial {number} {error}" for error in errors)
    yield from _check_winner(case, status.get("best"), trials, last_epoch)


def check_confirmation(case, status, bodies):
    """The best point must win, with the mean of two seeds that its rival had too."""
    specs = [body["spec"] for body in bodies if body["spec"].get("repeatFor") == "Confirmation"]
    if (len(specs), len({spec["seed"] for spec in specs})) != (4, 2):
        yield f"the repeats are {specs}: {status.get('message')}"
        return
    own = [spec for spec in specs if spec["parameters"]["x"] == min(POINTS)]
    mean = sum(_compute_value(case, {}, spec, find_last_epoch(case)) for spec in own) / 2
    if not (status["best"].get("repeats") == 2 and _is_same(status["best"]["value"], mean)):
        yield f"the winner is {status['best']}, not the mean {mean}: {status.get('message')}"


def compute_losses(trials, spec, last_epoch):
    """The loss after each epoch. Under PBT the first epochs are those of the ancestors."""
    losses = {0: 0}
    if parent := spec.get("parent"):
        losses = compute_losses(trials, trials[parent["number"]]["spec"], parent["fidelity"])
    for epoch in range(len(losses), last_epoch + 1):
        losses[epoch] = train_epoch(losses[epoch - 1], spec["parameters"]["x"], spec["seed"])
    return losses


def _compute_value(case, trials, spec, epoch):
    """The loss grows, so the best is that of the trial's own first epoch."""
    first = spec.get("parent", {}).get("fidelity", 0) + 1
    epoch = first if case.take == "Best" else epoch
    return compute_losses(trials, spec, epoch)[epoch]


def _check_usage(status, bodies):
    """The total has the hours of all the trials. It counts a worker in whole seconds."""
    own = [body["status"].get("usage", {}).get("cpuHours", 0) for body in bodies]
    total, rounding = status["usage"]["cpuHours"], 2 * MILLICORES / 1000 / 3600
    if not (any(own) and total >= sum(own) - rounding):
        yield f"the search has {total} CPU-hours, and its trials have {own}"


def _find_start(body):
    return body["spec"].get("parent", {}).get("fidelity", 0)


def _check_points(case, trials, last_epoch):
    if case.scheduler == "PBT":
        found = sorted(map(_find_start, trials.values()))
        expected = sorted(2 * [*range(0, last_epoch, RUNG)])
    else:
        found = sorted({body["spec"]["parameters"]["x"] for body in trials.values()})
        expected = sorted(POINTS)
    if found != expected:
        yield f"the trials are {found}, not {expected}"


def _check_folds(case, best, trials):
    """Each fold runs once and has its own seed. The best point has both, and the worst one."""
    values, seeds = {}, set()
    for number, body in trials.items():
        spec, status = body["spec"], body["status"]
        x, fold = spec["parameters"]["x"], spec.get("repeat", 0)
        values[x, fold] = value = _compute_value(case, trials, spec, EPOCHS)
        seeds.add((fold, spec["seed"]))
        if status.get("counters", {}).get("failures") or not _is_same(status.get("value"), value):
            yield f"trial {number} has {status.get('value')}, not {value}: {status.get('message')}"
    own = [value for (x, _), value in values.items() if x == min(POINTS)]
    if (len(values), len(seeds), len(own)) != (len(trials), 2, 2) or (max(POINTS), 1) in values:
        yield f"the folds are {sorted(values)}, with the seeds {sorted(seeds)}"
    elif best.get("repeats") != 2 or not _is_same(best["value"], sum(own) / 2):
        yield f"the winner is {best}, not the mean of {own}"


def _list_endings(case, body, last_epoch):
    """The right phases and epochs. Which of the middling points go on depends on timing."""
    if case.scheduler == "PBT":
        return {("Succeeded", _find_start(body) + RUNG)}
    x = body["spec"]["parameters"]["x"]
    if x == min(POINTS):
        return {("Succeeded", last_epoch)}
    if case.scheduler in STOPPING and x == max(POINTS):
        return {("Pruned", RUNG)}
    pruned_at = range(RUNG, last_epoch + 1) if case.scheduler in STOPPING else (RUNG, EPOCHS)
    pruned = {("Pruned", epoch) for epoch in pruned_at if case.scheduler != "unscheduled"}
    return {("Succeeded", EPOCHS), ("Succeeded", last_epoch), *pruned}


def _check_trial(case, trials, body, last_epoch):
    spec, status = body["spec"], body["status"]
    phase, epoch = status["phase"], status.get("step")
    if failures := status.get("counters", {}).get("failures"):
        yield f"was blamed for {failures} failures: {status.get('failure', {}).get('message')}"
    if (phase, epoch) not in _list_endings(case, body, last_epoch):
        yield f"is {phase} at epoch {epoch}"
        return
    if not _is_same(status.get("value"), value := _compute_value(case, trials, spec, epoch)):
        yield f"has the value {status.get('value')}, not {value}"
    losses, curve = compute_losses(trials, spec, last_epoch), status["curve"]
    for step, loss in zip(curve["steps"], curve["values"], strict=True):
        if not _is_same(loss, losses[step]):
            yield f"has {loss} at epoch {step} of its curve, not {losses[step]}"
    for rung in status.get("rungs", ()):
        value = _compute_value(case, trials, spec, rung["fidelity"])
        if not _is_same(rung.get("value"), value):
            yield f"has {rung.get('value')} at rung {rung['fidelity']}, not {value}"


def _check_winner(case, best, trials, last_epoch):
    values = {
        body["metadata"]["name"]: _compute_value(case, trials, body["spec"], last_epoch)
        for body in trials.values()
        if case.scheduler != "PBT" or _find_start(body) + RUNG == last_epoch
    }
    if not values or not best:
        yield "there is no winner"
        return
    name, value = min(values.items(), key=lambda each: each[1])
    if not (_is_same(values.get(best["trial"]), value) and _is_same(best["value"], value)):
        yield f"the winner is {best['trial']} with {best['value']}, not {name} with {value}"


def _is_same(found, expected):
    return found is not None and isclose(found, expected, rel_tol=1e-9)
