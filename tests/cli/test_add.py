"""`sweeplet add` and `sweeplet rerun`, against a server on loopback."""

from pathlib import Path

import pytest

from sweeplet.api.experiment import Experiment
from tests.client.server import condition

SPACE = {
    "parameters": [
        {"name": "lr", "type": "Float", "min": 0.001, "max": 1},
        {"name": "width", "type": "Int", "min": 1, "max": 4096},
        {"name": "norm", "type": "Choice", "values": [True, [1, 2], "-a"]},
    ],
    "search": {},
    "budget": {"trials": 5},
}
BOTH = [
    ({"lr": 0.01, "width": 1024, "norm": True}, 0.5),
    ({"lr": 0.25, "width": 8, "norm": [1, 2]}, 1.5),
]
CHECK, FRESH, RERUN = (
    {"repeatOf": 1, "repeatFor": purpose} for purpose in ("VersionCheck", "Confirmation", "Rerun")
)
FOLDS = {"repeats": 2, "scheduler": {"name": "ASHA"}}
FILES = {
    "wandb": '"Name","State","lr","width","norm","loss"\n'
    '"a","finished","0.01","1024","true","0.5"\n"b","finished","0.25","8","[1,2]","1.5"\n',
    "optuna": ",number,value,params_lr,params_norm,params_width,state\n"
    '0,0,0.5,0.01,True,1024.0,COMPLETE\n1,1,1.5,0.25,"(1, 2)",8.0,COMPLETE\n',
    "spreadsheet": "\ufeffMy runs;;;\r\n;;;\r\nLR;Width; Norm ;Loss\r\n"
    "1,00E-02;1.024;TRUE;0,5%\r\n;;;\r\n25%;8;[1, 2];1,5\r\n",
}


