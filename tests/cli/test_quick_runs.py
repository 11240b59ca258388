"""`sweeplet run` with flags and a command, and no manifest."""

import json

import pytest
import yaml

from tests.client.server import Refusal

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


def test_the_images_entrypoint_can_be_kept(preview, sweeplet):
    manifest, trial = preview("--keep-entrypoint", "--claim=c", "--", "python", "train.py", LR)
    assert (trial["followsEntrypoint"], trial["command"][:2]) == (True, ["python", "train.py"])
    assert manifest["spec"]["logs"] == {"keep": False}
    for flag in ("--workers", "--code=."):
        refused = sweeplet(*RUN, "--keep-entrypoint", flag, "--", "python", "train.py", LR)
        assert (refused.code, "start the command with" in refused.err) == (2, True)


def test_flags_and_arguments_become_a_manifest(preview):
    flags = ["--maximize=acc", "--trials=5", "--parallelism=2", "--workers"]
    flags += ["--gpus=1", "--memory=8Gi", "--cpu=2", "--notify=slack"]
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
        "notify": {"secretName": "slack"},
    }
    assert container["resources"] == {
        "requests": {"cpu": "2", "memory": "8Gi"},
        "limits": {"memory": "8Gi", "nvidia.com/gpu": 1},
    }
    lr, b, p = trial["parameters"].values()
    assert trial["command"][2:] == [f"--lr={lr}", "-b", str(b), f"+model.p={p}"]


def test_a_scheduler_gets_its_fidelity_a_store_and_a_place(preview):
    flags = ["--scheduler=asha", "--fidelity=epoch=1..27", "--sampler=tpe", "--claim=runs"]
    flags += ["--metric=acc", "--timeout=2h", "--node-selector=example.com/pool=gpu"]
    flags += ["--env=B=$(A)=1", "--env=A=${trial.seed}"]
    words = ["train", "${trial.fidelity}", "${trial.checkpointDir}", "-n~logint(1,512)"]
    manifest, trial = preview(*flags, "--", *words)
    pod = manifest["spec"].pop("template")["spec"]
    assert manifest["spec"] == {
        "objectives": [{"metric": "loss", "direction": "Minimize"}],
        "parameters": [{"name": "n", "type": "Int", "min": 1, "max": 512, "log": True}],
        "budget": {"trials": 20},
        "search": {"sampler": {"name": "TPE"}, "scheduler": {"name": "ASHA"}},
        "fidelity": {"name": "epoch", "min": 1, "max": 27},
        "metrics": {"extra": ["acc"]},
        "timeouts": {"run": "2h"},
        "checkpoints": {"claimName": "runs"},
        "logs": {"keep": True},
    }
    assert pod["nodeSelector"] == {"example.com/pool": "gpu"}
    assert [each["value"] for each in pod["containers"][0]["env"]] == ["${trial.seed}", "$$(A)=1"]
    assert trial["command"][1] == "1"
    assert trial["command"][2].startswith("/")


def test_pbt_breeds_after_the_least_fidelity_and_runs_all_its_generations(preview):
    flags = ["--scheduler=pbt", "--fidelity=epoch=5..50", "--url=s3://b/p", "--no-logs"]
    spec = preview(*flags, "train", LR)[0]["spec"]
    assert spec["search"] == {"scheduler": {"name": "PBT", "interval": 5}}
    assert ("budget" in spec, spec["logs"]) == (False, {"keep": False})


def test_other_arguments_reach_the_trial_as_typed(preview):
    texts = ["$", "$$", "$$$(A)", "$(SWEEPLET_SEED)", "${HOME}", "$${HOME}", "${paramsX}"]
    texts += ["~/data", "--data=~/x", "a~b", "~model.p", "y~log(x)", "y~logit(x)", "a~int.txt"]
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
        (["--env=TOKEN", "t", LR], "--env TOKEN: write NAME=VALUE"),
        (["--env=SWEEPLET_SEED=1", "t", LR], "--env: names that begin with SWEEPLET_"),
        (["--node-selector=a=b,c=d", "t", LR], "--node-selector a: write a node's label"),
        (["--timeout=90", "t", LR], "--timeout: must be a duration"),
        (["--notify=https://example.test/a", "t", LR], "--notify takes the name of a Secret"),
        (["--notify=My_Hook", "t", LR], "--notify: "),
        (["--url=bucket", "t", LR], "--url: must be like s3://"),
        (["--url=s3://b", "--claim=c", "t", LR], "--claim and --url"),
        (["--sampler=best", "t", LR], "--sampler best: write one of Random"),
        (["--sampler=grid", "t", LR], "--sampler Grid needs a step"),
        (["--scheduler=asha", "t", LR], "as in --fidelity epoch=1..27"),
        (["--scheduler=asha", "--fidelity=e=2..5", "t", LR], "at least 3 times MIN"),
        (["--scheduler=pbt", "--fidelity=e=2..6", "t", LR], "set --claim or --url"),
        (["--fidelity=27", "t", LR], "--fidelity 27: write"),
        (["--fidelity=e=9..3", "t", LR], "--fidelity: min must not be above max"),
        (["t", LR, "${trial.fidelity}"], "${trial.fidelity} needs --fidelity"),
        (["t", LR, "${trial.checkpointDir}"], "needs --claim or --url"),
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
    assert name == "train-d9a9e"  # Every release must find the searches of earlier ones.


def test_only_flags_that_change_results_or_cannot_be_edited_start_a_new_search(server, sweeplet):
    def run(*flags):
        result = sweeplet(*RUN, "--detach", *flags, "--", "train", LR)
        assert "To follow it: sweeplet status train-" in result.err
        return result.out.split()[-1]

    asha = ["--env=A=1", "--env=B=2", "--scheduler=asha"]
    first = ["--fidelity=epoch=1..9", "--claim=runs", "--timeout=1h", "--notify=slack"]
    assert run(*asha, *first) == "created"
    (name,) = server.objects["experiments"]
    assert run(*asha[::-1], "--fidelity=epoch=27", "--sampler=tpe", "--metric=m") == "configured"
    spec = server.objects["experiments"][name]["spec"]
    assert (spec["checkpoints"], spec["logs"]) == ({"claimName": "runs"}, {"keep": True})
    assert spec["notify"] == {"secretName": "slack"}
    assert (spec["fidelity"]["max"], "timeouts" in spec) == (27, False)
    for flags in (asha[1:], asha[:2]):
        assert run(*flags, "--fidelity=epoch=27") == "created"
    assert run(*asha, "--fidelity=epoch=3..27") == "created"

    def refuse_edits(method, *_):
        if method == "PATCH":
            raise Refusal(422, "spec: fidelity.max cannot be lowered")

    server.before = refuse_edits
    lowered = sweeplet(*RUN, *asha, "--fidelity=epoch=9", "--", "train", LR)
    assert "was started with --fidelity epoch=1..27" in lowered.err
