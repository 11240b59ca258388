"""The page as one file: markup, styles, scripts, Plotly and the data."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from string import Template

from sweeplet.api.model import Json

_SCRIPTS = (
    *("dom.js", "patch.js", "place.js", "numbers.js", "cells.js", "excerpt.js", "summary.js"),
    *("failures.js", "plots.js", "highlight.js", "query.js", "search.js", "table.js", "trial.js"),
    *("sides.js", "compare.js", "experiments.js", "page.js"),
)


def render_page(state: Json, *, live: bool) -> str:
    """Return the page. A live one may ask its server for a new state."""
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
    """Return JSON with `<` escaped, so that no text can close the script element that holds it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _asset(name: str) -> str:
    return (files("sweeplet.report") / "assets" / name).read_text(encoding="utf-8")


@cache
def _plotly() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


@cache
def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
