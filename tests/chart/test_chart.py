"""What the chart renders, through helm itself."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

import pytest
import yaml
from prometheus_client import generate_latest

from sweeplet.controller.telemetry import metrics  # noqa: F401 - it registers the others
from sweeplet.controller.telemetry.experiment_metrics import ExperimentMetrics

ROOT = Path(__file__).parents[2]
Rendered = dict[str, Any]


def helm_template(*args: str, kubernetes: str = "1.31.0") -> subprocess.CompletedProcess[str]:
    command = ["hack/tool", "helm", "template", "tuner", "charts/sweeplet", "--namespace=ml"]
    return subprocess.run(
        [*command, f"--kube-version={kubernetes}", *args], cwd=ROOT, capture_output=True, text=True
    )


def render(*values: str) -> Rendered:
    """The objects of release `tuner` in namespace `ml`, by "Kind/name"."""
    done = helm_template(*(f"--set={value}" for value in values))
    assert done.returncode == 0, done.stderr
    objects = filter(None, yaml.safe_load_all(done.stdout))
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}


@pytest.fixture(scope="module")
def chart() -> Rendered:
    return render()


def pod(chart: Rendered) -> dict[str, Any]:
    return chart["Deployment/tuner"]["spec"]["template"]["spec"]


def container(chart: Rendered) -> dict[str, Any]:
    (only,) = pod(chart)["containers"]
    return only


def grants(role: dict[str, Any]) -> dict[str, set[str]]:
    """The verbs allowed on each "group:resource", or "group:resource:name"."""
    verbs: dict[str, set[str]] = {}
    for rule in role["rules"]:
        (group,) = rule["apiGroups"]
        for resource in rule["resources"]:
            key = ":".join([group, resource, *rule.get("resourceNames", [])])
            verbs.setdefault(key, set()).update(rule["verbs"])
    return verbs


def test_the_operator_has_only_the_rights_it_uses(chart: Rendered) -> None:
    assert grants(chart["ClusterRole/tuner"]) == {
        "sweeplet.dev:experiments": {"get", "list", "watch", "patch"},
        "sweeplet.dev:experiments/status": {"update"},
        "sweeplet.dev:trials": {"get", "list", "watch", "create", "patch", "delete"},
        "sweeplet.dev:trials/status": {"update"},
        "batch:jobs": {"get", "list", "watch", "create", "delete"},
        ":pods": {"get", "list", "watch", "patch", "delete"},
        ":services": {"get", "list", "create", "patch", "delete"},
        ":configmaps": {"get", "list", "create", "patch", "delete"},
        ":pods/log": {"get"},
        ":events": {"create", "list"},
        "kueue.x-k8s.io:workloads": {"list"},
    }


def test_the_operator_can_change_only_the_lease_it_is_told_to_use(chart: Rendered) -> None:
    assert {"--lease-namespace=ml", "--lease-name=tuner"} <= set(container(chart)["args"])
    assert chart["Role/tuner-lease"]["metadata"]["namespace"] == "ml"
    assert grants(chart["Role/tuner-lease"]) == {
        "coordination.k8s.io:leases": {"create"},
        "coordination.k8s.io:leases:tuner": {"get", "update"},
    }


@pytest.mark.parametrize(("kind", "name"), [("Role", "tuner-lease"), ("ClusterRole", "tuner")])
def test_roles_are_bound_to_the_pods_account(chart: Rendered, kind: str, name: str) -> None:
    account = pod(chart)["serviceAccountName"]
    binding = chart[f"{kind}Binding/{name}"]
    assert chart[f"ServiceAccount/{account}"]["metadata"]["namespace"] == "ml"
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": account, "namespace": "ml"}]
    assert (binding["roleRef"]["kind"], binding["roleRef"]["name"]) == (kind, name)


def test_the_pod_meets_the_restricted_standard_and_cannot_write(chart: Rendered) -> None:
    assert pod(chart)["securityContext"] == {
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    assert container(chart)["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": True,
    }


@pytest.mark.parametrize(
    ("probe", "path"),
    [("startupProbe", "/livez"), ("readinessProbe", "/healthz"), ("livenessProbe", "/livez")],
)
def test_probes_ask_the_port_that_is_served(chart: Rendered, probe: str, path: str) -> None:
    operator = container(chart)
    (port,) = operator["ports"]
    assert operator[probe]["httpGet"] == {"path": path, "port": port["name"]}
    assert f"--port={port['containerPort']}" in operator["args"]
    assert f"--image={operator['image']}" in operator["args"]


def test_the_default_image_and_the_docs_have_the_packages_version(chart: Rendered) -> None:
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert container(chart)["image"] == f"sweeplet:{version}"
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        shown = re.findall(r"(?:sweeplet[-:]|refs/tags/v)(\d+\.\d+\.\d+)", page.read_text())
        assert set(shown) <= {version}, page


@pytest.mark.parametrize(
    ("option", "complaint"),
    [("--tag=v0.0.1", "pyproject.toml has the version"), ("--image=Team/sweeplet", "lower case")],
)
def test_a_wrong_release_is_refused(option: str, complaint: str, tmp_path: Path) -> None:
    command = [sys.executable, "hack/release.py", option, f"--output={tmp_path}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert complaint in done.stderr


def test_every_value_takes_effect() -> None:
    chart = render(
        "image.repository=example.com/sweeplet",
        "image.tag=7",
        "image.pullPolicy=Always",
        "imagePullSecrets[0].name=registry",
        "replicas=2",
        "resources.limits.memory=3Gi",
        "podAnnotations.team=ml",
        "podLabels.team=ml",
        "nodeSelector.pool=stable",
        "tolerations[0].key=infra",
        "affinity.nodeAffinity.a=b",
        "topologySpreadConstraints[0].maxSkew=1",
        "priorityClassName=high",
        "podDisruptionBudget.enabled=true",
        "serviceMonitor.enabled=true",
        "serviceMonitor.labels.release=prometheus",
        "networkPolicy.enabled=true",
        "networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus",
        "networkPolicy.apiServerPorts={8443}",
        "networkPolicy.apiServerCIDRs={10.0.0.1/32,fd00::1/128}",
    )
    deployment = chart["Deployment/tuner"]["spec"]
    assert deployment["replicas"] == 2
    assert deployment["template"]["metadata"]["annotations"] == {"team": "ml"}
    assert pod(chart)["imagePullSecrets"] == [{"name": "registry"}]
    assert container(chart)["image"] == "example.com/sweeplet:7"
    assert container(chart)["imagePullPolicy"] == "Always"
    assert container(chart)["resources"]["limits"] == {"memory": "3Gi"}
    assert deployment["template"]["metadata"]["labels"]["team"] == "ml"
    assert pod(chart)["nodeSelector"] == {"pool": "stable"}
    assert pod(chart)["tolerations"] == [{"key": "infra"}]
    assert pod(chart)["affinity"] == {"nodeAffinity": {"a": "b"}}
    assert pod(chart)["topologySpreadConstraints"] == [{"maxSkew": 1}]
    assert pod(chart)["priorityClassName"] == "high"
    assert chart["PodDisruptionBudget/tuner"]["spec"]["selector"] == deployment["selector"]
    monitor, service = chart["ServiceMonitor/tuner"], chart["Service/tuner"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert (
        monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    )
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    policy = chart["NetworkPolicy/tuner"]["spec"]
    served = {"protocol": "TCP", "port": container(chart)["ports"][0]["containerPort"]}
    prometheus = {"podSelector": {"matchLabels": {"app": "prometheus"}}}
    assert policy["ingress"] == [{"from": [prometheus], "ports": [served]}]
    assert policy["egress"][0] == {
        "ports": [{"protocol": "TCP", "port": 8443}],
        "to": [{"ipBlock": {"cidr": cidr}} for cidr in ("10.0.0.1/32", "fd00::1/128")],
    }


@pytest.mark.parametrize("values", [(), ("networkPolicy.apiServerPorts=null",)])
def test_the_network_policy_leaves_only_the_api_server_and_dns(
    chart: Rendered, values: tuple[str, ...]
) -> None:
    """A value is missing after `helm upgrade --reuse-values` from a chart that lacked it."""
    assert "NetworkPolicy/tuner" not in chart
    policy = render("networkPolicy.enabled=true", *values)["NetworkPolicy/tuner"]["spec"]
    assert policy["podSelector"] == chart["Deployment/tuner"]["spec"]["selector"]
    assert policy["policyTypes"] == ["Ingress", "Egress"]
    assert "ingress" not in policy
    ports = [{f"{p['protocol']}/{p['port']}" for p in rule["ports"]} for rule in policy["egress"]]
    assert ports == [{"TCP/443", "TCP/6443"}, {"UDP/53", "TCP/53", "UDP/5353", "TCP/5353"}]


def test_a_tag_that_yaml_reads_as_a_number_stays_whole(tmp_path: Path) -> None:
    (tmp_path / "values.yaml").write_text("image: {tag: 20260101}")
    assert '"sweeplet:20260101"' in helm_template(f"--values={tmp_path}/values.yaml").stdout


def test_the_namespaced_mode_can_do_without_any_cluster_wide_object(chart: Rendered) -> None:
    scoped = render("watchNamespaces={a}", "crds.install=false", "admissionPolicy.enabled=false")
    assert all(each["metadata"].get("namespace") for each in scoped.values())
    assert grants(scoped["Role/tuner"]) == grants(chart["ClusterRole/tuner"])
    assert "--watch-namespace=a" in container(scoped)["args"]


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ("replica=2", "'replica' not allowed"),
        ("image.pullPolicy=never", "must be one of"),
        ("watchNamespaces=ml", "want array"),
        ("podDisruptionBudget.enabled=true", "set replicas to 2"),
        ("networkPolicy.enabled=true,serviceMonitor.enabled=true", "keep Prometheus out"),
        ("networkPolicy.apiServerCIDRs={10.0.0.1}", "does not match pattern"),
        # The API server would drop the unknown field, and the empty selector would match all.
        ("networkPolicy.metricsFrom[0].namespaceSelector.name=monitoring", "'name' not allowed"),
    ],
)
def test_a_wrong_value_is_refused(value: str, complaint: str) -> None:
    assert complaint in helm_template(f"--set={value}").stderr


@pytest.mark.parametrize("plural", ["experiments", "trials"])
def test_an_uninstall_keeps_the_results(chart: Rendered, plural: str) -> None:
    crd = chart[f"CustomResourceDefinition/{plural}.sweeplet.dev"]
    assert crd["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"


@pytest.mark.parametrize("kind", ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"])
def test_an_uninstall_leaves_the_crds_guarded(chart: Rendered, kind: str) -> None:
    guard = chart[f"{kind}/tuner.ml.sweeplet.dev"]
    assert guard["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"


def test_a_cluster_without_selectable_fields_is_refused() -> None:
    assert "requires kubeVersion" in helm_template(kubernetes="1.30.9").stderr


def test_a_vendors_version_suffix_is_accepted() -> None:
    assert helm_template(kubernetes="1.31.2-gke.100").returncode == 0


def test_the_alerts_are_off_by_default_and_pass_promtool(chart: Rendered, tmp_path: Path) -> None:
    assert "PrometheusRule/tuner" not in chart
    rule = render("prometheusRule.enabled=true", "prometheusRule.labels.a=b")[
        "PrometheusRule/tuner"
    ]
    assert rule["metadata"]["labels"]["a"] == "b"
    (tmp_path / "rules.yaml").write_text(rules := yaml.safe_dump(rule["spec"]))
    (tmp_path / "tests.yaml").write_text(
        tests := (ROOT / "tests/chart/alerts_test.yaml").read_text()
    )
    for words in (["check", "rules", "rules.yaml"], ["test", "rules", "tests.yaml"]):
        command = [str(ROOT / "hack/tool"), "promtool", *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert all(each["alert"] in tests for each in rule["spec"]["groups"][0]["rules"])
    served = generate_latest().decode() + generate_latest(ExperimentMetrics([])).decode()
    assert all(f"# TYPE {name} " in served for name in re.findall(r"sweeplet_\w+", rules))


@pytest.mark.parametrize("version", ["v1beta1", "v1"])
def test_the_creator_is_recorded_only_where_the_cluster_can(chart: Rendered, version: str) -> None:
    assert not any(key.startswith("MutatingAdmissionPolicy") for key in chart)
    group = f"admissionregistration.k8s.io/{version}"
    rendered = helm_template(f"--api-versions={group}/MutatingAdmissionPolicy").stdout
    assert f"apiVersion: {group}\nkind: MutatingAdmissionPolicy\n" in rendered
