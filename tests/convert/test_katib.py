import copy
import json
from pathlib import Path

import pytest

from sweeplet.convert import ConversionError, convert
from sweeplet.logs import MetricQuery, read_text
from sweeplet.manifests import Source
from tests.manifests.reading import read_documents

(SAMPLE,) = read_documents(str(Path(__file__).parent / "samples/katib.yaml"))
JOB = "trialTemplate.trialSpec.spec"
POD = f"{JOB}.template.spec"


def changed(changes):
    body = copy.deepcopy(SAMPLE)
    for path, value in changes.items():
        *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
        node = body["spec"]
        for key in parents:
            node = node[key]
        node[last] = value
    return body


def converted(changes):
    conversion = convert(Source("f", json.dumps(changed(changes))))
    return conversion.manifests[0]["spec"], "\n".join(conversion.warnings)


def algorithm(name, **settings):
    listed = [{"name": key, "value": value} for key, value in settings.items()]
    return {"algorithmName": name, "algorithmSettings": listed}


def nodes(value, path=""):
    yield path[1:], value
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from nodes(value[key], f"{path}.{key}")


def test_katibs_defaults_are_written_out():
    spec, _ = converted({})
    assert spec["objectives"] == [{"metric": "loss", "direction": "Minimize", "take": "Best"}]
    assert spec["parameters"] == [{"name": "x", "type": "Int", "min": 2, "max": 4}]
    assert (spec["parallelism"], spec["failurePolicy"]) == (3, {"maxFailed": 0})


def test_a_json_file_is_read_at_the_end_unless_trials_are_stopped_early():
    as_json = {"metricsCollectorSpec.source.fileSystemPath.format": "JSON"}
    spec, _ = converted(as_json)
    assert spec["metrics"]["file"] == "/results/metrics.txt"
    assert "/dev/stdout" not in json.dumps(spec)
    spec, _ = converted(as_json | {"earlyStopping": {"algorithmName": "medianstop"}})
    assert "file" not in spec.get("metrics", {})
    assert "/dev/stdout" in json.dumps(spec)


def test_tensorboard_logs_are_read_from_the_folder_that_katib_mounts():
    spec, _ = converted({"metricsCollectorSpec": {"collector": {"kind": "TensorFlowEvent"}}})
    (mount,) = spec["template"]["spec"]["containers"][0]["volumeMounts"]
    assert spec["metrics"]["file"] == mount["mountPath"] == "/var/log/katib/tfevent"


def test_a_key_added_anywhere_is_kept_or_reported():
    for path, value in nodes(SAMPLE["spec"]):
        if isinstance(value, dict):
            spec, warnings = converted({f"{path}.novelty".lstrip("."): 1})
            assert "novelty" in json.dumps(spec) + warnings, path


def test_a_value_of_any_wrong_type_is_no_crash():
    for path, _ in list(nodes(SAMPLE["spec"]))[1:]:
        for value in (None, "x", [1]):
            try:
                converted({path: value})
            except ConversionError as error:
                reasons = error.reasons
            else:
                continue
            assert all("spec" in reason for reason in reasons)


def test_pbt_gets_a_claim_and_a_generation_for_each_run():
    settings = algorithm("pbt", n_population="5", suggestion_trial_dir="/ckpt/")
    command = ["train", "--to=/ckpt/model", "--data=/ckpt2", "/data/ckpt"]
    spec, warnings = converted(
        {"algorithm": settings, "maxTrialCount": 20, f"{POD}.containers.0.command": command}
    )
    assert spec["search"]["scheduler"] == {"name": "PBT", "population": 5, "interval": 1}
    assert spec["fidelity"] == {"name": "generation", "min": 1, "max": 4}
    command[1] = "--to=${trial.checkpointDir}/model"
    assert spec["template"]["spec"]["containers"][0]["command"][-4:] == command
    assert f"Create the claim {spec['checkpoints']['claimName']}" in warnings


def test_hyperbands_resource_becomes_the_fidelity():
    spec, warnings = converted({"algorithm": algorithm("hyperband", resource_name="x", r_l="9")})
    assert spec["fidelity"] == {"name": "x", "min": 1, "max": 9}
    assert spec["search"]["scheduler"] == {"name": "Hyperband", "eta": 3}
    assert "parameters" not in spec
    assert "x=${trial.fidelity}" in json.dumps(spec["template"])
    assert "budget.trials is 20" in warnings


def test_median_stopping_rules_out_cmaes():
    stopping = algorithm("medianstop", start_step="2", min_trials_required="1")
    spec, warnings = converted({"algorithm": algorithm("cmaes"), "earlyStopping": stopping})
    assert spec["search"] == {"sampler": {"name": "TPE"}, "scheduler": {"name": "MedianStopping"}}
    assert spec["fidelity"]["min"] == 2
    assert "min_trials_required: has no equivalent" in warnings


def test_the_primary_container_goes_first_with_its_placeholders():
    words = ["${trialParameters.who}", "${params.x}", "a b"]
    spec, warnings = converted(
        {
            "metricsCollectorSpec": None,
            "trialTemplate.trialParameters": [{"name": "who", "reference": "${trialSpec.Name}"}],
            f"{POD}.containers": [
                {"name": "proxy", "image": "p"},
                {"name": "train", "image": "t", "args": words},
            ],
            f"{JOB}.backoffLimit": 2,
            f"{JOB}.activeDeadlineSeconds": 90,
        }
    )
    first = spec["template"]["spec"]["containers"][0]
    assert first["args"] == ["${trial.name}", "$${params.x}", "a b"]
    assert (spec["failurePolicy"]["retries"], spec["timeouts"]) == (2, {"run": "1m30s"})
    assert "gives it to sh" in warnings


