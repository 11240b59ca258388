"""An archive as a `Source`. All of it is checked when it is opened."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import PurePosixPath
from typing import NamedTuple

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json, describe_error
from sweeplet.api.names import is_valid_trial_name
from sweeplet.kube.api import CONFIG_MAP, EXPERIMENT, TRIAL, Kind
from sweeplet.operations.archive import layout
from sweeplet.operations.archive.layout import Header, Link, Progress, ignore_progress
from sweeplet.operations.archive.members import Damaged, Member, TarGz
from sweeplet.operations.archive.store import ArchiveStore
from sweeplet.operations.arguments import expand_home
from sweeplet.operations.cluster.lookup import parse_object
from sweeplet.operations.errors import Missing, SweepletError

_KINDS = {
    layout.EXPERIMENT_JSON: EXPERIMENT,
    layout.TRIALS_JSONL: TRIAL,
    layout.CONFIG_MAPS_JSONL: CONFIG_MAP,
}


class _Format(BaseModel, strict=True):
    format: int


class _Owner(BaseModel):
    uid: str


class _Metadata(BaseModel):
    name: str
    labels: dict[str, str] = {}
    owners: list[_Owner] = Field([], alias="ownerReferences")


class _Spec(BaseModel):
    experiment: str = ""
    number: int = 0


class _Status(BaseModel):
    phase: str = ""


class _Outline(BaseModel):
    """What is read of an object before it is parsed."""

    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


class _Object(NamedTuple):
    text: bytes
    labels: dict[str, str]
    fields: dict[str, str]
    owners: list[_Owner]

    def load(self, kind: Kind) -> Json:
        """The items of a list may come without their kind."""
        return {"apiVersion": kind.api_version, "kind": kind.name, **from_json(self.text)}


class Archive:
    def __init__(self, path: str | os.PathLike[str], progress: Progress = ignore_progress) -> None:
        self.place = os.fspath(path)
        self._files: dict[str, Member] = {}
        self._pod_logs: dict[str, Member] = {}
        self._objects: dict[Kind, dict[str, _Object]] = {}
        self._tar = TarGz(expand_home(path))
        try:
            with self._tar.refusing_damage():
                self._header = self._scan(progress)
                self.experiment = self._read_experiment()
        except BaseException:
            self.close()
            raise
        self.namespace = self.experiment.metadata.namespace
        self.trial_count = len(self._objects[TRIAL])
        self.store = ArchiveStore(self.place, self._tar, self._files)

    def now(self) -> datetime:
        return self._header.exported_at

    def get(self, kind: Kind, name: str) -> Json:
        if found := self._objects.get(kind, {}).get(name):
            return found.load(kind)
        raise Missing(f"no {kind.name} {name} in {self.place}")

    def list(self, kind: Kind, *, labels: str = "", fields: str = "") -> Iterator[Json]:
        has_labels, has_fields = _parse_selector(labels), _parse_selector(fields)
        for each in self._objects.get(kind, {}).values():
            if has_labels <= each.labels.items() and has_fields <= each.fields.items():
                yield each.load(kind)

    def read_pod_log(self, name: str) -> tuple[str, Iterator[bytes]] | None:
        """Return the pod's uid and its log, if the archive holds that."""
        member = self._pod_logs.get(name)
        return member and (PurePosixPath(member.name).stem, self._tar.read(member))

    def close(self) -> None:
        self._tar.close()

    def _scan(self, progress: Progress) -> Header:
        header, seen = None, set()
        links: Sequence[Link] = ()
        for member in self._tar.scan(progress):
            if member.name in seen:
                raise Damaged(f"it holds {member.name!r:.100} twice")
            seen.add(member.name)
            folder, _, path = member.name.partition("/")
            if member.name == layout.HEADER:
                header = self._read_header(member)
            elif kind := _KINDS.get(member.name):
                self._objects[kind] = self._read_objects(member, kind)
            elif member.name == layout.LINKS_JSONL:
                links = self._read_links(member)
            elif folder == layout.FILES and path:
                self._files[path] = member
            elif folder == layout.POD_LOGS and not member.is_folder:
                self._pod_logs[path.partition("/")[0]] = member
        self._add_links(links)
        if header is None or not seen >= _KINDS.keys():
            raise Damaged(f"it has no {min({layout.HEADER, *_KINDS} - seen)}")
        return header

    def _read_header(self, member: Member) -> Header:
        text = self._read_whole(member, layout.MAX_OBJECT_BYTES)
        try:
            if (found := _Format.model_validate_json(text).format) > layout.FORMAT:
                raise SweepletError(
                    f"{self.place} has format {found}, and this sweeplet reads up to format "
                    f"{layout.FORMAT}. Upgrade sweeplet"
                )
            if found < 1:
                raise Damaged(f"there is no format {found}")
            return Header.model_validate_json(text, extra="ignore")
        except ValidationError as error:
            raise Damaged(f"{member.name}: {describe_error(error)}") from None

    def _read_objects(self, member: Member, kind: Kind) -> dict[str, _Object]:
        text = self._read_whole(member, layout.MAX_JSON_BYTES)
        if kind is not EXPERIMENT and text.count(b"\n") > layout.MAX_OBJECTS:
            raise Damaged(f"{member.name} has more than {layout.MAX_OBJECTS:,} lines")
        objects: dict[str, _Object] = {}
        for number, line in enumerate([text] if kind is EXPERIMENT else text.split(b"\n"), 1):
            try:
                if line:
                    _add_object(objects, line, kind)
            except ValidationError as error:
                raise Damaged(f"{member.name}:{number}: {describe_error(error)}") from None
        return objects

    def _read_links(self, member: Member) -> Sequence[Link]:
        text = self._read_whole(member, layout.MAX_JSON_BYTES)
        if text.count(b"\n") > layout.MAX_MEMBERS:
            raise Damaged(f"{member.name} has more than {layout.MAX_MEMBERS:,} lines")
        try:
            return [Link.model_validate_json(line, extra="ignore") for line in text.splitlines()]
        except ValidationError as error:
            raise Damaged(f"{member.name}: {describe_error(error)}") from None

    def _add_links(self, links: Sequence[Link]) -> None:
        """Add the links, refusing any file under one, which would go wherever that leads."""
        for link in links:
            if not layout.is_safe_path(link.path) or link.path in self._files:
                raise Damaged(f"the link {link.path!r:.100} leads outside it, or is there twice")
            self._files[link.path] = Member(link.path, 0, 0, False, link.modified, link.target)
        names = {link.path for link in links}
        for path in self._files if links else ():
            if not names.isdisjoint(map(str, PurePosixPath(path).parents)):
                raise Damaged(f"{path!r:.100} lies under a link")

    def _read_whole(self, member: Member, limit: int) -> bytes:
        if member.size > limit:
            raise Damaged(f"{member.name} is larger than {limit // 2**20} MiB")
        return b"".join(self._tar.read(member))

    def _read_experiment(self) -> Experiment:
        if not (body := next(self.list(EXPERIMENT), None)):
            raise Damaged(f"{layout.EXPERIMENT_JSON} is empty")
        experiment = parse_object(Experiment, body)
        for name, trial in self._objects[TRIAL].items():
            is_owned = any(owner.uid == experiment.metadata.uid for owner in trial.owners)
            if trial.fields["spec.experiment"] != experiment.metadata.name or not is_owned:
                raise Damaged(f"{name} is not a Trial of {experiment.metadata.name}")
        return experiment


def _add_object(objects: dict[str, _Object], text: bytes, kind: Kind) -> None:
    if len(text) > layout.MAX_OBJECT_BYTES:
        raise Damaged(f"a {kind.name} is larger than {layout.MAX_OBJECT_BYTES // 2**20} MiB")
    outline = _Outline.model_validate_json(text)
    name, spec = outline.metadata.name, outline.spec
    if name in objects:
        raise Damaged(f"it holds the {kind.name} {name} twice")
    if kind is TRIAL and not is_valid_trial_name(name, spec.experiment, spec.number):
        raise Damaged(f"the Trial {name} is not named by its Experiment and its number")
    fields = {
        "metadata.name": name,
        "spec.experiment": spec.experiment,
        "status.phase": outline.status.phase,
    }
    objects[name] = _Object(text, outline.metadata.labels, fields, outline.metadata.owners)


def _parse_selector(selector: str) -> set[tuple[str, str]]:
    terms = (term.partition("=") for term in selector.split(",") if term)
    return {(key, value) for key, _, value in terms}
