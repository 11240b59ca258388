"""The command, run as a process of its own."""

import subprocess
import sys

MAIN = "from sweeplet.cli.main import main; main()"


def python(code, *args, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([sys.executable, "-c", code, *args], **options)
