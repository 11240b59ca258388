"""The `sweeplet` command, run as a plugin of kubectl."""

import signal
import subprocess
import sysconfig
from contextlib import contextmanager

from tests.e2e.kubectl import cluster_environment


def hear_ctrl_c():
    """A test run that was started in the background would hand down an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def start(kubectl, *args):
    environment = cluster_environment()
    environment = environment | {"PATH": f"{sysconfig.get_path('scripts')}:{environment['PATH']}"}
    command = ["kubectl", "sweeplet", "-n", kubectl.namespace, *map(str, args)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        command, env=environment, text=True, preexec_fn=hear_ctrl_c, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def sweeplet(kubectl, *args, stdin="", code=0):
    with start(kubectl, *args) as process:
        out, err = process.communicate(stdin, timeout=120)
    assert process.returncode == code, out + err
    assert "Traceback" not in err
    return out
