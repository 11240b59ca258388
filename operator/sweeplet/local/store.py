"""Kubernetes objects in SQLite, with UIDs, versions, preconditions and garbage collection.

Any number of processes may use it at once. Every write takes the next version, so a watch is a
query for the rows above the last version seen. A deleted object's row stays for that, until `tidy`.
"""

import json
import re
import secrets
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sweeplet.api.model import Json
from sweeplet.api.names import EXPERIMENT_LABEL
from sweeplet.kube.api import EXPERIMENT, JOB, POD, TRIAL, Conflict, Invalid, Kind, NotFound
from sweeplet.local.folder import Folder

FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS objects (
  uid TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, owner TEXT,
  version INTEGER NOT NULL UNIQUE, deleted INTEGER NOT NULL, body TEXT NOT NULL
);
CREATE UNIQUE INDEX IF NOT EXISTS by_name ON objects (kind, name) WHERE NOT deleted;
CREATE INDEX IF NOT EXISTS by_owner ON objects (owner);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_FIRST_STATUS: dict[Kind, Json] = {
    EXPERIMENT: {"observedGeneration": -1, "phase": "Pending"},
    TRIAL: {"phase": "Pending"},
    JOB: {},
    POD: {"phase": "Pending"},
}
_WATCHED = {kind.name: kind for kind in _FIRST_STATUS}
_BUSY_SECONDS = 30


class Change(NamedTuple):
    kind: Kind
    body: Json
    deleted: bool


