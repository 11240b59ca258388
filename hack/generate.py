"""Write the files that derive from the models and the version. --check fails if any is stale."""

import json
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

import yaml

from sweeplet.api.crd import experiment_crd, trial_crd
from sweeplet.api.model import Json

ROOT = Path(__file__).parent.parent
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
NOTICE = "Generated from operator/sweeplet/api by `make generate`. Do not edit."
INTRODUCTION = """\
The API version is `sweeplet.dev/v1alpha1`, and the short names are `swexp` and `swtrial`. An
Experiment's name is a DNS label of at most 48 characters. A duration is written as `90s`, `15m`,
`1h30m` or `2d`. `kubectl explain swexp.spec` has the same text, and also opens the objects that
this page only names.

You can [edit a spec](../tasks/changing-a-search.md) at any time, except where that would change
what its results mean:

| Field | What is refused |
|---|---|
| `objectives` | Any change, but correcting a metric's name while no trial runs or has a result |
| `parameters` | Changing a type, removing a `default` or a parameter with no `when`, and adding a \
parameter or removing a `when` without a `default` |
| `fidelity` | Any change but a higher `max` |
| `constraints`, `search.scheduler`, `search.repeats`, `search.seed` | Any change |"""
# The reference names these and leaves out their fields: those of Kubernetes, the operator's own
# records, and objects whose fields it lists in another place.
NOT_OPENED = {
    *("spec.template", "status.conditions"),
    *("spec.importedResult", "spec.request", "status.clock", "status.display", "status.enqueued"),
    *("status.fidelity.grants", "status.grid", "status.lastSuccess", "status.nextAttempt"),
    *("status.filesToDelete", "status.reading"),
    *("status.best.checkpoint", "status.logs"),
    *("status.confirmation.observedBest", "status.confirmation.lastResult"),
    "status.confirmation.contenders[].interval",
}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _yaml(crd: Json) -> str:
    return yaml.dump(crd, Dumper=_Dumper, sort_keys=False, width=100)


def _with_release(crd: Json) -> Json:
    """The chart's admission policy reads this title, to refuse the CRDs of an earlier release."""
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["title"] = f"Sweeplet {VERSION}"
    return crd


def _kept(crd: Json) -> Json:
    """Helm never upgrades a chart's crds/ folder, and deleting a CRD deletes users' objects."""
    annotations = {"helm.sh/resource-policy": "keep"}
    return crd | {"metadata": crd["metadata"] | {"annotations": annotations}}


def _fields(schema: Json, path: str) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        inner, at = field.get("items", field), f"{path}.{name}"
        required = path.startswith("spec") and name in schema.get("required", ())
        notes = [field["description"], *_limits(field, required)]
        kind = field.get("type", "any JSON")
        yield f"| `{at.partition('.')[2]}` | {kind} | {' '.join(notes).replace('|', '&#124;')} |"
        if at not in NOT_OPENED:
            yield from _fields(inner, f"{at}[]" if "items" in field else at)


def _limits(field: Json, required: bool) -> Iterator[str]:
    if required:
        yield "Required."
    if "enum" in field:
        yield f"One of {', '.join(field['enum'])}."
    if field.get("default") not in (None, [], {}) and "properties" not in field:
        yield f"Default: `{json.dumps(field['default']).strip(chr(34))}`."
    if "maximum" in field:
        low = "Above" if field.get("exclusiveMinimum") else "From"
        yield f"{low} {field['minimum']:,}, up to {field['maximum']:,}."
    for key, unit in (("maxItems", "items"), ("maxLength", "characters")):
        if key in field:
            yield f"At most {field[key]:,} {unit}."


def _reference(crds: list[Json]) -> str:
    lines = [f"<!-- {NOTICE} -->", "# API reference", "", INTRODUCTION]
    for crd in crds:
        schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        for part in ("spec", "status"):
            lines += ["", f"## {crd['spec']['names']['kind']} `{part}`", ""]
            lines += ["| Field | Type | Meaning |", "|---|---|---|"]
            lines += _fields(schema["properties"][part], part)
    return "\n".join(lines) + "\n"


def _with_version(chart: str) -> str:
    return re.sub(r"(?m)^(version|appVersion): .*", rf"\1: {VERSION}", chart)


def generated() -> dict[str, str]:
    crds = [_with_release(experiment_crd()), _with_release(trial_crd())]
    files = {f"crds/{crd['metadata']['name']}.yaml": f"# {NOTICE}\n{_yaml(crd)}" for crd in crds}
    chart = "---\n".join(_yaml(_kept(crd)) for crd in crds)
    chart = "{{- if .Values.crds.install }}\n" + f"# {NOTICE}\n{chart}" + "{{- end }}\n"
    return files | {
        "charts/sweeplet/Chart.yaml": _with_version(
            (ROOT / "charts/sweeplet/Chart.yaml").read_text()
        ),
        "charts/sweeplet/templates/crds.yaml": chart,
        "docs/reference/api.md": _reference(crds),
    }


def main() -> None:
    stale = {
        name: text
        for name, text in generated().items()
        if not (ROOT / name).exists() or (ROOT / name).read_text() != text
    }
    if "--check" in sys.argv and stale:
        sys.exit(f"Out of date: {', '.join(stale)}. Run `make generate`.")
    for name, text in stale.items():
        (ROOT / name).write_text(text)


if __name__ == "__main__":
    main()
