"""What a search does in a cluster, it does in a folder."""

import json
import sqlite3
from contextlib import closing

import pytest

from sweeplet.client import Client, SweepletError
from tests.local.project import Project, until
from tests.sim.world import manifest

pytestmark = pytest.mark.slow

RESUMING = """
    import os
    from pathlib import Path
    from sweeplet import trial

    def train():
        x, done, total = trial.param("x", 0), 0, 0
        if saved := trial.restore():
            # As Lightning and Transformers do, it has stored the whole path of a file.
            done, total = saved.step, int(Path((saved.path / "where").read_text()).read_text())
        for epoch in range(done + 1, trial.fidelity(1) + 1):
            total += x
            file = Path(os.environ["SWEEPLET_CHECKPOINT_DIR"], "total")
            file.write_text(str(total))
            with trial.save(epoch) as folder:
                (folder / "where").write_text(str(file))
            trial.report(epoch, loss=total)
            with open(os.environ["OUTSIDE"] + "/epochs", "a") as log:
                print(x, epoch, file=log)

    trial.serve(train)
"""
READS_X = "import os, sys, time\nx = int(sys.argv[1].partition('=')[2])\n"


def values(project):
    return {row["params.x"]: row["value"] for row in project.results()}


def test_one_command_gives_a_result_and_the_others_read_it(project):
    project.write("train.py", READS_X + "print('hello', x); print(f'loss={(x - 2) ** 2}')")
    run = ("run", "--minimize=loss", "--", "python", "train.py", "--x~int(1,3)")
    assert "Succeeded: 3/3 trials, best loss=0" in project.sweeplet(*run)
    assert not project.list_processes()
    best = json.loads(project.sweeplet("best", "-o", "json"))
    assert best["parameters"] == {"x": 2}
    assert project.sweeplet("logs", "best") == "hello 2\nloss=0\n"
    assert "loss=0\n" in project.sweeplet("reproduce", "best")
    assert "Wrote" in project.sweeplet("report")
    assert "unchanged" in project.sweeplet(*run)
    assert "no cluster" in project.sweeplet("status", "-n", "ml", code=2)


@pytest.mark.parametrize("way", [{}, {"workers": {"maxTrials": 1}}], ids=["pods", "workers"])
def test_asha_resumes_from_checkpoints_in_a_folder_with_an_odd_name(tmp_path, way):
    with Project(tmp_path / "it's $my (project)") as project:
        project.write("train.py", RESUMING)
        project.write_manifest(
            ["sh", "-c", "test -d ${trial.checkpointDir} && exec python train.py"],
            search={"sampler": {"name": "Grid"}, "scheduler": {"name": "ASHA"}},
            fidelity={"name": "epoch", "min": 1, "max": 3},
            checkpoints={"claimName": "mine", "keep": 1},
            **way,
        )
        project.sweeplet("run", "-f", "exp.json")
        assert values(project) == {1: 3, 2: 2, 3: 3}
        epochs = (project.outside / "epochs").read_text().splitlines()
        assert sorted(epochs) == ["1 1", "1 2", "1 3", "2 1", "3 1"]
        project.sweeplet("cp", "best", "model")
        assert (project.path / "model/total").read_text() == "3"


def test_pbt_children_start_from_their_parents(project):
    script = """
        from sweeplet import trial
        saved = trial.restore()
        done = saved.step if saved else 0
        with trial.save(trial.fidelity(1)) as folder:
            (folder / "model").touch()
        trial.report(trial.fidelity(1), loss=trial.param("x", 0.0), started_at=done)
    """
    project.write("train.py", script)
    project.write_manifest(
        ["python", "train.py"],
        parameters=[{"name": "x", "type": "Float", "min": 1, "max": 2}],
        search={"scheduler": {"name": "PBT", "population": 2, "interval": 1}},
        fidelity={"name": "epoch", "min": 1, "max": 2},
        metrics={"extra": ["started_at"]},
        budget={"trials": 4},
    )
    project.sweeplet("run", "-f", "exp.json")
    assert [row["metrics.started_at"] for row in project.results()] == [0, 0, 1, 1]


def test_failures_have_their_causes_and_retry_runs_them(project):
    script = """
x == 1 and {}["answer"]
if x == 2:
    hoard = bytes([1]) * 150_000_000
    time.sleep(0 if os.environ.get("FIXED") else 60)
os.remove(os.environ["SWEEPLET_TERMINATION_LOG"])
print(f"loss={x}")"""
    project.write("train.py", READS_X + script)
    project.write_manifest(container={"resources": {"limits": {"memory": "100Mi"}}})
    assert "sweeplet failures exp --local" in project.sweeplet("run", "-f", "exp.json", code=3)
    failures = project.sweeplet("failures")
    assert "KeyError: 'answer'" in failures
    assert "OutOfMemory" in failures
    assert "kubectl" not in failures
    project.write("train.py", READS_X + script.replace('{}["answer"]', "0"))
    project.sweeplet("retry", "exp", "--env=FIXED=1", "--memory=1Gi")
    assert values(project) == {1: 1, 2: 2, 3: 3}


