"""What `sweeplet check` prints as text."""

import json
from collections.abc import Iterator

import typer

from sweeplet.api.model import Json
from sweeplet.cli.messages import note
from sweeplet.terminal_text import escape_unprintable, quote_for_shell

_STEPS_SHOWN = 8


def print_findings(result: Json, filename: str) -> None:
    for warning in result["warnings"]:
        note(f"warning: {filename}, {warning}")
    for title in result["passedOver"]:
        note(f"note: {title} is not a Sweeplet Experiment, and was passed over")
    for found in result["experiments"]:
        if not found["errors"]:
            typer.echo(f"{found['object']} is valid.")
            for label, text in (*_format_search(found), *_format_log(found.get("log"))):
                typer.echo(f"  {label + ':':<12}{escape_unprintable(text)}")
        for warning in found.get("warnings", ()):
            note(f"warning: {found['object']}: {warning['reason']}: {warning['message']}")
        for error in (*found["errors"], *found.get("log", {}).get("errors", ())):
            note(f"error: {found['object']}: {error}")
    if result["ok"]:
        typer.echo(result["unchecked"])


def _format_search(found: Json) -> Iterator[tuple[str, str]]:
    yield "Sampler", found["sampler"]
    if found["budget"]:
        yield "Budget", ", ".join(f"{key}: {value}" for key, value in found["budget"].items())
    if grid := found.get("grid"):
        yield "Grid", f"points: {grid['points']}, trials: {grid['trials']}"
    if "repeats" in (scheduler := found.get("scheduler", {})):
        yield "Scheduler", f"ASHA, which gives contenders up to {scheduler['repeats']} repeats"
    elif scheduler:
        fidelity, rungs = scheduler["fidelity"], ", ".join(map(str, scheduler["rungs"]))
        where = f"with rungs at {fidelity['name']} {rungs}"
        since = f"from {fidelity['name']} {fidelity['min']} on"
        yield "Scheduler", f"{scheduler['name']}, {where if rungs else since}"
    trial = found["firstTrial"]
    yield "Image", str(trial["image"])
    yield "Trial 1", json.dumps(trial["parameters"], ensure_ascii=False)
    entrypoint = ["<the image's entrypoint>"] if trial["followsEntrypoint"] else []
    yield "Command", " ".join([*entrypoint, *map(quote_for_shell, trial["command"])])
    if not trial["seedIsFixed"]:
        yield "Seed", "chosen in the cluster, so random values will differ. search.seed fixes it"


def _format_log(log: Json | None) -> Iterator[tuple[str, str]]:
    if log is None:
        return
    for name, value in log["objectives"].items():
        if value is not None:
            yield "Result", f"{name}={value}"
    if log["latest"]:
        yield "Latest", ", ".join(f"{name}={value}" for name, value in log["latest"].items())
    if steps := [f"{step}: {value}" for step, value in log["curve"]]:
        if len(steps) > _STEPS_SHOWN:
            steps[_STEPS_SHOWN // 2 : -_STEPS_SHOWN // 2] = ["..."]
        yield "Steps", ", ".join(steps)
    for pattern, line in log["matches"].items():
        yield "Rule", f"{pattern} matches: {line}"
    if log["unread"]:
        yield "Not read", ", ".join(log["unread"])
    if log["unread"] or log["namesSeen"]:
        yield "Names seen", ", ".join(log["namesSeen"]) or "none"
