"""The command, run in this process against the server on loopback."""

import sys
from typing import NamedTuple

import pytest

from sweeplet.cli.main import main


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def sweeplet(server, monkeypatch, capsys):
    def sweeplet(*args):
        monkeypatch.setattr(sys, "argv", ["sweeplet", *map(str, args)])
        with pytest.raises(SystemExit) as exit:
            main()
        return Result(exit.value.code or 0, *capsys.readouterr())

    return sweeplet
