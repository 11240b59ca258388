"""An attempt on a worker finds the files that a pod of its own would find."""

import pytest

from sweeplet.protocol.pod import SCRIPT_RELOADED
from tests.runner.workers import attempt

LIST = "find . ../tmp -mindepth 1 | sort | xargs"


@pytest.fixture
def app(worker):
    for folder in ("app/src", "tmp"):
        (worker.root / folder).mkdir(parents=True)
    (worker.root / "app/src/config").write_text("as shipped")
    env = {"TMPDIR": f"{worker.root}/tmp", "HOME": f"{worker.root}/app"}
    worker.start(cwd="app", shared=["out/data/"], env=env)
    return worker.root / "app"


@pytest.mark.usefixtures("app")
def test_what_an_attempt_creates_is_gone_unless_it_is_shared(worker):
    make = "mkdir -p out/data out/run .cache; touch out/data/a out/run/b src/c .cache/d $TMPDIR/e"
    worker.run(attempt("a", f"{make}; ln -s src link"), attempt("b", LIST))
    kept = "./.cache ./.cache/d ./out ./out/data ./out/data/a ./src ./src/config"
    assert worker.output("b") == [kept]


@pytest.mark.parametrize("change", ["echo more >> src/config", "rm -r src"])
def test_a_worker_leaves_once_a_file_of_the_image_has_changed(worker, app, change):
    worker.tell(attempt("a", change), attempt("b", "true"))
    assert (worker.await_exit(), worker.events) == (0, ["begin a", "end a"])
    assert worker.output("a")[0].startswith(f"{SCRIPT_RELOADED}it changes {app}/src/config")


@pytest.mark.parametrize("folder", ["src", "."])
def test_nothing_is_removed_through_a_link_that_took_a_folders_place(worker, app, folder):
    (theirs := worker.root / "theirs/src/data").parent.mkdir(parents=True)
    theirs.touch()
    ours, target = (app / folder).resolve(), (theirs.parents[1] / folder).resolve()
    worker.tell(attempt("a", f"rm -r {ours}; ln -s {target} {ours}"), attempt("b", "true"))
    assert (worker.await_exit(), worker.events, theirs.exists()) == (0, ["begin a", "end a"], True)


@pytest.mark.slow
@pytest.mark.usefixtures("app")
def test_what_the_load_made_stays_for_as_long_as_the_script_does(worker):
    worker.script("""
        os.mkdir("loaded"); os.chdir("loaded"); open("data", "w")
        def train():
            print(*os.listdir(), trial.param("x", 0))
            os.mkdir("run"); os.chdir("run")
        trial.serve(train)
    """)
    command = [worker.python, "-S", "../train.py"]
    launches = [attempt(id_, command, params={"x": x}) for x, id_ in enumerate("ab")]
    ends = worker.run(*launches, attempt("c", command, reload=True), attempt("d", LIST))
    assert [end.get("reused") for end in ends] == [None, True, None, None]
    assert [worker.output(id_) for id_ in "abc"] == [["data 0"], ["data 1"], ["data 0"]]
    assert worker.output("d")[-1] == "./src ./src/config"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("load", "use", "name"),
    [
        ("x = os.environ['SWEEPLET_PARAMS']", "print(x)", "SWEEPLET_PARAMS"),
        ("x = os.environ['SWEEPLET_FIDELITY']", "trial.param('x', 0)", "SWEEPLET_FIDELITY"),
        (
            "os.chdir(os.environ['SWEEPLET_CHECKPOINT_DIR'])",
            "open('model', 'x'); trial.param('x', 0); trial.fidelity(1)",
            "SWEEPLET_CHECKPOINT_DIR",
        ),
    ],
)
def test_a_script_that_took_its_values_before_the_import_is_loaded_afresh(worker, load, use, name):
    source = f"import os\n{load}\nfrom sweeplet import trial\ndef f(): {use}\ntrial.serve(f)"
    launches = [
        attempt(
            id_,
            [worker.python, "-S", "-c", source],
            params={"x": x},
            env={"SWEEPLET_FIDELITY": str(x), "SWEEPLET_CHECKPOINT_DIR": "checkpoint"},
            checkpoint=f"{worker.root}/files/{id_}",
        )
        for x, id_ in enumerate("ab")
    ]
    assert [(end["code"], end.get("reused")) for end in worker.run(*launches)] == [(0, None)] * 2
    assert worker.output("b")[0].startswith(
        f"{SCRIPT_RELOADED}the served function does not read {name}"
    )
