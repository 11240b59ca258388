"""Crashes to diagnose."""

from sweeplet.logs import diagnose

LIBRARY = "/opt/venv/lib/python3.11/site-packages/lib/core.py"


def traceback(exception, *frames):
    lines = (f'  File "{path}", line {n}, in {name}\n    code()\n' for path, n, name in frames)
    return f"Traceback (most recent call last):\n{''.join(lines)}{exception}\n"


def crash(exception):
    return traceback(exception, ("/app/train.py", 9, "<module>"), ("/app/model.py", 3, "build"))


def launcher(exception):
    return traceback(exception, ("/opt/venv/bin/torchrun", 8, "<module>"), (LIBRARY, 1, "run"))


def explained(tail, exit_code=1, message=""):
    return diagnose(tail=tail, message=message, exit_code=exit_code)


CHILD_FAILED = launcher("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n====")
