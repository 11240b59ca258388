"""The entry point. It must parse in Python 3.5, to be able to say that it needs a newer one."""

import sys

from sweeplet.protocol.pod import NEEDS_PYTHON, fail_to_start

if sys.version_info < (3, 9):  # noqa: UP036
    sys.exit(fail_to_start(NEEDS_PYTHON + ", and it has " + sys.version.split()[0]))

from sweeplet.runner.commands import main

main(sys.argv[1:])
