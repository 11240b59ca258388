"""Runs a kubeconfig's exec plugin as kubectl does.

The library's own runner hides the plugin's prompts, and goes on as an anonymous user if it fails.
"""

import asyncio
import codecs
import json
import os
import sys
import threading
from base64 import b64encode
from collections import deque
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

from sweeplet.api.model import Json
from sweeplet.kube.api import ApiError

_QUOTED = 1000


class PluginFailed(ApiError):
    pass


async def run_exec_plugin(plugin: Json, *, folder: Path) -> dict[str, str]:
    """Run the plugin, and return its credentials as the fields of a kubeconfig's user."""
    command = plugin["command"]
    path = str(folder / command) if os.sep in command else command
    title = f"the kubeconfig's exec plugin {command}"
    try:
        code, output, words = await _run([path, *(plugin.get("args") or ())], plugin)
    except OSError as error:
        hint = plugin.get("installHint") or "Install it, or use --context"
        raise PluginFailed(f"{title} cannot start ({error.strerror}). {hint}") from None
    if code == 0 and (user := _parse_credential(output)):
        return user
    outcome = f"exited with {code}" if code else "printed no token or certificate"
    raise PluginFailed(f"{title} {outcome}" + (f": {words}" if words else ". Run it to see why"))


async def _run(command: list[str], plugin: Json) -> tuple[int, bytes, str]:
    """Return the plugin's exit code, its output, and the end of its stderr."""
    is_interactive = plugin.get("interactiveMode") != "Never" and os.isatty(0)
    request = {
        "apiVersion": plugin["apiVersion"],
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    }
    env = os.environ | {each["name"]: each["value"] for each in plugin.get("env") or ()}
    tail: deque[str] = deque(maxlen=_QUOTED)
    # A thread, since a browser that the plugin opens may hold this pipe long after it has ended.
    reading, writing = os.pipe()
    relay = threading.Thread(target=_relay, args=(reading, tail), daemon=True)
    relay.start()
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            env=env | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if is_interactive else DEVNULL,
            stdout=PIPE,
            stderr=writing,
        )
    finally:
        os.close(writing)
    try:
        output, _ = await process.communicate()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise
    await asyncio.to_thread(relay.join, 1)
    return await process.wait(), output, " ".join("".join(tail).split())


def _relay(pipe: int, tail: deque[str]) -> None:
    """Copy the plugin's stderr to ours, in chunks because a prompt may lack a newline."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with os.fdopen(pipe, "rb", buffering=0) as stream:
        while chunk := stream.read(4096):
            text = decoder.decode(chunk)
            tail.extend(text)
            print(text, end="", file=sys.stderr, flush=True)


def _parse_credential(output: bytes) -> dict[str, str]:
    try:
        status = json.loads(output)["status"]
        user = {"token": status["token"]} if status.get("token") else {}
        if pem := status.get("clientCertificateData"):
            user["client-certificate-data"] = b64encode(pem.encode()).decode()
            user["client-key-data"] = b64encode(status["clientKeyData"].encode()).decode()
    except (ValueError, TypeError, KeyError, AttributeError):
        return {}
    return user
