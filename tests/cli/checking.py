"""`sweeplet check`, run on a manifest."""

import json

from typer.testing import CliRunner

from sweeplet.cli.main import app


def check(body, *args):
    text = body if isinstance(body, str) else json.dumps(body)
    return CliRunner().invoke(app, ["check", "-f", "-", *args], input=text, catch_exceptions=False)
