"""Manifests that would run, and give a wrong result or fail later, are refused first."""

import pytest

from sweeplet.manifests.schema import SchemaError, parse_experiment
from sweeplet.workload.validation import find_spec_error
from tests.sim.world import grid, manifest, template

X, Y = ({"name": name, "type": "Int", "min": 1, "max": 3} for name in "xy")
CLAIM = {"persistentVolumeClaim": {"claimName": "data"}}
POD_NAME = [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]
REPEATS = {"search": {"sampler": {"name": "Grid"}, "repeats": 2}}


def find_error(**spec):
    try:
        return find_spec_error(parse_experiment(manifest(**spec))) or ""
    except SchemaError as error:
        return str(error)


def on_volume(file, volume=CLAIM, mount=None, container=None, **spec):
    mounts = [{"name": "data", "mountPath": "/data/", **(mount or {})}]
    pod = template(command=["train"], volumeMounts=mounts, **container or {})
    pod["spec"]["volumes"] = [{"name": "data", **volume}]
    return grid(3) | {"template": pod, "metrics": {"file": file}, "parallelism": 2} | spec


@pytest.mark.parametrize(
    "spec",
    [
        on_volume("/data/m.json"),
        on_volume("/data/m.json", workers={}),
        on_volume("/data/m.json", {"nfs": {"server": "s", "path": "/"}}),
        on_volume("/data/m.json", {"hostPath": {"path": "/mnt"}}, {"subPath": "out"}),
        on_volume("out/m.json", container={"workingDir": "/data"}),
        on_volume("/data/${trial.name}/../m.json"),
        on_volume("/data/${trial.attempt}-${trial.rank}.json"),
        on_volume("/data/$${trial.name}.json"),
        on_volume("${trial.checkpointDir:-/data}/m.json"),
        on_volume("/data/${params.x}.json", parameters=[X, Y]),
        on_volume("/data/${params.x}.json", **REPEATS),
        on_volume("/data/${trial.seed}.json", **REPEATS),
    ],
)
def test_a_metrics_file_that_trials_share_is_refused(spec):
    assert "is on the volume data" in find_error(**spec)


@pytest.mark.parametrize(
    "spec",
    [
        on_volume("/data/m.json", parallelism=1),
        on_volume("/database/m.json"),
        on_volume("m.json"),
        on_volume("/data/m.json", {"emptyDir": {}}),
        on_volume("/data/${trial.name}/m.json"),
        on_volume("/data/${params.x}.json"),
        on_volume("/data/${trial.seed}.json"),
        on_volume("/data/${params.x}-${trial.seed}.json", **REPEATS),
        on_volume("/data/m.json", mount={"subPath": "${trial.number}"}),
        on_volume("/data/m.json", mount={"subPathExpr": "$(POD)"}, container={"env": POD_NAME}),
        on_volume("m.json", container={"workingDir": "/data/${trial.name}"}),
        on_volume("m.json", container={"workingDir": "/data/src"}, code={"configMap": "c"}),
        on_volume(
            "${trial.checkpointDir}/m.json",
            container={"workingDir": "/data"},
            checkpoints={"claimName": "data"},
        ),
    ],
)
def test_a_metrics_file_of_the_trials_own_is_accepted(spec):
    assert find_error(**spec) == ""


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("torchrun --standalone train.py", "--standalone makes each of the 2 pods train alone"),
        ("/opt/bin/torchrun --nproc-per-node 2 --nnodes 1 t.py", "--nnodes=1 makes each"),
        ("python -m torch.distributed.run --nnodes=1:1 t.py", "train alone"),
        ("accelerate launch --multi_gpu --num_machines=1 t.py", "train alone"),
        ("deepspeed --num_nodes 1 t.py", "train alone"),
        ("torchrun --nproc_per_node=$(nvidia-smi -L | wc -l) --standalone t.py", "train alone"),
        ("torchrun --nproc_per_node `nproc --all` --standalone t.py", "train alone"),
        ("torchrun --nnodes=4 t.py", "does not fit podsPerTrial"),
        ("torchrun --rdzv_endpoint=localhost:0 t.py", "from finding each other"),
        ("torchrun --nnodes=1:2 --master-addr=${trial.leader} t.py", None),
        ("torchrun --nnodes ${trial.pods} train.py --standalone", None),
        ("torchrun -m train --nnodes=1", None),
        ("python train.py --standalone", None),
    ],
)
def test_a_launcher_must_join_the_pods(line, error):
    script = "cd /app && " + line.replace(" --", " \\\n  --")
    for pod in (
        template(command=line.split()[:1], args=line.split()[1:]),
        template(command=["sh", "-c", script]),
    ):
        found = find_error(template=pod, podsPerTrial=2)
        assert error in found if error else not found
        assert not find_error(template=pod)


def test_torchruns_variables_are_checked_too():
    pod = template(env=[{"name": "PET_STANDALONE", "value": "1"}])
    assert "env[0]: PET_STANDALONE=1 makes each" in find_error(template=pod, podsPerTrial=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("where", "error"),
    [
        ('opt != "sdg" || x < 2', 'opt is never "sdg". Its values are ["adam", "sgd"]'),
        ("x < 2 || !('SGD' == params.opt)", "opt is never 'SGD'"),
        ('x < 2 || params["opt"] in ["adam", "sdg"]', 'opt is never "sdg"'),
        ('heads != "4"', 'heads is never "4"'),
        ("x > 1 ? heads == 6 : true", "heads is never 6"),
        ('opt != "sgd" || heads in [2, 4.0]', None),
        ("x % heads == 0 || heads == 1 + x || 1 + 1 == heads", None),
        ('opt + "w" == "adamw" || opt != "sg" + "d"', None),
    ],
)
def test_where_may_compare_a_choice_only_with_its_values(where, error):
    choices = {"opt": ["adam", "sgd"], "heads": [2, 4]}
    parameters = [X, *({"name": n, "type": "Choice", "values": v} for n, v in choices.items())]
    found = find_error(parameters=parameters, search={"where": where}, budget={"trials": 1})
    assert error in found if error else not found


@pytest.mark.parametrize(
    ("word", "field"),
    [
        ("low", "min"),
        ("lower_bound", "min"),
        ("minValue", "min"),
        ("high", "max"),
        ("choices", "values"),
        ("q", "step"),
        ("bounds", "min and max"),
    ],
)
def test_the_words_of_other_tuners_are_translated(word, field):
    assert f"Did you mean {field}?" in find_error(parameters=[X | {word: 1}])


def test_a_default_counts_towards_the_size_of_a_point():
    large = {"name": "x", "type": "Choice", "values": ["a"], "default": "b" * 20_000}
    assert "the limit is 16384" in find_error(parameters=[large])
