"""Just enough of `pods/log?timestamps=true` to feed a ContainerLog."""

from datetime import UTC, datetime, timedelta

from sweeplet.logs import ReportedMetrics
from tests.logs.container_log import ContainerLog

START = datetime(2026, 3, 1, 23, 59, 50, tzinfo=UTC)


def stamp(millisecond):
    return f"{START + timedelta(milliseconds=millisecond):%Y-%m-%dT%H:%M:%S.%f}000Z"


def line(millisecond, text):
    return (
        f"{stamp(millisecond)} ".encode()
        + (text.encode() if isinstance(text, str) else text)
        + b"\n"
    )


def stamped(*texts, start=0, every=700):
    return [line(start + index * every, text) for index, text in enumerate(texts)]


def served(lines, since):
    return b"".join([each for each in lines if each[:19] >= (since or "")[:19].encode()])


def follow(transcript, lines):
    """One whole stream of a log file that holds these lines."""
    transcript.feed(served(lines, transcript.connect()))
    return transcript.disconnect(clean=True)


def transcribed(query, lines, earlier=None):
    """The ContainerLog of a container that has ended, read in one go."""
    transcript = ContainerLog(query, earlier or ReportedMetrics())
    follow(transcript, lines)
    transcript.finish()
    return transcript