@pytest.fixture(autouse=True)
def search(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.experiment(**SPACE)


@pytest.fixture
def add(sweeplet):
    def add(text, *args, encoding="utf-8"):
        Path("runs.csv").write_bytes(text.encode(encoding))
        return sweeplet("add", "exp", "--from", "runs.csv", *args)

    return add


def list_imported(server):
    specs = (body["spec"] for body in server.objects["trials"].values())
    found = [
        (s["parameters"], s["importedResult"]["metrics"]["loss"]) for s in specs if not s["number"]
    ]
    return sorted(found, key=lambda each: each[1])


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("kind", FILES)
def test_each_kind_of_table_gives_the_same_results_once(add, server, kind, encoding):
    assert "Added 2 results" in add(FILES[kind].lstrip("\ufeff"), encoding=encoding).out
    assert list_imported(server) == BOTH
    for text in FILES.values():
        assert "Added 0 results to exp. It has 2 already." in add(text).out
    assert {plural for plural, _ in server.writes} == {"trials"}


def test_it_says_which_rows_were_left_out_and_why(add, server):
    rows = ["crashed,.1,1,true,1", ",5,1,true,1", ",.1,1,true,", ",.1,x,true,1", ",.1,1,true,1"]
    result = add("\n".join(["state,lr,width,norm,loss", *rows, rows[-1], "PRUNED,.2,1,true,1"]))
    lines = (result.err + result.out).splitlines()
    assert [line.removeprefix("warning: ").partition(";")[0] for line in lines] == [
        "Left out line 2: its state is crashed",
        "Left out line 3: lr: 5.0 is out of range",
        "Left out line 4: it has no value of loss",
        "Left out line 5: width: 'x' is not a finite number",
        "Left out line 7: it is the same as line 6",
        "Left out line 8: it was not fully trained, and no scheduler here compares it",
        "Added 1 result to exp. Left out 6 rows.",
    ]


@pytest.mark.parametrize(
    ("text", "problem", "fix"),
    [
        ("rate,width,norm,loss\n.1,1,true,1", "no column for lr", "--column=lr=rate"),
        ("lr;width;norm;loss\n1;1;true;1,234", "line 2: 1,234 can be read in two", "--decimal=,"),
    ],
)
def test_doubt_is_an_error_that_names_the_fix(add, server, text, problem, fix):
    result = add(text)
    assert (result.code, server.writes) == (1, [])
    assert problem in result.err
    assert "Would add 1 result" in add(text, fix, "--dry-run").out
    assert not server.writes


def test_a_state_column_of_other_words_can_be_ignored(add):
    text = "lr,width,norm,loss,Status\n.1,1,true,1,promising"
    assert "give --column state=" in add(text).err
    assert "Added 1 result" in add(text, "--column", "state=").out


def test_a_default_stands_in_for_a_column_only_with_a_word(add, server):
    lr, width, _ = SPACE["parameters"]
    server.experiment(**SPACE | {"parameters": [lr | {"default": 0.5}, width | {"default": 6}]})
    assert "no column for lr, width" in add("rate,units,loss\n.1,3,1").err
    assert "default" not in add("param_lr,param_width,params,loss\n.1,3,{},1").err
    assert "lr has no column, and takes its default, 0.5" in add("rate,width,loss\n.1,3,2").err
    assert "width has no value in 1 result, and there takes" in add("lr,width,loss\n.1,,3").err
    points = [tuple(point.values()) for point, _ in list_imported(server)]
    assert points == [(0.1, 3), (0.5, 3), (0.1, 6)]


@pytest.mark.slow
@pytest.mark.parametrize("title", ["epoch", "train/epoch", "Epochs"])
def test_a_run_that_stopped_early_does_not_count_as_fully_trained(add, server, title):
    text = f"config/lr,width,norm,loss,{title}\n.1,1,true,2,2.0\n.2,1,true,1,9"
    server.experiment(**SPACE, fidelity={"name": "epoch", "max": 9})
    assert "Left out line 2: it trained only to epoch 2 of 9" in add(text, "--dry-run").err
    assert "Would add 2 results" in add(text, "--dry-run", "--column=epoch=").out
    assert "counts as fully trained" in add(text.replace(title, "other"), "--dry-run").err
    scheduled = SPACE | {"search": {"scheduler": {"name": "ASHA"}}}
    server.experiment(**scheduled, fidelity={"name": "epoch", "max": 9})
    add(text)
    results = [body["spec"]["importedResult"] for body in server.objects["trials"].values()]
    assert {(r["fidelity"], r.get("pruned")) for r in results} == {(2, True), (9, None)}


def test_our_own_table_and_archive_hold_the_same_results(add, sweeplet, server):
    point = {"lr": 0.5, "width": 2, "norm": "-a"}
    server.trial(1, point, value=0.25, metrics={"loss": 0.75})
    add(FILES["wandb"])
    for name in [name for name in server.objects["trials"] if "imported" in name]:
        value = server.objects["trials"][name]["spec"]["importedResult"]["metrics"]["loss"]
        server.update("trials", name, status={"phase": "Succeeded", "value": value})
    table = sweeplet("results", "-o", "csv").out
    assert '"runs.csv, line 2"' in table
    assert sweeplet("export", "exp", "-o", "all.tar.gz").code == 0
    assert "It has 3 already" in add(table).out
    server.objects["trials"].clear()
    assert "Added 3 results" in sweeplet("add", "exp", "--from", "all.tar.gz").out
    assert list_imported(server) == [(point, 0.25), *BOTH]


@pytest.mark.parametrize(
    ("options", "specs", "taken"),
    [
        ({}, {1: {}, 2: {}, 100_001: CHECK, 100_002: FRESH, 100_003: RERUN}, [1]),
        ({}, {1: {}, 2: {}, 100_001: RERUN | {"repeatOf": 2}, 100_002: RERUN}, [1, 100_001]),
        (FOLDS, {1: {}, 3: {"firstTrial": 1, "repeat": 1}, 4: {"parameters": BOTH[1][0]}}, [1, 3]),
    ],
    ids=["other repeats", "a stand-in", "a point with too few folds"],
)
def test_our_own_table_gives_what_a_warm_start_takes(add, sweeplet, server, options, specs, taken):
    server.experiment(**SPACE | {"search": options})
    for number, spec in specs.items():
        withdrawn = {"withdrawn": "Invalidated"} if number == 2 else {}
        server.trial(number, BOTH[0][0], value=number, **withdrawn)
        server.objects["trials"][f"exp-{number}"]["spec"].update(spec)
    table = sweeplet("results", "-o", "csv").out
    server.objects["trials"].clear()
    add(table)
    assert [value for _, value in list_imported(server)] == taken


def test_rerun_trains_one_point_fully_and_shows_its_spread(sweeplet, server):
    point = {"lr": 2.0, "width": 2, "norm": True}  # The range has been narrowed since.
    scheduled = {"search": {"scheduler": {"name": "ASHA"}}, "fidelity": {"name": "e", "max": 9}}
    best = {"trial": "exp-1", "value": 0.5, "parameters": point}
    server.experiment(status={"best": best}, **SPACE | scheduled)
    server.trial(1, point, value=0.5)

    def run_it(method, plural, query):
        name = [*server.objects["experiments"]][-1]
        if name != "exp" and "status" not in server.objects["experiments"][name]:
            status = {"phase": "Succeeded", "conditions": [condition("Finished")]}
            server.update("experiments", name, status=status | {"observedGeneration": 1})
            for number in (2, 3, 4):
                server.trial(number, point, value=number)
                owners = {"ownerReferences": [{"uid": f"uid-{name}", "controller": True}]}
                server.update("trials", f"exp-{number}", metadata=owners, spec={"experiment": name})

    server.before = run_it
    result = sweeplet("rerun", "exp", "best", "--seeds", 3)
    assert result.out.endswith("loss: mean 3, standard deviation 1, over 3 seeds. exp-1 had 0.5\n")
    ((_, body),) = server.writes
    spec = Experiment.from_api(body).spec
    assert (spec.scheduler, spec.fidelity.max, spec.parameters[0].max) == (None, 9, 2)
    assert (spec.search.enqueue, spec.search.repeats, spec.budget.trials) == ((point,), 3, 3)


def test_files_that_were_deleted_are_copied_from_a_rerun(sweeplet, server):
    def finish(*_):
        for name, body in list(server.objects["experiments"].items()):
            if "status" not in body:
                status = {"phase": "Succeeded", "conditions": [condition("Finished")]}
                server.update("experiments", name, status=status | {"observedGeneration": 1})

    server.experiment(checkpoints={"claimName": "store"})
    server.trial(1, value=1, filesDeletedAt="2026-01-01T00:00:00Z")
    advice = sweeplet("cp", "exp-1", "out").err
    server.before = finish
    printed = sweeplet("rerun", "exp", 1, "--seeds", 1).out
    _, name = server.objects["experiments"]
    assert f"&& sweeplet cp best out -e {name}" in advice
    assert f"sweeplet cp best {name} -e {name}" in printed
