"""A function as a notebook would tune it, with real workers."""

import linecache
import re
import sys
import textwrap
from pathlib import Path

import pytest

from sweeplet.client import Client, ExperimentFailed

pytestmark = pytest.mark.slow
PAGE = Path(__file__).parents[2] / "docs/tasks/tuning-a-function.md"


@pytest.fixture
def run_cell(tmp_path, monkeypatch):
    """Runs a cell whose source is in no file, and returns the notebook's variables."""

    def run_cell(cell):
        cell, name = textwrap.dedent(cell), f"<cell-{len(linecache.cache)}>"
        monkeypatch.setitem(linecache.cache, name, (0, None, cell.splitlines(True), name))
        exec(compile(cell, name, "exec"), variables)
        return variables

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    variables = {"__name__": "__main__", "client": Client.local()}
    yield run_cell
    variables["client"].close()
    sys.modules.pop("beside", None)


def test_each_trial_has_its_declared_types_and_a_copy_of_everything(run_cell):
    Path("beside.py").write_text("seen = []")
    found = run_cell("""
        import cloudpickle, pickle
        import beside
        from sweeplet import trial
        class Model: ...
        seen = []
        def objective(x, shape, rate):
            seen.append(x), beside.seen.append(x)
            Model.calls = getattr(Model, "calls", 0) + 1
            assert (type(x), shape, type(rate)) == (int, (1, 2), float)
            assert pickle.dumps(Model()) and "sweeplet-function" in cloudpickle.__file__
            trial.report(3, loss=99)
            if x == 1:
                raise ValueError("no " + "ones")
            return {"loss": x, "calls": len(seen) + len(beside.seen) + Model.calls, "m": Model}
        space = {"x": "int(1,5)", "shape": [(1, 2)], "rate": [1.0]}
        search = client.tune(objective, space, minimize="loss", metric="calls", sampler="Grid")
    """)
    client, search = found["client"], found["search"]
    failed, *others = (each.status for each in client.trials(search))
    assert [(s.value, s.step, s.metrics["calls"]) for s in others] == [
        (x, 3, 3) for x in range(2, 6)
    ]
    assert any(status.attempts[-1].reused for status in others)
    assert not search.status.warnings
    assert re.fullmatch(r"ValueError: no ones \(<cell-\d+>:14\)", failed.failure.message)
    assert 'raise ValueError("no " + "ones")' in failed.failure.log


def test_what_git_ignores_comes_from_the_folder_in_code(run_cell):
    Path("sub").mkdir()
    for name, text in {"data": "9", "sub/data": "5", "sub/.gitignore": "data"}.items():
        Path(name).write_text(text)
    found = run_cell("""
        from pathlib import Path
        read = lambda x: float(Path("data").read_text())
        search = client.tune(read, {"x": [1, 2]}, minimize="loss", trials=1, code="sub")
    """)
    client, search = found["client"], found["search"]
    assert search.status.best.value == 5
    client.retry(search, 1)
    assert client.wait(search).spec.code == search.spec.code


def test_under_asha_a_returned_value_belongs_to_its_grant(run_cell):
    found = run_cell("""
        from sweeplet import trial
        data = __import__("random").randbytes(2**21)
        search = client.tune(
            lambda config: config["x"] + 3 / trial.fidelity(0) + 0 * len(data),
            {"x": [1, 2, 3]}, minimize="loss", sampler="Grid", scheduler="ASHA", fidelity="e=1..3",
        )
    """)
    best = found["client"].trials(found["search"])[0].status
    assert [(rung.fidelity, rung.value) for rung in best.rungs] == [(1, 4), (3, 2)]


@pytest.mark.parametrize(
    ("python", "complaint"),
    [(None, "^the function needs the module absent, "), ("3.8", "^the function comes from .* 3.8")],
)
def test_what_the_image_lacks_is_named_and_leaves_no_search(
    run_cell, monkeypatch, python, complaint
):
    if python:
        monkeypatch.setattr("sweeplet.operations.tune.package.PYTHON", python)
    with pytest.raises(ExperimentFailed, match=complaint):
        run_cell("""
            def objective(x):
                import absent
            client.tune(objective, {"x": [1, 2]}, minimize="loss")
        """)
    assert run_cell("")["client"].experiments() == []


def test_the_manuals_examples_run_and_a_sampler_of_ones_own_chooses_every_point(run_cell):
    first, _, recipe = re.findall(r"(?s)```python\n(.*?)```", PAGE.read_text())
    run_cell("client.close()")
    assert run_cell(first)["search"].status.trials.succeeded == 8
    for _ in ("run", "catch up"):
        found = run_cell(recipe)
        trials = found["client"].trials("mine")
        told = [(each.params, each.value) for each in found["study"].trials]
        assert [(each.spec.parameters, each.status.value) for each in trials] == told
