"""A container as a process: its volumes become folders, and its paths are rewritten to match."""

import base64
import json
import os
import re
import sys
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.model import Json
from sweeplet.api.names import FOLDER_ANNOTATION
from sweeplet.kube.api import CONFIG_MAP, EXPERIMENT, NotFound
from sweeplet.local.folder import Folder
from sweeplet.local.store import Store, name_search
from sweeplet.protocol.pod import (
    LOCAL_COPIES_VARIABLE,
    LOCAL_FILES_VARIABLE,
    LOCAL_FOLDER_VARIABLE,
    LOCAL_POD_VARIABLE,
    RUNNER_COMMAND,
)
from sweeplet.protocol.references import expand
from sweeplet.workload.gpu_defaults import SHARED_MEMORY_VOLUME
from sweeplet.workload.storage import CHECKPOINT_DIR

# A path begins after no part of another, after `file://`, or after a flag of one letter.
_PATH_START = r"(?:(?<![\w./~})-])|(?<=file://)|(?<=^-\w)|(?<=\s-\w))"


class Container:
    def __init__(self, spec: Json, pod: Json, root: Path, folder: Folder, store: Store) -> None:
        """Mount the container's volumes in the pod's folder, `root`."""
        self._spec, self._pod, self._root = spec, pod, root
        self._folder, self._store = folder, store
        self.message_file = root / f"{spec['name']}.message"
        self._queues: dict[Path, str] = {}
        self._paths = {
            spec.get("terminationMessagePath") or "/dev/termination-log": self.message_file
        }
        volumes = {each["name"]: each for each in pod["spec"].get("volumes") or ()}
        for mount in spec.get("volumeMounts") or ():
            if mount["name"] != SHARED_MEMORY_VOLUME:  # The machine's own stays in use.
                self._paths[mount["mountPath"]] = self._mount(mount, volumes[mount["name"]])
        self.message_file.touch()
        self.update(pod)

    @property
    def directory(self) -> Path:
        return self._paths.get(self._spec.get("workingDir", ""), self._folder.project)

    def build_launch(self, inherited: dict[str, str]) -> tuple[list[str], dict[str, str]]:
        """Return the command and its variables."""
        own: dict[str, str] = {}
        for entry in self._spec.get("env") or ():
            field = (entry.get("valueFrom") or {}).get("fieldRef")
            text = self._read_field(field["fieldPath"]) if field else None
            own[entry["name"]] = expand(entry.get("value") or "", own) if text is None else text
        words = [*self._spec["command"], *(self._spec.get("args") or ())]
        if words[: len(RUNNER_COMMAND)] == RUNNER_COMMAND:
            words[0] = sys.executable
        folder = str(
            find_code_folder(self._folder, self._store, name_search(self._pod))
            or self._folder.project
        )
        variables = inherited | {"TMPDIR": str(self._root / "tmp")}
        variables |= self._redirect_imports(inherited.get("PYTHONPATH", ""), folder)
        variables |= _rewrite(own, self._paths) | {
            "PWD": str(self.directory),
            "SWEEPLET_TERMINATION_LOG": str(self.message_file),
            LOCAL_POD_VARIABLE: str(self._root),
            LOCAL_FOLDER_VARIABLE: folder,
            LOCAL_COPIES_VARIABLE: str(self._folder.scratch / "copies" / self._name_copies(own)),
        }
        return _rewrite([expand(word or "", own) for word in words], self._paths), variables

    def update(self, pod: Json) -> None:
        """Bring a worker's queue up to date with the pod's annotation.

        Each attempt gets the real path of its checkpoint directory, in place of the worker's link.
        A script may save that path, and read it in another worker.
        """
        self._pod = pod
        for path, field in self._queues.items():
            queue = json.loads(self._read_field(field) or "{}")
            for entry in (each for each in queue.get("attempts", ()) if "launch" in each):
                directory = _rewrite(entry["launch"].get("checkpoint"), self._paths)
                own = {CHECKPOINT_DIR: Path(directory)} if directory else {}
                entry["launch"] = _rewrite(entry["launch"], self._paths | own)
            (draft := path.with_suffix(".new")).write_text(json.dumps(queue), encoding="ascii")
            draft.replace(path)

    def _mount(self, mount: Json, volume: Json) -> Path:
        path: Path = self._root / mount["mountPath"].lstrip("/")
        if claim := volume.get("persistentVolumeClaim"):
            path = self._folder.locate_for_pods(claim["claimName"]) / mount.get("subPath", "")
        elif mount["mountPath"] == self._spec.get("workingDir"):
            path = self._root / "in.pod/in.pod/in.pod"  # With room above it, for `../../data`.
        elif source := volume.get("configMap"):
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.symlink_to(self._write_config_map(source))
        for item in volume.get("downwardAPI", {}).get("items", ()):
            self._queues[path / item["path"]] = item["fieldRef"]["fieldPath"]
        path.mkdir(parents=True, exist_ok=True)
        return path

    def _write_config_map(self, source: Json) -> Path:
        """Write its files once for all pods, so that Python compiles the runner only once."""
        folder: Path = self._folder.scratch / source["name"]
        if not folder.exists():
            body = self._store.get(CONFIG_MAP, source["name"])
            files = {key: text.encode() for key, text in body.get("data", {}).items()}
            files |= {k: base64.b64decode(text) for k, text in body.get("binaryData", {}).items()}
            draft = self._root / "draft"
            for item in source.get("items") or ({"key": key, "path": key} for key in files):
                (path := draft / item["path"]).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(files[item["key"]])
            draft.rename(folder)
        return folder

    def _name_copies(self, variables: dict[str, str]) -> str:
        """Return a name that pods have in common if they are to see the same data."""
        found = self._store.find(EXPERIMENT, fields=f"metadata.name={name_search(self._pod)}")
        search = [[each["metadata"]["uid"], each["spec"].get("code")] for each in found]
        return fingerprint(search, variables.get(LOCAL_FILES_VARIABLE))

    def _redirect_imports(self, given: str, folder: str) -> dict[str, str]:
        """Have what Python would import from the user's folder come from the pod's copy of it.

        Or else, with PYTHONPATH or after `pip install -e .`, an edit would reach later trials.
        """
        own = (p for p in sys.path if Path(p).is_relative_to(folder) and "-packages" not in p)
        installed = [path for path in own if not Path(path).is_relative_to(sys.prefix)]
        paths = os.pathsep.join(filter(None, [given, *installed]))
        return {"PYTHONPATH": _rewrite(paths, {folder: self.directory})} if paths else {}

    def _read_field(self, path: str) -> str:
        dotted, _, key = path.removesuffix("']").partition("['")
        steps = [*dotted.split("."), *filter(None, [key])]
        return str(reduce(lambda node, step: node.get(step) or {}, steps, self._pod) or "")


def find_code_folder(folder: Folder, store: Store, experiment: str) -> Path | None:
    """Return the folder that a search's code was taken from, if that is known."""
    with suppress(NotFound, KeyError):
        code = store.get(EXPERIMENT, experiment)["spec"]["code"]["configMap"]
        relative = store.get(CONFIG_MAP, code)["metadata"]["annotations"][FOLDER_ANNOTATION]
        return Path(os.path.normpath(folder.project / relative))
    return None


def _rewrite(value: Any, paths: dict[str, Path]) -> Any:
    """Return a copy in which each of a container's paths is the one that stands for it here."""
    longest_first = "|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
    pattern = re.compile(rf"{_PATH_START}({longest_first})(?![\w.-])")

    def visit(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: visit(each) for key, each in node.items()}
        if isinstance(node, list):
            return [visit(each) for each in node]
        is_path = isinstance(node, str) and "/" in node
        return pattern.sub(lambda match: str(paths[match[1]]), node) if is_path else node

    return visit(value)
