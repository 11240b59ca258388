"""`${trial.paramsFile}` and `metrics.file`, under a real runner."""

import json

import pytest
import yaml

from sweeplet.protocol.metric_summary import MAX_FILE_BYTES, Span
from sweeplet.protocol.pod import METRICS_READ, METRICS_UNCHANGED
from tests.runner.workers import attempt


def wanted(path="m.csv"):
    query = {"path": str(path), "metrics": ["loss"], "step": "epoch"}
    return {"SWEEPLET_WANTED_METRICS": json.dumps(query)}


def find_summary(lines):
    (line,) = (line for line in lines if line.startswith(METRICS_READ))
    return json.loads(line.removeprefix(METRICS_READ))


def test_json_and_yaml_readers_agree_on_the_parameters(pods):
    odd = ["1e-05", 'a"\\', "é\x7f\x85\u2028😀", "no", None, True, 3, -1e22, 2.5e-7, {"a.b": 1e-9}]
    path = pods.root / "params/p.json"
    parameters = json.dumps({"opt.lr": 1e-5, "opt.adam.eps": 1e-8, "odd": odd})
    env = {"SWEEPLET_PARAMS": parameters, "SWEEPLET_PARAMS_FILE": str(path)}
    _, text, _ = pods.run(["cat", path], env=env)
    expected = {"opt": {"lr": 1e-5, "adam": {"eps": 1e-8}}, "odd": odd}
    assert json.loads(text) == yaml.safe_load(text) == expected


def test_a_script_that_reads_its_parameters_as_it_loads_gets_each_attempts_own(worker):
    command = worker.script("""
        import json
        x = json.load(open(sys.argv[1]))["x"]
        trial.serve(lambda: print("saw", x, len(os.listdir("params"))))
    """)
    for x in "ab":
        path = f"{worker.root}/params/params-{x}.json"
        worker.run(
            attempt(x, [*command, path], params={"x": x}, env={"SWEEPLET_PARAMS_FILE": path})
        )
        assert f"saw {x} 1" in worker.output(x)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("true", "is from before this attempt"),
        ("cat m.csv; : >> m.csv; chmod 600 m.csv", "is from before this attempt"),
        ("echo 2, >> m.csv", "has no new value of loss"),
        ("rm m.csv", "does not exist"),
        ("rm m.csv; mkfifo m.csv", "cannot be read: it is not a regular file"),
        ("echo '{\"loss\": ' > m.csv", "is malformed"),
        (f"truncate -s {MAX_FILE_BYTES + 1} m.csv", "is larger than 16 MiB"),
    ],
)
def test_a_file_that_gives_no_result_is_named(pods, script, problem):
    (pods.root / "m.csv").write_text("epoch,loss\n1,0.5\n")
    code, out, _ = pods.run(script, env=wanted())
    assert code == 0
    assert f"{pods.root}/m.csv {problem}" in find_summary(out.splitlines())["problem"]


@pytest.mark.parametrize(("old", "new"), [("loss\n0.5", "loss\n0.55"), ('{"lo', '{"loss":0.55}')])
def test_a_new_file_may_begin_like_the_old(pods, old, new):
    (pods.root / "m.csv").write_text(old)
    _, out, _ = pods.run(f"echo '{new}' > m.csv", env=wanted())
    assert find_summary(out.splitlines())["last"] == {"loss": 0.55}


def test_a_crash_and_another_rank_say_nothing_of_the_file(pods):
    assert pods.run("exit 3", env=wanted()) == (3, "", "")
    assert pods.run("true", env=wanted() | {"SWEEPLET_RANK": "1"}) == (0, "", "")


def test_a_resumed_attempt_keeps_the_rows_in_its_own_directory(pods):
    (pods.root / "m.csv").write_text("epoch,loss\n1,0.1\n")
    env = wanted() | {"SWEEPLET_CHECKPOINT_DIR": str(pods.root)}
    _, out, _ = pods.run("printf dots >&2; echo 2,0.5 >> m.csv", env=env, attempt=2)
    assert find_summary(out.splitlines())["curve"] == [[1, 0.1], [2, 0.5]]


@pytest.mark.parametrize(
    ("script", "directory", "is_kept"),
    [
        ("echo 2,0.5 >> m.csv", ".", True),
        ("printf 'epoch,loss\\n2,0.5\\n' > m.csv", ".", False),
        ("printf 'epoch,loss\\n1,0.10\\n2,0.5\\n' > m.csv", ".", True),
        ("printf 'epoch,loss\\n1,0.05\\n2,0.5\\n' > m.csv", ".", False),
        ("echo 2,0.5 >> m.csv", "elsewhere", False),
    ],
)
def test_only_a_file_that_grows_in_the_checkpoint_directory_is_kept(
    pods, script, directory, is_kept
):
    (pods.root / "m.csv").write_text("epoch,loss\n1,0.1\n")
    env = wanted() | {"SWEEPLET_CHECKPOINT_DIR": str(pods.root / directory)}
    _, out, _ = pods.run(script, env=env, attempt=2)
    assert find_summary(out.splitlines())["is_kept"] == is_kept


