"""Event files, written by TensorBoard's own classes."""

import itertools

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

CLOCK = itertools.count(1000.5)


def write(path, *rows, opened=None):
    """Append an event for each value of the rows, which are a step and values by tag."""
    path = path if "tfevents" in path.name else path / f"events.out.tfevents.{-next(CLOCK)}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        events = [Event(wall_time=opened or next(CLOCK), file_version="brain.Event:2")]
        for step, values in rows:
            for tag, value in values.items():
                content = value if isinstance(value, dict) else {"simple_value": value}
                summary = {"value": [{"tag": tag, **content}]}
                events.append(Event(wall_time=next(CLOCK), step=step, summary=summary))
        for event in events:
            RecordWriter(file).write(event.SerializeToString())
    return path


def losses(*values, start=1):
    return [(step, {"loss": value}) for step, value in enumerate(values, start)]