def test_an_edit_never_reaches_a_running_search(project):
    project.write("src/model.py", "scale = 1")
    project.write(".gitignore", "data")
    project.write("data", "1")
    script = f"""
import model
print("loss =", x * model.scale * int(open("data").read()))
open("{project.path}/src/model.py", "w").write("scale = 100")
open("{project.path}/data", "w").write("100")"""
    project.write("train.py", READS_X + script)
    project.environment["PYTHONPATH"] = str(project.path / "src")
    project.write_manifest()
    project.sweeplet("run", "-f", "exp.json")
    assert values(project) == {1: 1, 2: 2, 3: 3}


@pytest.mark.parametrize("way", [{}, {"workers": {}}], ids=["pods", "workers"])
def test_trials_read_the_whole_folder_but_never_each_others_files(project, way):
    script = """
assert open("data/rows").read() + open("../outside/more").read() + open(".env").read() == "abc"
assert os.path.getsize("data/large") == 17_000_000
for name in ("result", "data/result", "runs/a/b/result"):
    open(name, "x").write(str(x))
os.chdir(os.environ["OUTSIDE"])
open(f"kept-{x}", "x")
print(f"loss={x}")"""
    project.write("train.py", READS_X + script)
    for name, text in {
        ".gitignore": "data/\nruns/",
        "runs/a/b/old": "",
        "data/rows": "a",
        "../outside/more": "b",
    }.items():
        project.write(name, text)
    project.write(".env", "c")
    (project.path / "data/large").write_bytes(bytes(17_000_000))
    for number in range(2100):
        (project.path / f"data/{number}").touch()
    project.write_manifest(parallelism=2, **way)
    project.sweeplet("run", "-f", "exp.json")
    assert values(project) == {1: 1, 2: 2, 3: 3}
    assert not list(project.path.glob("**/result"))
    assert len(list(project.outside.glob("kept-*"))) == 3


def test_a_worker_never_cleans_a_folder_of_the_users(project):
    script = """
        import os
        from sweeplet import trial
        os.chdir(os.environ["OUTSIDE"])

        def train():
            open(f"kept-{trial.param('x', 0)}", "w").close()
            trial.report(1, loss=trial.param("x", 0))

        trial.serve(train)
    """
    project.write("train.py", script)
    project.write_manifest(["python", "train.py"], workers={})
    project.sweeplet("run", "-f", "exp.json")
    assert len(list(project.outside.glob("kept-*"))) == 3


@pytest.mark.parametrize("way", [{}, {"workers": {}}], ids=["pods", "workers"])
def test_trials_that_write_a_large_old_file_get_one_each(project, way):
    script = "open('model', 'a').write('x' * x); print('loss =', os.path.getsize('model') % 10)"
    project.write("train.py", READS_X + script)
    project.write(".gitignore", "model\nhuge")
    (project.path / "model").write_bytes(bytes(17_000_000))
    with (project.path / "huge").open("wb") as sparse:
        sparse.truncate(2**30)
    project.write_manifest(parallelism=2, **way)
    assert "trials use your own huge," in project.sweeplet("run", "-f", "exp.json")
    assert values(project) == {1: 1, 2: 2, 3: 3}
    assert (project.path / "model").stat().st_size == 17_000_000


def test_each_running_trial_has_gpus_of_its_own(project):
    script = """
for gpu in os.environ["CUDA_VISIBLE_DEVICES"].split(","):
    os.mkdir(f"{os.environ['OUTSIDE']}/{gpu}")
met = os.environ["OUTSIDE"] + "-met"  # Two have run at once.
while len(os.listdir(os.environ["OUTSIDE"])) < 4 and not os.path.exists(met):
    time.sleep(0.05)
open(met, "w")
for gpu in os.environ["CUDA_VISIBLE_DEVICES"].split(","):
    os.rmdir(f"{os.environ['OUTSIDE']}/{gpu}")
print("loss=" + os.environ["CUDA_VISIBLE_DEVICES"].replace(",", ""))"""
    project.write("train.py", READS_X + script)
    project.environment["CUDA_VISIBLE_DEVICES"] = "4,5,6,7,8"
    run = ("run", "--minimize=loss", "--parallelism=3")
    command = ("--", "python", "train.py", "--x~int(1,3)")
    assert "this machine has 5" in project.sweeplet(*run, "--gpus=6", *command, code=1)
    project.sweeplet(*run, "--gpus=2", *command)
    assert [len(str(int(value))) for value in values(project).values()] == [2, 2, 2]


