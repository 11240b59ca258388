"""The flags and the command of `sweeplet run`, as an Experiment."""

from sweeplet.convert.quick.distributions import BadArgument
from sweeplet.convert.quick.flags import Flags
from sweeplet.convert.quick.manifest import build_manifest, name_by_content

__all__ = ["BadArgument", "Flags", "build_manifest", "name_by_content"]
