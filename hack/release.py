"""Build the files of a release: the wheel, the packaged chart, install.yaml and their checksums."""

import argparse
import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parent.parent
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
HELM = (ROOT / "hack/tool", "helm")
IMAGE = re.compile(
    r"(?P<repository>(?:[a-z0-9][a-z0-9.-]*:\d+/)?[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*)"
    r"(?::(?P<tag>\w[\w.-]*(?:@sha256:[0-9a-f]{64})?))?"
)
HEADER = f"""\
# Sweeplet {VERSION}. To install or upgrade it: kubectl apply -f install.yaml
# `kubectl delete -f install.yaml` deletes the CRDs, and with them EVERY EXPERIMENT AND RESULT.
# To keep those, see docs/tasks/operating.md#uninstalling in the source.
"""
NAMESPACE = {
    "apiVersion": "v1",
    "kind": "Namespace",
    "metadata": {
        "name": "sweeplet",
        "labels": {"pod-security.kubernetes.io/enforce": "restricted"},
    },
}


def run(*command: str | Path) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def build_wheel(folder: Path) -> Path:
    uv = Path(sys.executable).with_name("uv")
    run(uv, "build", "--quiet", "--wheel", "--no-create-gitignore", "--out-dir", folder, ROOT)
    return folder / f"sweeplet-{VERSION}-py3-none-any.whl"


def package_chart(folder: Path, image: re.Match[str]) -> Path:
    """Package the chart with this image as its default."""
    with tempfile.TemporaryDirectory() as scratch:
        chart = shutil.copytree(ROOT / "charts/sweeplet", Path(scratch, "sweeplet"))
        shutil.copy(ROOT / "LICENSE", chart)
        # As text, because the comments are what `helm show values` is read for.
        values = (chart / "values.yaml").read_text()
        for key, value in image.groupdict(default="").items():
            values = re.sub(rf"(?m)^  {key}: .*", f'  {key}: "{value}"', values, count=1)
        (chart / "values.yaml").write_text(values)
        run(*HELM, "package", chart, "--destination", folder)
    return folder / f"sweeplet-{VERSION}.tgz"


def render_manifest(folder: Path, chart: Path) -> Path:
    """Write the chart's objects for the oldest cluster that it supports, not labelled as Helm's.

    The hooks are left out, or kubectl would start the chart's test at every apply.
    """
    options = ("--namespace=sweeplet", "--no-hooks", "--kube-version=1.31.0")
    rendered = run(*HELM, "template", "sweeplet", chart, *options)
    objects = list(filter(None, yaml.safe_load_all(rendered)))
    # kubectl keeps the file's order, and the policy must be there before any Experiment can be.
    objects.sort(key=lambda each: not each["kind"].startswith("ValidatingAdmissionPolicy"))
    pods = [each["spec"]["template"] for each in objects if each["kind"] == "Deployment"]
    for each in objects + pods:
        each["metadata"].get("labels", {}).pop("app.kubernetes.io/managed-by", None)
    path = folder / "install.yaml"
    path.write_text(HEADER + yaml.safe_dump_all([NAMESPACE, *objects], sort_keys=False, width=100))
    return path


def write_checksums(folder: Path, files: list[Path]) -> Path:
    path = folder / "checksums.txt"
    lines = (f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files)
    path.write_text("".join(lines))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", default="sweeplet", help="REPOSITORY, or REPOSITORY:TAG")
    parser.add_argument("--tag", help="a git tag, which must be v and the version")
    parser.add_argument("--output", type=Path, default=ROOT / "dist")
    args = parser.parse_args()
    if not (image := IMAGE.fullmatch(args.image)):
        sys.exit(f"error: {args.image!r} is no image. Write REGISTRY/sweeplet, in lower case.")
    if args.tag not in (None, f"v{VERSION}"):
        sys.exit(f"error: the tag is {args.tag}, but pyproject.toml has the version {VERSION}.")
    if args.tag and f"\n## {VERSION}\n" not in (ROOT / "CHANGELOG.md").read_text():
        sys.exit(f"error: CHANGELOG.md has no section for {VERSION}.")
    if yaml.safe_load((ROOT / "charts/sweeplet/Chart.yaml").read_text())["version"] != VERSION:
        sys.exit(f"error: the chart is not at {VERSION}. Run `make generate`.")

    chart = package_chart(args.output, image)
    files = [build_wheel(args.output), chart, render_manifest(args.output, chart)]
    print(*files, write_checksums(args.output, files), sep="\n")
    print(f"Build and push their image yourself: {image['repository']}:{image['tag'] or VERSION}")


if __name__ == "__main__":
    main()