@pytest.mark.parametrize(
    ("regex", "line"),
    [
        (r"([\w|-]+)\s*~\s*((-?\d+)(\.\d+)?)", "loss ~ 0.5 val_loss ~ 9"),
        (r"\((?P<name>[^()]+) (?:is|was) ([(\d.]+)\)", "(loss was 0.5) (val_loss is 9)"),
    ],
)
def test_a_filter_reads_only_its_own_metric(regex, line):
    spec, _ = converted({"metricsCollectorSpec.source.filter.metricsFormat": [regex]})
    patterns = tuple((each["metric"], each["regex"]) for each in spec["metrics"]["patterns"])
    assert read_text(MetricQuery(metrics=("loss",), patterns=patterns), line).latest == {
        "loss": 0.5
    }


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("algorithm", algorithm("darts"), "darts has no equivalent"),
        ("nasConfig", {}, "architecture search"),
        ("trialTemplate.trialSpec.kind", "PyTorchJob", "PyTorchJob has no equivalent"),
        ("trialTemplate.configMap", {}, "Paste it in"),
        ("trialTemplate.successCondition", "status.ready", "exit code decides"),
        ("trialTemplate.trialParameters", [], "is used, and not listed"),
        ("metricsCollectorSpec.collector.kind", "Push", "Push has no equivalent"),
        ("metricsCollectorSpec.source.filter.metricsFormat", ["(a)"], "needs two groups"),
        ("objective.metricStrategies", [{"name": "loss", "value": "max"}], "Use min or latest"),
        (f"{JOB}.completions", 2, "set podsPerTrial in the result"),
        ("parameters.0.parameterType", "double", "a Grid needs a step"),
    ],
)
def test_refusals(path, value, message):
    with pytest.raises(ConversionError, match=message):
        converted({path: value})


@pytest.mark.parametrize(
    ("name", "bounds"), [("random", (16, 96)), ("tpe", (16, 96)), ("grid", (10, 100))]
)
def test_each_algorithm_keeps_its_own_steps(name, bounds):
    space = {"min": "10", "max": "100", "step": "16"}
    spec, _ = converted({"algorithm": algorithm(name), "parameters.0.feasibleSpace": space})
    (parameter,) = spec["parameters"]
    assert (parameter["min"], parameter["max"], parameter["step"]) == (*bounds, 16)


def training_job(kind, key, *, spec=None, **replicas):
    template = SAMPLE["spec"]["trialTemplate"]["trialSpec"]["spec"]["template"]
    roles = {r: {"replicas": n, "template": copy.deepcopy(template)} for r, n in replicas.items()}
    spec = {f"{key}ReplicaSpecs": roles, "runPolicy": {"backoffLimit": 2}, **(spec or {})}
    job = {"apiVersion": "kubeflow.org/v1", "kind": kind, "spec": spec}
    return {"trialTemplate.trialSpec": job}


def variables(spec):
    return {e["name"]: e["value"] for e in spec["template"]["spec"]["containers"][0].get("env", ())}


@pytest.mark.parametrize(
    ("kind", "key", "env"),
    [
        ("PyTorchJob", "pytorch", {"WORLD_SIZE": "1", "MASTER_PORT": "23456"}),
        ("XGBoostJob", "xgb", {"RANK": "${trial.rank}", "MASTER_PORT": "9999"}),
        ("JAXJob", "jax", {"COORDINATOR_ADDRESS": "${trial.leader}"}),
        ("PaddleJob", "paddle", {"PADDLE_MASTER": "127.0.0.1:36543"}),
        ("TFJob", "tf", {}),
        ("MPIJob", "mpi", {}),
    ],
)
def test_any_training_job_of_one_pod_is_taken(kind, key, env):
    spec, _ = converted(training_job(kind, key, Worker=0, Master=1))
    assert env.items() <= variables(spec).items()
    assert (spec["failurePolicy"]["retries"], spec.get("podsPerTrial")) == (2, None)


@pytest.mark.parametrize(("processes", "size"), [(None, "${trial.pods}"), ("2", "6")])
def test_a_pytorch_jobs_replicas_become_pods(processes, size):
    job = training_job(
        "PyTorchJob", "pytorch", spec={"nprocPerNode": processes}, Master=1, Worker=2
    )
    spec, warnings = converted(job)
    expected = {"RANK": "${trial.rank}", "WORLD_SIZE": size, "MASTER_ADDR": "${trial.leader}"}
    assert (spec["podsPerTrial"], "Worker.template" in warnings) == (3, False)
    assert expected.items() <= variables(spec).items()


def test_replicas_that_one_template_cannot_hold_are_refused():
    image = f"{JOB}.pytorchReplicaSpecs.Worker.template.spec.containers.0.image"
    with pytest.raises(
        ConversionError, match=r"Worker.*containers\[0\].image: differs from Master"
    ):
        converted(training_job("PyTorchJob", "pytorch", Master=1, Worker=2) | {image: "other"})
    with pytest.raises(ConversionError, match="a job of 3 pods"):
        converted(training_job("TFJob", "tf", Chief=1, Worker=2))


def test_a_train_job_is_taken_without_its_runtime():
    trainer = {
        "numNodes": 2,
        "image": "i",
        "command": ["c"],
        "resourcesPerNode": {"limits": {"cpu": 1}},
    }
    job = {"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainJob"}
    job["spec"] = {"runtimeRef": {"name": "torch-distributed"}, "trainer": trainer}
    spec, warnings = converted(
        {"trialTemplate.trialSpec": job, "trialTemplate.primaryContainerName": "node"}
    )
    (container,) = spec["template"]["spec"]["containers"]
    assert (spec["podsPerTrial"], container["resources"]) == (2, trainer["resourcesPerNode"])
    assert "torch-distributed is in a cluster" in warnings