class Store:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._connection: sqlite3.Connection | None = None
        self.on_write: Callable[[], None] = lambda: None

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def read_version(self) -> int:
        return next((row[0] or 0 for row in self._query("SELECT max(version) FROM objects")), 0)

    def get(self, kind: Kind, name: str) -> Json:
        for body in self._select("kind = ? AND name = ?", kind.name, name):
            return body
        raise NotFound(f'{kind.plural} "{name}" not found')

    def find(self, kind: Kind, *, labels: str = "", fields: str = "") -> list[Json]:
        conditions, values = ["kind = ?"], [kind.name]
        for selector, path in ((labels, '$.metadata.labels."{}"'), (fields, "$.{}")):
            for term in filter(None, selector.split(",")):
                key, *test = re.split("(!?=)", term, maxsplit=1)
                found = "json_extract(body, ?)"
                conditions.append(
                    f"ifnull({found}, '') {test[0]} ?" if test else f"{found} NOTNULL"
                )
                values += [path.format(key), *test[1:]]
        return self._select(" AND ".join(conditions), *values)

    def list_changes(self, since: int) -> tuple[list[Change], int]:
        """Return the objects that have changed after that version, and the version reached."""
        sql = "SELECT kind, body, deleted, version FROM objects WHERE version > ? ORDER BY version"
        rows = self._query(sql, since)
        watched = (row for row in rows if row[0] in _WATCHED)
        changes = [
            Change(_WATCHED[k], json.loads(body), bool(gone)) for k, body, gone, _ in watched
        ]
        return changes, rows[-1][3] if rows else since

    def create(self, kind: Kind, body: Json) -> Json:
        given = body["metadata"]
        name = given.get("name") or given["generateName"] + secrets.token_hex(3)
        new = {"uid": str(uuid.uuid4()), "generation": 1, "creationTimestamp": format_time()}
        body = body | {"metadata": given | new | {"name": name}}
        if kind in _FIRST_STATUS:
            body["status"] = _FIRST_STATUS[kind]
        with self._transaction(durable=kind == POD):
            if self._select("kind = ? AND name = ?", kind.name, name):
                raise Conflict(f'{kind.plural} "{name}" already exists')
            if (owner := _find_owner(body)) and not self._has(owner):
                raise NotFound(f'the owner of {kind.plural} "{name}" has been deleted')
            return self._put(kind.name, body)

    def update(self, kind: Kind, metadata: Json, change: Callable[[Json], Json]) -> Json:
        """Store `change(body)`. A UID or a resourceVersion in the metadata is a precondition."""
        with self._transaction(durable=kind == POD):
            old = self._require(kind, metadata)
            if (new := change(old)) == old:
                return old
            if new.get("spec") != old.get("spec"):
                new["metadata"] = new["metadata"] | {
                    "generation": old["metadata"]["generation"] + 1
                }
            return self._put(kind.name, new)

    def delete(self, kind: Kind, metadata: Json) -> None:
        """Delete an object and all that it owns. A pod that runs is only marked, for its node."""
        with self._transaction(durable=kind == POD):
            self._remove(kind.name, self._require(kind, metadata))

    def tidy(self) -> None:
        """Drop the rows of deleted objects, except the one that holds the latest version."""
        with self._transaction():
            self._query("DELETE FROM objects WHERE deleted AND version < ?", self.read_version())

    def _require(self, kind: Kind, metadata: Json) -> Json:
        body = self.get(kind, metadata["name"])
        for key in ("uid", "resourceVersion"):
            if metadata.get(key) not in (None, body["metadata"][key]):
                raise Conflict(f'{kind.plural} "{metadata["name"]}" has been modified')
        return body

    def _remove(self, kind: str, body: Json) -> None:
        is_running = kind == POD.name and not has_ended(body)
        if kind == POD.name:
            deadline = format_time(find_grace(body) if is_running else 0)
            body["metadata"].setdefault("deletionTimestamp", deadline)
        self._put(kind, body, deleted=not is_running)
        sql = "SELECT kind, body FROM objects WHERE owner = ? AND NOT deleted"
        for child_kind, child in self._query(sql, body["metadata"]["uid"]):
            self._remove(child_kind, json.loads(child))

    def _put(self, kind: str, body: Json, *, deleted: bool = False) -> Json:
        version = self.read_version() + 1
        metadata = body["metadata"] | {"resourceVersion": str(version)}
        body = body | {"metadata": metadata}
        text = json.dumps(body, separators=(",", ":"), allow_nan=False)
        row = metadata["uid"], kind, metadata["name"], _find_owner(body), version, deleted, text
        self._query("REPLACE INTO objects VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
        return body

    def _has(self, uid: str) -> bool:
        return bool(self._query("SELECT 1 FROM objects WHERE uid = ? AND NOT deleted", uid))

    def _select(self, condition: str, *values: str) -> list[Json]:
        rows = self._query(f"SELECT body FROM objects WHERE NOT deleted AND {condition}", *values)
        return [json.loads(body) for (body,) in rows]

    def _query(self, sql: str, *values: object) -> list[Any]:
        """Run a statement. Until something is written, there is no file, and no row."""
        if not (self._connection or self._folder.database.exists()):
            return []
        try:
            return self._connect().execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise Invalid(f"cannot use {self._folder.database}: {error}") from None

    @contextmanager
    def _transaction(self, *, durable: bool = True) -> Iterator[None]:
        """A durable write waits for the disk, and so brings all earlier ones there too.

        Those to pods must, since they are what trials act on. If a power cut undid the making of a
        Trial that had run, another point could get its number and its files. Any other is redone.
        """
        if self._connection is None:
            try:
                self._folder.create()
                self._folder.database.touch()
            except OSError as error:
                why = f"cannot write to {self._folder.state}: {error.strerror}"
                raise Invalid(f"{why}. Work in a folder of your own") from None
        self._query(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self._query("BEGIN IMMEDIATE")
        try:
            yield
            self._query("COMMIT")
        finally:
            if self._connection:
                self._connection.rollback()
        self.on_write()

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            path = self._folder.database
            connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                connection.close()
                raise Invalid(f"{path} was written by a later Sweeplet. Upgrade this one")
            if not found:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.executescript(_SCHEMA)
            self._connection = connection
        return self._connection


def format_time(seconds_ahead: float = 0) -> str:
    return f"{datetime.now(UTC) + timedelta(seconds=seconds_ahead):%FT%TZ}"


def has_ended(pod: Json) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def find_grace(pod: Json) -> int:
    """Return the seconds that a pod has between SIGTERM and SIGKILL."""
    given = pod["spec"].get("terminationGracePeriodSeconds")
    return 30 if given is None else int(given)


def name_search(body: Json) -> str:
    """Return the name of the Experiment that an object is or belongs to, or an empty one."""
    metadata = body["metadata"]
    label = (metadata.get("labels") or {}).get(EXPERIMENT_LABEL, "")
    return str(metadata["name"] if body.get("kind") == EXPERIMENT.name else label)


def _find_owner(body: Json) -> str | None:
    return next((each["uid"] for each in body["metadata"].get("ownerReferences") or ()), None)
