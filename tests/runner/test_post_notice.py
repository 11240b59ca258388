"""The program of a notice's pod, against a receiver that echoes the URL wherever it can."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from sweeplet.workload import post_notice

SCRIPT = Path(post_notice.__file__).read_text(encoding="utf-8")


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((self.headers["Content-Type"], body))
        answer = self.path.split("/")[1]
        if answer == "slow":
            self.rfile.read(1)  # Until the sender hangs up.
        elif answer == "garbled":
            self.wfile.write(f"{self.path}\r\n".encode())
        else:
            self.send_response(int(answer), self.path)
            self.send_header("Location", "/200/hunter2")
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def post(receiver, folder, url):
    receiver.posts = []
    if url is not None:
        (folder / "url").write_text(url.replace("HOST", f"127.0.0.1:{receiver.server_port}"))
    script = SCRIPT.replace("SECONDS = 20", "SECONDS = 0.2") if "slow" in str(url) else SCRIPT
    command = [sys.executable, "-I", "-S", "-c", script, folder / "url", '{"text": "hi"}']
    return subprocess.run(command, capture_output=True, text=True, env={}, timeout=30)


def test_it_posts_json_to_a_url_that_ends_in_a_newline(receiver, tmp_path):
    done = post(receiver, tmp_path, "http://HOST/204/hunter2\n")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert receiver.posts == [("application/json", b'{"text": "hi"}')]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("url", "why"),
    [
        (None, "the Secret does not exist in this namespace, or has no key url"),
        ("http://HOST/404/hunter2", "the webhook answered 404"),
        ("http://HOST/302/hunter2", "the webhook answered 302, a redirect"),
        ("http://HOST/slow/hunter2", "the webhook did not answer in"),
        ("http://HOST/garbled/hunter2", "the request failed with BadStatusLine"),
        ("https://HOST/200/hunter2", "TLS failed"),
        ("http://HOST/200/hunter2 x", "does not hold a valid"),
        ("HOST/200/hunter2", "does not hold a valid"),
        ("http://me:hunter2@HOST/200", "does not hold a valid"),
    ],
)
def test_a_failure_is_explained_without_the_url(receiver, tmp_path, url, why):
    done = post(receiver, tmp_path, url)
    assert done.returncode == (1 if "TLS" in why else post_notice.NOT_ACCEPTED)
    assert why in done.stderr
    assert "hunter2" not in done.stdout + done.stderr
    assert "127.0.0.1" not in done.stdout + done.stderr
