"""What operations raise. Each message is one line that names the cause and, if it can, the fix."""

import re
from collections.abc import Sequence

from sweeplet.api.experiment import Experiment
from sweeplet.api.names import LOCAL_NAMESPACE
from sweeplet.api.trial import Failure
from sweeplet.kube.api import (
    ApiError,
    Conflict,
    Expired,
    Forbidden,
    NotFound,
    NotServed,
    Unauthorized,
    Unreachable,
)
from sweeplet.terminal_text import one_line

# The API server adds this to the real faults of a manifest.
_RULES_SKIPPED = re.compile(r", <nil>: [^,]*some validation rules were not checked[^],]*")


class SweepletError(Exception):
    """Anything that keeps the client from doing what it was asked."""

    def __init__(self, message: str) -> None:
        super().__init__(one_line(message, 2000))


class ExperimentFailed(SweepletError):
    """A wait ended with the Experiment failed, halted or invalid."""

    experiment: Experiment
    failure: Failure | None
    """The failure of the first trial in the largest group of failures."""


class UsageError(SweepletError):
    """The arguments make no sense, whatever the cluster holds. A command exits with 2."""


class SeveralErrors(SweepletError):
    """Independent problems, which a command prints on a line each."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__("; ".join(problems))
        self.problems = problems


class Missing(SweepletError):
    """The object or the file does not exist."""


class Outage(SweepletError):
    """The API server did not answer, or not properly. Asking again may work."""


class Changed(SweepletError):
    """The object is no longer the one that was read."""


class TimedOut(SweepletError, TimeoutError):
    """A wait ended before what it waited for had happened."""


def suggest_command(verb: str, experiment: Experiment) -> str:
    """Return the command to point to in an error. A local search is found only with its flag."""
    metadata = experiment.metadata
    return f"sweeplet {verb} {metadata.name}{' --local' * (metadata.namespace == LOCAL_NAMESPACE)}"


def translate_api_error(error: ApiError) -> SweepletError:
    text = _RULES_SKIPPED.sub("", str(error)).rstrip(".")
    if isinstance(error, Unreachable):
        return Outage(f"{text}. Check that the cluster is up, or choose another with --context")
    if isinstance(error, Forbidden):
        lacks_role = " cannot " in text and "User " in text
        return SweepletError(text + (". Ask for that right, or use -n" if lacks_role else ""))
    if isinstance(error, NotServed):
        return SweepletError(
            "this cluster has no Sweeplet CRDs. Install the chart, or use --context"
        )
    if isinstance(error, NotFound):
        return Missing(text)
    if isinstance(error, Unauthorized):
        return SweepletError("the cluster refused your credentials. Log in again, or use --context")
    # In refusing a patch, the server quotes the whole object before it names the field.
    _, strict, fields = text.rpartition("strict decoding error: ")
    if strict:
        return SweepletError(
            f"{fields}. Correct or remove it; kubectl explain swexp lists the fields"
        )
    if isinstance(error, Conflict):
        return Changed(text)
    return Outage(text) if type(error) in (ApiError, Expired) else SweepletError(text)
