"""What `tune` refuses, what it sends, and when it takes a function for the same one."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from sweeplet.client import SweepletError
from sweeplet.operations.tune.package import PYTHON

SPACE = {"lr": "uniform(0,1)"}
TOKEN = "hf_" + "aB3dE6gH9" * 4


def define(cell, file="<cell>", **variables):
    """Return `f` as a notebook's cell would define it."""
    variables |= {"__name__": "__main__"}
    exec(compile(textwrap.dedent(cell), file, "exec"), variables)
    return variables["f"]


@pytest.fixture
def tune(client, tmp_path, monkeypatch):
    def tune(cell, space=SPACE, **options):
        function = define(cell) if isinstance(cell, str) else cell
        return client.tune(function, space, **{"minimize": "loss", "wait": False} | options)

    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("MY_TOKEN", "open sesame")
    return tune


@pytest.mark.parametrize(
    ("cell", "options", "complaint"),
    [
        ("def f(lr, width): ...", {}, "missing a required argument: 'width'"),
        ("def f(): ...", {}, r"cannot take the parameters \(lr\)"),
        ("def f(lrs): ...", {}, "an argument for each"),
        ("def f(rate: float): ...", {}, "an argument for each"),
        ("def f(config, lr=0.1): ...", {}, "an argument for each"),
        ("def f(trial): ...", {}, "Optuna"),
        ("def f(lr): yield lr", {}, "no async or yield"),
        ("f = 3", {}, "not a Python function"),
        ("def f(lr): ...", {"space": {"lr": (0, 1)}}, r'space\[.lr.\].*"uniform\(0,1\)"'),
        ("def f(lr): ...", {"space": {"lr": [int]}}, "List names"),
        ("def f(lr): ...", {"space": {"lr": "uniform(1,0)"}}, r"space\[.lr.\]: min must"),
        ("def f(lr): ...", {"minimize": None}, 'minimize="loss"'),
        ("def f(lr): ...", {"n_trials": 3}, "no option n_trials"),
        ("def f(lr): ...", {"image": "python:3.9-slim"}, f"Python {PYTHON}, and .* Python 3.9"),
        ("rows = (x for x in 'a')\ndef g(): rows\ndef f(lr): g()", {}, "uses rows, which cannot"),
        (f"key = {TOKEN!r}\ndef f(lr): key", {}, "variable key seems to hold a Hugging"),
        ("db = {'password': 'hunter2x9'}\ndef f(lr): db", {}, "seems to hold a password"),
        ("import os\nh = ['a ' + os.getenv('MY_TOKEN')]\ndef f(lr): h", {}, r"of \$MY_TOKEN"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_sent(
    tune, server, cell, options, complaint
):
    with pytest.raises(SweepletError, match=complaint) as caught:
        tune(cell, **options)
    assert not server.writes
    assert TOKEN not in str(caught.value)


def test_a_secret_that_is_read_inside_or_allowed_is_no_obstacle(tune):
    search = tune("from os import environ\ndef f(config): environ['MY_TOKEN']")
    assert search.spec.template["spec"]["containers"][0]["image"] == f"python:{PYTHON}"
    tune(f"def f(lr): {TOKEN!r}", allow_secrets=True)


def test_the_same_function_goes_on_with_its_code_and_another_never_gets_its_results(tune, server):
    cell = "class A:\n    n = 1\ndata = [1]\ndef f(lr): return lr + A.n + data[0] + 1"
    first, again = tune(cell), tune(define(f"\n# Moved.\n{cell}", "<other>"), trials=40)
    assert (again.metadata.uid, again.spec.code) == (first.metadata.uid, first.spec.code)
    assert again.spec.budget.trials == 40
    edits = [cell.replace(old, old.replace("1", "2")) for old in ("n = 1", "[1]", "+ 1")]
    name = first.metadata.name
    assert len({name, *(tune(each).metadata.name for each in edits)}) == 4
    best = {"trial": f"{name}-1", "value": 1, "parameters": {"lr": 1}}
    server.update("experiments", name, status={"best": best})
    with pytest.raises(SweepletError, match="results of another function"):
        tune(edits[0], name=name)


def test_own_modules_and_files_count_but_notebooks_do_not(tune, monkeypatch):
    def name(**options):
        return tune("def f(lr):\n    import tuned_a", **options).metadata.name

    Path("tuned_a.py").write_text("import tuned_b\nRATE = 1")
    monkeypatch.syspath_prepend(Path.cwd())
    names = []
    for file in ("tuned_b.py", "tuned_b.py", "data.csv", "cells.ipynb"):
        Path(file).write_text(str(len(names)))
        names.append((name(), name(code=".")))
    assert [len(set(each)) for each in zip(*names, strict=True)] == [2, 3]
    Path("needs.txt").write_text("numpy")
    for options in ({}, {"code": "."}):
        search = tune("def f(lr): ...", requirements="needs.txt", **options)
        assert search.spec.requirements == "needs.txt"
    monkeypatch.setitem(sys.modules, "tuned_a", __import__("tuned_a"))
    sys.modules["tuned_a"].RATE = 2
    with pytest.warns(UserWarning, match="tuned_a.RATE has here"):
        name()


@pytest.mark.slow
def test_a_new_kernel_gives_the_same_digest(tmp_path):
    script = """
        import dataclasses, enum, functools, json, pathlib, sys, typing
        from random import gauss
        import numpy as np
        from sweeplet.operations.tune.pickling import write_pickle
        class Kind(enum.Enum):
            A, B = 1, 2
        @dataclasses.dataclass
        class Settings:
            kinds: typing.Any
        @functools.cache
        def square(x): return x * x
        data = Settings({Kind.A, Kind.B}), {"a", "b", ("c", 1)}, np.eye(300).T
        def f(x): return x in {"p", "q", "r"}, data, square(gauss(0, 1)), lambda: np.linalg
        print(json.dumps(write_pickle(f, pathlib.Path(sys.argv[1])).digest))
    """
    digests = set()
    for seed in (1, 2):
        (path := tmp_path / f"{seed}.py").write_text("\n" * seed + textwrap.dedent(script))
        command, env = [sys.executable, path, tmp_path / "out"], {"PYTHONHASHSEED": str(seed)}
        digests.add(json.loads(subprocess.check_output(command, env=os.environ | env)))
    assert len(digests) == 1
