"""A package index on this machine, with tiny wheels that are built on the spot."""

import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

# A project's own build backend, so that building it needs nothing from an index.
BACKEND = """
import pathlib, zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/mine-1-py3-none-any.whl", "w") as wheel:
        wheel.write("src/mine.py", "mine.py")
        fields = "Metadata-Version: 2.1\\nName: mine\\nVersion: 1"
        wheel.writestr("mine-1.dist-info/METADATA", fields)
        wheel.writestr("mine-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("mine-1.dist-info/RECORD", "")
    return "mine-1-py3-none-any.whl"
"""
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def publish(root, name, version, *requires):
    """Add a wheel whose module has `VERSION`, and whose script prints that as the loss."""
    (folder := root / name).mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        f"{name}.py": f"VERSION = {version}\ndef main(): print('loss={version}')\n",
        f"{info}/METADATA": "\n".join([*fields, *(f"Requires-Dist: {r}" for r in requires)]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name}-train = {name}:main\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for member, text in files.items():
            wheel.writestr(member, text)
    return path


@contextmanager
def serve_index(root):
    """Yield a server with the index's `url`, and the `requests` that it has had."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.requests.append(self.path)

        def log_message(self, *_):
            pass

    root.mkdir(exist_ok=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}/", []
        server.publish = partial(publish, root)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
