"""The calls that Sweeplet makes to the API server, on plain JSON, and their errors."""

import re
from collections.abc import AsyncGenerator, AsyncIterator
from typing import NamedTuple, Protocol

from sweeplet.api.model import Json
from sweeplet.api.names import API_VERSION


class Kind(NamedTuple):
    api_version: str
    name: str

    @property
    def plural(self) -> str:
        return f"{self.name.lower()}s"


EXPERIMENT = Kind(API_VERSION, "Experiment")
TRIAL = Kind(API_VERSION, "Trial")
JOB = Kind("batch/v1", "Job")
POD = Kind("v1", "Pod")
CONFIG_MAP = Kind("v1", "ConfigMap")
CLAIM = Kind("v1", "PersistentVolumeClaim")
SERVICE = Kind("v1", "Service")
EVENT = Kind("v1", "Event")
LEASE = Kind("coordination.k8s.io/v1", "Lease")

# Only its wording tells the server's own validation from admission, which may use any status code.
_OWN_VALIDATION = re.compile(
    r'\S+ "[^"]*" is invalid: '
    r"|\S+ in version \S+ cannot be handled as a \S+: (strict decoding error: )?"
    r"|strict decoding error: |(?=Request entity too large)"
)


class Page(NamedTuple):
    items: list[Json]
    resource_version: str


class ApiError(Exception):
    """A call failed. Unless a subclass says otherwise, a write may have happened all the same."""


class Unreachable(ApiError):
    """The API server did not answer."""


class NotFound(ApiError):
    pass


class NotServed(NotFound):
    """The kind is unknown: its CRD is missing, or the API server has only just started."""


class Unauthorized(ApiError):
    """The server does not accept the credentials."""


class Conflict(ApiError):
    """The name is taken, or the object has changed since it was read."""


class Invalid(ApiError):
    """The request was refused for what it holds, by validation or by admission."""

    @property
    def fault(self) -> str | None:
        """What is wrong with the object itself. None if a policy or a webhook denied it for now."""
        found = _OWN_VALIDATION.match(str(self))
        return str(self)[found.end() :] if found else None


class Forbidden(ApiError):
    pass


class Expired(ApiError):
    """A watch cannot go on from that version: list again."""


class CommandFailed(ApiError):
    """A command in a container could not start, or did not exit with 0."""


class Api(Protocol):
    """The API server's interface, which `KubeClient`, `LocalApi` and the simulator implement."""

    async def get(self, kind: Kind, namespace: str, name: str) -> Json: ...

    def list(
        self, kind: Kind, namespace: str | None, *, labels: str = "", fields: str = ""
    ) -> AsyncIterator[Page]:
        """Yield one consistent list, in at least one page."""

    async def create(self, kind: Kind, body: Json, *, dry_run: bool = False) -> Json:
        """Create an object. Unknown fields are refused."""

    async def replace(self, kind: Kind, body: Json, *, status: bool = False) -> Json:
        """Replace an object or its status. The body's resourceVersion is a precondition."""

    async def patch(self, kind: Kind, body: Json) -> Json:
        """Apply a merge patch. The body's resourceVersion is a precondition."""

    async def delete(self, kind: Kind, namespace: str, name: str, *, uid: str) -> None:
        """Delete an object, and in the background all that it owns."""

    def log(
        self,
        namespace: str,
        pod: str,
        container: str,
        *,
        since: str | None,
        follow: bool,
        last_lines: int | None = None,
    ) -> AsyncGenerator[bytes]:
        """Yield timestamped lines in chunks. An empty first chunk says that the log is open."""


class WatchableApi(Api, Protocol):
    """What a client needs in order to follow a search. The operator's watches are kopf's."""

    def watch(
        self, kind: Kind, namespace: str, *, fields: str, since: str
    ) -> AsyncGenerator[tuple[str, Json]]:
        """Yield the type and the object of each event after that version."""
