"""What a status keeps of its notices, so that a restart neither loses nor repeats one."""

from enum import StrEnum

from pydantic import AwareDatetime

from sweeplet.api.model import Model


class NoticeEvent(StrEnum):
    """What a notice tells of. It is stored as a plain string."""

    ENDED = "Ended"
    HALTED = "Halted"
    STALLED = "Stalled"
    SILENT = "Silent"


class Notice(Model):
    id: str
    """The same in every try, so that a receiver can drop a repeat."""
    event: str
    """Ended, Halted, Stalled or Silent."""
    at: AwareDatetime
    """When it was decided on."""


class Delivery(Model):
    notice: Notice
    """The notice that is being sent."""
    reason: str
    """The Experiment's reason at that time, or Silent."""
    message: str
    """What it says."""
    tries: int = 0
    """How many tries have failed."""
    pod: int = 0
    """Which kind of pod the next try uses. It rises when one kind cannot run."""
    next_try_at: AwareDatetime
    """When the next try is due."""


class Notices(Model):
    count: int = 0
    """How many notices there have been."""
    told: tuple[str, ...] = ()
    """The events that still hold, and need no further notice."""
    recent: tuple[Notice, ...] = ()
    """The notices of the day up to the latest one. They count against the limits."""
    sending: Delivery | None = None
    """The notice that the webhook has yet to accept."""
    failure: str | None = None
    """Why the latest try failed. It goes with a success, or with the next notice."""
