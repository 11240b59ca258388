"""Whoever calls an operation: where they work, and how they are told what happens."""

import shlex
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property
from pathlib import Path

from sweeplet.operations.archive.layout import Progress, ignore_progress
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.cluster import Cluster
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import SweepletError


class Caller(ExitStack):
    """The command line and `Client` each have a subclass, which decides what the user hears.

    The cluster and the archive are opened on first use, since some operations need neither.
    """

    is_program = False
    """Whether it lives on after an operation, so that a local search can run meanwhile."""

    def __init__(self, cluster: Cluster | None, archive: str | None = None) -> None:
        super().__init__()
        self.cluster, self.archive = cluster, archive

    @cached_property
    def session(self) -> Session:
        """The connection to the cluster."""
        if self.cluster is None:
            raise SweepletError(f"{self.archive} can only be read. To go on, use sweeplet restore")
        session = Session(self.cluster, is_program=self.is_program)
        self.callback(session.close)
        return session

    @cached_property
    def source(self) -> Session | Archive:
        """Where Experiments and Trials are read from: the archive if there is one."""
        if self.archive is None:
            return self.session
        with self.progress() as progress:
            archive = Archive(self.archive, progress)
        self.callback(archive.close)
        return archive

    @property
    def local_folder(self) -> Path | None:
        """The folder that stands in for a cluster, if one does."""
        return self.cluster.local if self.cluster else None

    @property
    def cluster_flags(self) -> str:
        return self.cluster.flags if self.cluster else ""

    @property
    def context_flags(self) -> str:
        """The cluster's flags for a command that already names its namespace."""
        return self.cluster._replace(namespace=None, local=None).flags if self.cluster else ""

    @property
    def archive_flag(self) -> str:
        return "" if self.archive is None else f" --archive {shlex.quote(self.archive)}"

    def say(self, line: str) -> None:
        """Tell what has been done. A command prints this on stdout."""

    def note(self, line: str) -> None:
        """Add a remark. A command prints this on stderr."""

    def warn(self, line: str) -> None:
        """Tell of something that is no error, but that even a program should not miss."""

    def progress(self) -> AbstractContextManager[Progress]:
        """Show the progress of long work. Nothing else may be said meanwhile."""
        return nullcontext(ignore_progress)
