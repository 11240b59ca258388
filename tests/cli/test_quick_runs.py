"""`sweeplet run` with flags and a command, and no manifest."""

import json

import pytest
import yaml

RUN = ("run", "--image", "python:3.12", "--minimize", "loss")
LR = "--lr~loguniform(1e-5,1e-1)"


@pytest.fixture
def preview(server, sweeplet, tmp_path):
    """The printed manifest, and the first trial that `check` makes of it."""

    def preview(*args):
        printed = sweeplet(*RUN, "--dry-run", *args)
        assert (printed.code, server.calls) == (0, []), printed.err
        (tmp_path / "kept.yaml").write_text(printed.out)
        checked = sweeplet("check", "-f", tmp_path / "kept.yaml", "-o", "json")
        assert (checked.code, checked.err) == (0, ""), checked.out
        (found,) = json.loads(checked.out)["experiments"]
        return yaml.safe_load(printed.out), found["firstTrial"]

    return preview


def test_flags_and_arguments_become_a_manifest(preview):
    flags = ["--maximize=acc", "--trials=5", "--parallelism=2", "--workers"]
    flags += ["--gpus=1", "--memory=8Gi", "--cpu=2"]
    searched = [LR, "-b~int(16, 64, 16)", "+model.p~uniform(-1,0.5)"]
    manifest, trial = preview(*flags, "--", "python", "src/Train_net.py", *searched)
    (container,) = manifest["spec"].pop("template")["spec"]["containers"]
    assert manifest["metadata"] == {"name": "train-net"}
    assert manifest["spec"] == {
        "objectives": [
            {"metric": "loss", "direction": "Minimize"},
            {"metric": "acc", "direction": "Maximize"},
        ],
        "parameters": [
            {"name": "lr", "type": "Float", "min": 1e-5, "max": 0.1, "log": True},
            {"name": "b", "type": "Int", "min": 16, "max": 64, "step": 16},
            {"name": "model.p", "type": "Float", "min": -1, "max": 0.5},
        ],
        "budget": {"trials": 5},
        "parallelism": 2,
        "workers": {},
    }
    assert container["resources"] == {
        "requests": {"cpu": "2", "memory": "8Gi"},
        "limits": {"memory": "8Gi", "nvidia.com/gpu": 1},
    }
    lr, b, p = trial["parameters"].values()
    assert trial["command"][2:] == [f"--lr={lr}", "-b", str(b), f"+model.p={p}"]


def test_other_arguments_reach_the_trial_as_typed(preview):
    texts = ["$", "$$", "$$$(A)", "$(SWEEPLET_SEED)", "${HOME}", "$${HOME}", "${paramsX}"]
    texts += ["~/data", "--data=~/x", "a~b", "~model.p", "y~log(x)", "a~int.txt"]
    texts += ["", "no", "010", "1e-3", "two\nlines ", "é\x85", "-n", "--trials", "--", "--help"]
    assert preview("python", *texts, LR)[1]["command"][1:-1] == texts


def test_placeholders_work_as_in_a_manifest(preview):
    typed = ["out/${trial.name}/$(A)$$", "${params.lr}", "$${trial.seed}", "$$${trial.seed}"]
    _, trial = preview("--name=exp", "train", *typed, LR)
    lr = str(trial["parameters"]["lr"])
    assert trial["command"][1:-1] == ["out/exp-1/$(A)$$", lr, "${trial.seed}", "$${trial.seed}"]


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("16, -2,0.5,1e-3,true,null", [16, -2, 0.5, 0.001, True, None]),
        ("010,no,3.10,1.0,1e3,True,NaN", ["010", "no", "3.10", "1.0", "1e3", "True", "NaN"]),
        ("""'a,b', "1","",it's,"$(X))" """, ["a,b", "1", "", "it's", "$(X))"]),
        ("[64,64],[1.0],f(1,2),1e999", [[64, 64], "[1.0]", "f(1,2)", "1e999"]),
    ],
)
def test_choices_keep_their_types_and_their_spelling(preview, typed, values):
    (parameter,) = preview("train", f"x~choice({typed})")[0]["spec"]["parameters"]
    assert json.dumps(parameter["values"]) == json.dumps(values)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["t", "--lr~logunifrom(1,2)"], "Did you mean loguniform(MIN,MAX)?"),
        (["t", "n~randint(1,2)"], "Did you mean int(MIN,MAX)?"),
        (["t", "--lr~0.1"], "After ~, write one of uniform"),
        (["t", "lr~uniform(0,"], "whole argument in single quotes"),
        (["t", "lr~uniform[0,1]"], "uniform(MIN,MAX)"),
        (["t", "--lr=uniform(0,1)"], "join the name and the distribution with ~"),
        (["sh", "-c", "t --lr~uniform(0,1)"], "an argument of their own"),
        (["t", "--lr~uniform(0,inf)"], "with two numbers"),
        (["t", LR, "--p~uniform(1,0)"], "--p~uniform(1,0): min must not be above max"),
        (["t", "--lr~loguniform(0,1)"], "min above zero"),
        (["t", "-n~int(0.5,2)"], "whole numbers"),
        (["t", "--a~choice()"], "a value is missing"),
        (["t", "--a~choice(x,x)"], "--a~choice(x,x): a value is listed twice"),
        (["t", "--a~choice([1,2])"], "Drop the square brackets"),
        (["t", "--a~choice('x,y)"], "must enclose the whole value"),
        (["t", LR, LR], "lr is searched twice"),
        (["t", LR, "${trial.sed}"], "the command: unknown placeholder ${trial.sed}"),
        (["t", "\udcff"], "not UTF-8"),
        (["--memory=8", "t", LR], "as in 512Mi or 8Gi"),
        (["--cpu=two", "t", LR], "as in 2 or 500m"),
        (["--name=My_Run", "t", LR], "--name: the name must be"),
        (["--trials=50001", "t", LR], "--trials: must be less"),
        (["--maximize=loss", "t", LR], "the same metric"),
        (["-f", "a.yaml"], "-f cannot go with --image, --minimize"),
        ([], "the command is missing"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(server, sweeplet, args, words):
    result = sweeplet(*RUN, *args)
    assert (result.code, result.out, server.calls) == (2, "", [])
    assert words in result.err


def test_the_same_search_goes_on_and_another_starts_afresh(server, sweeplet, monkeypatch):
    monkeypatch.setattr("sweeplet.cli.commands.run.watch", lambda *_: None)
    first = sweeplet(*RUN, "--", "python", "train.py", LR)
    (name,) = server.objects["experiments"]
    assert first == (0, f"experiment.sweeplet.dev/{name} created\n", "")
    again = sweeplet(*RUN, "--trials=30", "--memory=1Gi", "--", "python", "train.py", LR)
    assert f"{name} configured" in again.out
    assert "give it a new --name" in again.err
    assert server.objects["experiments"][name]["spec"]["budget"] == {"trials": 30}
    assert "created" in sweeplet(*RUN, "--", "python", "train.py", LR, "--epochs=2").out