def test_a_program_runs_searches_and_then_leaves_the_folder_free(project):
    project.write("train.py", READS_X + "print(f'loss={x}')")
    with Client.local(project.path) as client:
        assert client.experiments() == []
        assert not (project.path / ".sweeplet").exists()
        search = client.run("python train.py --x~int(1,3)", minimize="loss", trials=2)
        client.wait(search, timeout=60)
        client.extend(search, trials=1)
        assert client.wait(search, timeout=60).status.best.value == 1
        another = ("run", "--minimize=loss", "--trials=1", "--", "echo", "loss=1")
        until(lambda: project.start(*another).wait() == 0)
        client.delete(search)
        assert len(client.experiments()) == 1


def test_edits_are_held_to_the_rules_of_the_crd(project):
    project.write_manifest(suspend=True)
    with Client.local(project.path) as client:
        client.apply(project.path / "exp.json")
        project.write_manifest(parameters=[{"name": "x", "type": "Choice", "values": [2**70]}])
        with pytest.raises(SweepletError, match=r"spec\.parameters: .*type"):
            client.apply(project.path / "exp.json")
        project.write_manifest(paralelism=2)
        with pytest.raises(SweepletError, match="Did you mean parallelism"):
            client.apply(project.path / "exp.json")


def test_what_needs_a_cluster_is_refused_by_name(project):
    first = {
        "name": "train",
        "image": "unused",
        "env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    pod = {
        "containers": [first, {"name": "proxy", "image": "unused"}],
        "initContainers": [{"name": "fetch", "image": "unused"}],
        "volumes": [{"name": "data", "emptyDir": {}}],
        "nodeSelector": {"pool": "spot"},
    }
    body = manifest(template={"spec": pod}, podsPerTrial=2, notify={"secretName": "slack"})
    project.write("exp.json", json.dumps(body))
    with Client.local(project.path) as client, pytest.raises(SweepletError) as refusal:
        client.apply(project.path / "exp.json")
    fields = [
        "containers[1]",
        "initContainers",
        "volumes",
        "volumeMounts",
        "env[0]",
        "podsPerTrial",
        "notify",
    ]
    assert [each for each in [*fields, "nodeSelector"] if each in str(refusal.value)] == fields
    assert not Client.check(project.path / "exp.json", local=True)["ok"]


def test_a_damaged_or_later_store_is_named_and_left_alone(project):
    project.write(".sweeplet/objects.db", "not a database, but long enough to be read as one")
    assert "objects.db: file is not a database" in project.sweeplet("status", code=1)
    (project.path / ".sweeplet/objects.db").unlink()
    with closing(sqlite3.connect(project.path / ".sweeplet/objects.db")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "a later Sweeplet" in project.sweeplet("status", code=1)


def test_code_names_the_folder_that_trials_see(project):
    project.write("src/train.py", "print(open('data/loss').read(), open('../outer').read())")
    for name, text in {"src/.gitignore": "data/", "src/data/loss": "loss=1", "outer": ""}.items():
        project.write(name, text)
    project.sweeplet(
        "run", "--minimize=loss", "--trials=1", "--code=src", "--", "python", "train.py"
    )


def test_changed_data_is_a_new_version_though_git_ignores_it(project):
    project.write("train.py", READS_X + "print('loss', '=', abs(x - int(open('goal').read())))")
    project.write(".gitignore", "goal")
    project.write("goal", "1")
    project.write_manifest()
    project.sweeplet("run", "-f", "exp.json")
    project.write("run.log", "as from tee")
    assert "unchanged" in project.sweeplet("run", "-f", "exp.json")
    assert values(project) == {1: 0, 2: 1, 3: 2}
    project.write("goal", "3")
    assert "invalidate exp outdated --local" in project.sweeplet("resume", "exp")
    assert "best loss=0" in project.sweeplet("invalidate", "exp", "outdated", "--rerun=3")
    assert project.sweeplet("best", "-o", "args").endswith("--x=3\n")
    assert "has no files of it" in project.sweeplet("best")
    assert "the archive lacks goal" in project.sweeplet("export")
    assert "sweeplet results exp --local" in project.sweeplet("stop", "exp", "9", code=1)


def test_this_machine_is_the_only_node_and_keeps_its_shared_memory(project):
    script = "import sys; sys.exit(f'RuntimeError: No CUDA GPUs are available {sys.argv[1][1:]}')"
    project.write_manifest(["python", "-c", script, "/dev/shm/x"], budget={"trials": 1})
    project.sweeplet("run", "-f", "exp.json", code=4)
    failures = project.sweeplet("failures")
    assert "NoUsableGPU" in failures
    assert "available dev/shm/x" in " ".join(failures.split())


def test_clean_deletes_files_though_nothing_runs_the_search(project):
    save = "open(os.environ['SWEEPLET_CHECKPOINT_DIR'] + '/model', 'w').close()\n"
    project.write("train.py", READS_X + save + "print(f'loss={x}')")
    project.sweeplet(
        "run", "--name=a", "--minimize=loss", "--", "python", "train.py", "--x~int(1,2)"
    )
    assert "Deleted the files of 1 trial" in project.sweeplet("clean", "a", "--keep=1")
    assert len([*project.path.glob(".sweeplet/**/model")]) == 1
