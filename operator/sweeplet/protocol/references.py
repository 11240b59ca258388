"""`$(NAME)` in a command or a variable, which a worker expands in the kubelet's place."""

from __future__ import annotations

import re
from collections.abc import Mapping

PROBE_PREFIX = "SWEEPLET_PROBE_"
"""With NAME after it, a variable set to `$(NAME)`. The kubelet leaves that as it is if only the
image sets NAME, which a worker has no other way to tell."""
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Replace `$(NAME)` and `$$`, as the kubelet does."""
    return _REFERENCE.sub(lambda m: "$" if m[1] is None else variables.get(m[1], m[0]), text)
