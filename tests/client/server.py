"""An API server on loopback that holds what a test puts in it, and has no operator of its own."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.sim.store import merged
from tests.sim.world import manifest

TIME = "2026-01-01T00:00:00Z"
_TRIAL = {"apiVersion": "sweeplet.dev/v1alpha1", "kind": "Trial"}
RETRY, STOP = "sweeplet.dev/retry", "sweeplet.dev/stop"


class Refusal(Exception):
    """A status and a message. Status 0 drops the connection."""


def condition(kind, reason="BudgetSpent"):
    stamp = {"lastTransitionTime": TIME, "observedGeneration": 1}
    return {"type": kind, "status": "True", "reason": reason, **stamp}


def failed(message="ValueError: no", *, reason="Error", cause="c1", log="", **attempt):
    failure = {"reason": reason, "cause": cause, "message": message, "log": log}
    return {"phase": "Failed", "failure": failure, "attempts": [ran(outcome=reason, **attempt)]}


def ran(**fields):
    times = {"openedAt": TIME, "startedAt": TIME, "finishedAt": "2026-01-01T00:01:00Z"}
    fixed = {"number": 1, "trigger": "New", "job": "j", "pod": "p", "seed": 1, "templateHash": "h"}
    return fixed | times | fields


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects = {"experiments": {}, "trials": {}, "pods": {}, "configmaps": {}}
        self.objects["persistentvolumeclaims"] = {}
        self.calls, self.log, self.version, self.changes = [], b"", 0, []
        self.before = lambda method, plural, query: None
        self.answers, self.user = True, "ada"
        self.changed, self.closing = threading.Condition(), False

    def handle_error(self, *args):
        if not isinstance(sys.exception(), ConnectionError):  # Clients hang up on their watches.
            super().handle_error(*args)

    def put(self, plural, body):
        with self.changed:
            self.version += 1
            name = body["metadata"]["name"]
            own = {"namespace": "ml", "uid": f"uid-{name}", "generation": 1}
            body["metadata"] = own | {"creationTimestamp": TIME} | body["metadata"]
            body["metadata"]["resourceVersion"] = str(self.version)
            self.objects[plural][name] = body
            if plural == "trials":
                self.changes.append((self.version, body))
            self.changed.notify_all()
        return body

    def update(self, plural, name, **patch):
        return self.put(plural, merged(self.objects[plural][name], patch))

    def experiment(self, name="exp", status=None, **spec):
        finished = {"phase": "Succeeded", "conditions": [condition("Finished")]}
        status = finished | {"observedGeneration": 1} | (status or {})
        return self.put("experiments", manifest(name, **spec) | {"status": status})

    def trial(self, number, parameters=None, **status):
        metadata = {
            "name": f"exp-{number}",
            "ownerReferences": [{"uid": "uid-exp", "controller": True}],
        }
        spec = {"experiment": "exp", "number": number, "seed": 1}
        spec["parameters"] = parameters or {"x": number}
        status = {"phase": "Succeeded", "counters": {"attempts": 1}} | status
        return self.put("trials", _TRIAL | {"metadata": metadata, "spec": spec, "status": status})

    @property
    def spec(self):
        return self.objects["experiments"]["exp"]["spec"]

    @property
    def writes(self):
        return [(plural, body) for method, plural, _, body in self.calls if method != "GET"]

    def serve(self, method, plural, name, query, body):
        objects = self.objects[plural]
        if method == "POST":
            if body["metadata"]["name"] in objects:
                raise Refusal(409, "it already exists")
            return body if "dryRun" in query else self.put(plural, body)
        if name is None:
            terms = [term.split("=") for term in query.get("fieldSelector", "").split(",") if term]
            items = [o for o in objects.values() if all(_field(o, k) == v for k, v in terms)]
            return {"metadata": {"resourceVersion": str(self.version)}, "items": items}
        if name not in objects:
            raise Refusal(404, f'{plural} "{name}" not found', name)
        if method == "PATCH":
            return self._patch(plural, objects[name], body)
        if method != "DELETE":
            return objects[name]
        if not body["preconditions"].items() <= objects[name]["metadata"].items():
            raise Refusal(409, "Precondition failed")
        return objects.pop(name)

    def _patch(self, plural, old, patch):
        version = old["metadata"]["resourceVersion"]
        if patch["metadata"].get("resourceVersion", version) != version:
            raise Refusal(409, "the object has been modified")
        new = merged(old, patch)
        new["metadata"]["generation"] += new.get("spec") != old.get("spec")
        if plural == "trials" and self.answers:
            (annotation,) = patch["metadata"]["annotations"]
            del new["metadata"]["annotations"][annotation]
            action = annotation.rpartition("/")[2].capitalize()
            accepted = new["status"]["phase"] != "Succeeded" or action == "Invalidate"
            answer = {"number": 1, "action": action, "accepted": accepted}
            new["status"]["lastRequest"] = answer | {"message": "Done" if accepted else "Refused"}
        return self.put(plural, new)


def _field(body, path):
    for key in path.split("."):
        body = body.get(key, {})
    return body


class _Handler(BaseHTTPRequestHandler):
    def _handle(self):
        url, server = urlsplit(self.path), self.server
        scoped = url.path.partition("/namespaces/")[2] or f"/{url.path.rpartition('/')[2]}"
        namespace, plural, *rest = scoped.split("/")
        query = dict(parse_qsl(url.query)) | {"namespace": namespace}
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        method = "WATCH" if "watch" in query else self.command
        try:
            if plural == "selfsubjectreviews":
                status = {"userInfo": {"username": server.user}}
                return self._reply(
                    200 if server.user else 403, json.dumps({"status": status}).encode()
                )
            server.before(method, plural, query)
            server.calls.append((self.command, plural, query, body))
            if method == "WATCH":
                return self._watch(int(query["resourceVersion"]))
            if rest[1:] == ["log"]:
                return self._reply(200, server.log)
            result = server.serve(method, plural, rest[0] if rest else None, query, body)
            self._reply(200, json.dumps(result).encode())
        except Refusal as refusal:
            if status := refusal.args[0]:
                details = {"name": refusal.args[2]} if refusal.args[2:] else {}
                answer = {"message": refusal.args[1], "details": details}
                self._reply(status, json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = _handle

    def _reply(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(content)

    def _watch(self, since):
        server = self.server

        def news():
            return [body for version, body in server.changes if version > since]

        with server.changed:
            server.changed.wait_for(lambda: server.closing or news())
        events = (json.dumps({"type": "MODIFIED", "object": body}) + "\n" for body in news())
        self._reply(200, "".join(events).encode())

    def log_message(self, *_):
        pass
