"""Where reading commands take their objects from: a cluster (`Session`) or an `Archive`."""

from collections.abc import Iterator
from datetime import datetime
from typing import Protocol

from sweeplet.api.model import Json
from sweeplet.kube.api import Kind


class Source(Protocol):
    namespace: str

    @property
    def place(self) -> str:
        """For messages, as in `namespace ml`."""

    def now(self) -> datetime:
        """The time that its objects are from. In an archive, time stands still."""

    def get(self, kind: Kind, name: str) -> Json:
        """Raises `Missing`. An archive holds no pods, so there every pod is gone."""

    def list(self, kind: Kind, *, labels: str = "", fields: str = "") -> Iterator[Json]: ...