def test_a_file_that_an_evicted_attempt_finished_is_passed_on_as_unchanged(pods):
    (pods.root / "m.csv").write_text("epoch,loss\n1,0.1\n2,0.5\n")
    _, out, _ = pods.run("true", env=wanted() | {"SWEEPLET_CHECKPOINT_DIR": str(pods.root)})
    assert json.loads(out.removeprefix(METRICS_UNCHANGED))["curve"] == [[1, 0.1], [2, 0.5]]


@pytest.mark.slow
@pytest.mark.parametrize("first", ["true", "echo 2,0.7 >> m.csv"])
def test_a_parents_rows_are_never_the_childs_whatever_its_first_attempt_wrote(pods, first):
    (pods.root / "m.csv").write_text("epoch,loss\n1,0.1\n")
    own = {"CHECKPOINT_DIR": str(pods.root), "INHERITS": "1", "TRIAL": "exp-5"}
    env = wanted() | {f"SWEEPLET_{name}": value for name, value in own.items()}
    pods.run(f"{first}; exit 143", env=env)
    _, out, _ = pods.run("echo 3,0.9 >> m.csv", env=env, attempt=2)
    lowest = 0.9 if first == "true" else 0.7
    assert find_summary(out.splitlines())["extremes"]["loss"] == [lowest, 0.9]


@pytest.mark.slow
def test_a_history_that_a_child_writes_anew_leaves_out_its_parents_part(pods):
    (pods.root / "m.csv").write_text('{"epoch": [1], "loss": [0.1]}')
    own = {"CHECKPOINT_DIR": str(pods.root), "INHERITS": "1", "TRIAL": "exp-5"}
    env = wanted() | {f"SWEEPLET_{name}": value for name, value in own.items()}
    pods.run("""echo '{"epoch": [1, 2], "loss": [0.1, 0.7]}' > m.csv; exit 143""", env=env)
    script = """echo '{"epoch": [1, 2, 3], "loss": [0.1, 0.7, 0.9]}' > m.csv"""
    summary = find_summary(pods.run(script, env=env, attempt=2)[1].splitlines())
    assert summary["extremes"]["loss"] == [0.7, 0.9]
    assert Span(*summary["spans"]["loss"]).carries_on


@pytest.mark.slow
def test_a_child_that_goes_back_to_its_parents_rows_has_none_of_them(pods):
    (pods.root / "m.csv").write_text("epoch,loss\n1,0.1\n")
    own = {"CHECKPOINT_DIR": str(pods.root), "INHERITS": "1", "TRIAL": "exp-5"}
    env = wanted() | {f"SWEEPLET_{name}": value for name, value in own.items()}
    pods.run("echo 2,0.7 >> m.csv; exit 143", env=env)
    _, out, _ = pods.run("printf 'epoch,loss\\n1,0.1\\n2,\\n' > m.csv", env=env, attempt=2)
    assert "has no new value of loss" in find_summary(out.splitlines())["problem"]


def test_a_script_that_keeps_the_file_open_is_ended_before_the_file_is_read(any_worker):
    worker = any_worker
    command = worker.script("""
        file = open("m.csv", "w")
        trial.serve(lambda: file.write("epoch,loss\\n1,%s\\n" % trial.param("x", 0)))
    """)
    worker.run(*(attempt(x, command, params={"x": int(x)}, env=wanted()) for x in "12"))
    assert [find_summary(worker.output(x))["last"]["loss"] for x in "12"] == [1, 2]
    assert "keeps metrics.file open" in worker.output("2")[0]


def test_a_worker_takes_only_what_each_attempt_has_written(worker):
    command = worker.script("""
        def train():
            if mode := trial.param("mode", ""):
                with open("m.csv", mode) as file:
                    file.write("epoch,loss\\n1,%s\\n" % trial.param("loss", 0))
        trial.serve(train)
    """)
    steps = {"a": ("w", 1), "b": ("w", 1), "c": ("a", 3), "d": ("", 0)}
    worker.run(
        *(
            attempt(id_, command, params={"mode": mode, "loss": loss}, env=wanted())
            for id_, (mode, loss) in steps.items()
        )
    )
    *read, stale = (find_summary(worker.output(id_)) for id_ in steps)
    assert [each["extremes"]["loss"] for each in read] == [[1, 1], [1, 1], [3, 3]]
    assert "is from before this attempt" in stale["problem"]
