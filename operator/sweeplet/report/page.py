"""The page as one file: markup, styles, scripts, Plotly and the data."""

import base64
import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from string import Template

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import Trial
from sweeplet.report.origin import Origin
from sweeplet.report.view import build_page_view

_SCRIPTS = (
    *("dom.js", "patch.js", "place.js", "numbers.js", "cells.js", "excerpt.js", "summary.js"),
    *("failures.js", "plots.js", "highlight.js", "query.js", "search.js", "table.js", "trial.js"),
    *("sides.js", "compare.js", "experiments.js", "page.js"),
)


def render(
    experiment: Experiment,
    trials: Sequence[Trial],
    *,
    now: datetime | None = None,
    cluster_flags: str = "",
) -> str:
    """A report that works offline. `cluster_flags` goes at the end of the commands it suggests."""
    now = now or datetime.now(UTC)
    view = build_page_view([(experiment, trials)], (), now, Origin(cluster_flags))
    return render_page({"asOf": now.isoformat(), "view": view}, live=False)


def render_page(state: Json, *, live: bool) -> str:
    ours = "\n".join(map(_asset, _SCRIPTS))
    panels = (panel for report in state["view"]["reports"] for panel in report["panels"])
    plotly = _plotly() if live or any(panel["figure"] for panel in panels) else ""
    # Only these two scripts may run, whatever else should find its way into the page.
    policy = (
        f"default-src 'none'; script-src {_digest(plotly)} {_digest(ours)}; "
        "style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'; form-action 'none'"
    )
    return Template(_asset("page.html")).substitute(
        policy=policy + "; connect-src 'self'" * live,
        styles=_asset("page.css"),
        state=to_json(state | {"live": live}),
        plotly=plotly,
        scripts=ours,
    )


def to_json(value: Json) -> str:
    """With no `<`, so that no text can close or comment out the script element that holds it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _asset(name: str) -> str:
    return (files("sweeplet.report") / "assets" / name).read_text(encoding="utf-8")


@cache
def _plotly() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


@cache
def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
