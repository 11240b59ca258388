"""The API server: versions, UIDs, preconditions, selectors, watches and garbage collection."""

import hashlib
import itertools
import json
from collections import defaultdict

from sweeplet.kube.api import CONFIG_MAP, EXPERIMENT, JOB, POD, SERVICE, TRIAL, Conflict, NotFound

_FIRST_STATUS = {
    EXPERIMENT: {"observedGeneration": -1, "phase": "Pending"},
    TRIAL: {"phase": "Pending"},
    JOB: {},
    POD: {"phase": "Pending"},
}


def _number(text):
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def stored(body):
    """A copy, as the API server would give it back: it writes 1.0 as 1."""
    return json.loads(json.dumps(body, allow_nan=False), parse_float=_number)


def merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def _has_field(body, selector):
    path, _, wanted = selector.partition("=")
    for key in path.split("."):
        body = body.get(key, {})
    return body == wanted


def _has_label(body, selector):
    key, equals, wanted = selector.partition("=")
    labels = body["metadata"].get("labels", {})
    return labels.get(key) == wanted if equals else key in labels


def _owners(body):
    return [owner["uid"] for owner in body["metadata"].get("ownerReferences", ())]


class Store:
    """Bodies are never changed in place, so they are handed out without a copy."""

    def __init__(self, loop):
        self.loop = loop
        self.version = 0
        self.watchers = []
        self.admit = lambda kind, body: None
        self._objects = defaultdict(dict)
        self._uids = set()
        self._serial = itertools.count(1)

    def find(self, kind, namespace, name):
        return self._objects[kind].get((namespace, name))

    def get(self, kind, namespace, name):
        if (body := self.find(kind, namespace, name)) is None:
            raise NotFound(f'{kind.plural} "{name}" not found')
        return body

    def list(self, kind, namespace=None, *, labels="", fields=""):
        return [
            body
            for (space, _), body in self._objects[kind].items()
            if namespace in (None, space)
            and (not labels or _has_label(body, labels))
            and (not fields or _has_field(body, fields))
        ]

    def create(self, kind, body, *, dry_run=False):
        body = stored(body)
        metadata = body["metadata"]
        uid = hashlib.sha256(b"%d" % next(self._serial)).hexdigest()[:32]
        no_vowels = uid[:5].replace("a", "x").replace("e", "z")
        metadata.setdefault("name", metadata.get("generateName", "") + no_vowels)
        self.admit(kind, body)
        if self.find(kind, metadata["namespace"], metadata["name"]):
            raise Conflict(f'{kind.plural} "{metadata["name"]}" already exists')
        metadata |= {"uid": uid, "generation": 1, "creationTimestamp": self.loop.stamp()}
        if kind in _FIRST_STATUS:
            body["status"] = _FIRST_STATUS[kind]
        if dry_run:
            return body
        self._uids.add(uid)
        if not self._uids.issuperset(_owners(body)):
            self.loop.call_later(0.2, self._collect)
        return self._put(kind, None, body)

    def replace(self, kind, body, *, status=False):
        old, body = self._current(kind, body), stored(body)
        part = "status" if status else "spec"
        return self._put(kind, old, old | {part: body[part]})

    def patch(self, kind, body):
        old = self._current(kind, body)
        return self._put(kind, old, merged(old, stored(body)))

    def change(self, kind, body, patch):
        """A patch with no precondition, if the object is still there."""
        metadata = body["metadata"]
        old = self.find(kind, metadata["namespace"], metadata["name"])
        if old and old["metadata"]["uid"] == metadata["uid"]:
            return self._put(kind, old, merged(old, stored(patch)))
        return None

    def delete(self, kind, namespace, name, *, uid=None, force=False):
        body = self.get(kind, namespace, name)
        if uid not in (None, body["metadata"]["uid"]):
            raise Conflict("Precondition failed: UID")
        if kind == POD:
            runs = body["spec"].get("nodeName") and body["status"]["phase"] in (
                "Pending",
                "Running",
            )
            if "deletionTimestamp" not in body["metadata"]:
                asked = body["spec"].get("terminationGracePeriodSeconds", 30)
                grace = asked if runs and not force else 0
                deadline = {
                    "deletionTimestamp": self.loop.stamp(grace),
                    "deletionGracePeriodSeconds": grace,
                }
                body = self.change(kind, body, {"metadata": deadline})
            if runs and not force:
                return
        del self._objects[kind][namespace, name]
        self._uids.discard(body["metadata"]["uid"])
        self._notify(kind, body, self._versioned(body), deleted=True)
        if kind != POD:
            self.loop.call_later(0.2, self._collect)

    def _current(self, kind, body):
        metadata = body["metadata"]
        old = self.get(kind, metadata["namespace"], metadata["name"])
        if metadata.get("resourceVersion") not in (None, old["metadata"]["resourceVersion"]):
            raise Conflict("the object has been modified")
        return old

    def _versioned(self, body):
        self.version += 1
        return body | {"metadata": body["metadata"] | {"resourceVersion": str(self.version)}}

    def _put(self, kind, old, body):
        if body == old:
            return old
        body = self._versioned(body)
        metadata = body["metadata"]
        if old and old.get("spec") != body.get("spec"):
            metadata["generation"] += 1
        self._objects[kind][metadata["namespace"], metadata["name"]] = body
        self._notify(kind, old, body, deleted=False)
        return body

    def _notify(self, kind, old, body, *, deleted):
        for watcher in list(self.watchers):
            watcher(kind, old, body, deleted)

    def _collect(self):
        for kind in (TRIAL, JOB, POD, CONFIG_MAP, SERVICE):
            for body in self.list(kind):
                if not self._uids.issuperset(_owners(body)):
                    self.delete(kind, body["metadata"]["namespace"], body["metadata"]["name"])
