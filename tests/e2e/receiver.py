"""A webhook in a pod of the test's namespace, and the Secret `webhook` that names it."""

import json

from tests.e2e.kubectl import find_operator_image

TOKEN = "only-in-the-secret"
_SERVER = """
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        print(body.decode() + "\\n", end="", flush=True)
        self.send_response(200)
        self.end_headers()
    def log_message(self, *_):
        pass
class Server(ThreadingHTTPServer):
    def server_bind(self):  # Without the look-up of its own name, which can take seconds.
        self.socket.bind(self.server_address)
Server(("", 8080), Receiver).serve_forever()
"""


class Receiver:
    def __init__(self, kubectl):
        self._kubectl = kubectl
        container = {
            "name": "receiver",
            "image": find_operator_image(),
            "command": ["python", "-c", _SERVER],
            "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
        }
        pod = {"containers": [container], "terminationGracePeriodSeconds": 0}
        kubectl.apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "receiver"}, "spec": pod}
        )

    def create_secret(self):
        kubectl = self._kubectl
        kubectl.run("wait", "pod/receiver", "--for=condition=Ready", "--timeout=90s")
        url = f"http://{kubectl.get('pod', 'receiver')['status']['podIP']}:8080/{TOKEN}"
        kubectl.run("create", "secret", "generic", "webhook", f"--from-literal=url={url}")

    def list_posts(self, experiment):
        posts = map(json.loads, self._kubectl.run("logs", "receiver").splitlines())
        return [post for post in posts if post["experiment"] == experiment]
