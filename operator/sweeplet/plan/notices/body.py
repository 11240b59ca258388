"""What a notice posts: a `text` for Slack, and the same facts as JSON for a program."""

import json
import re

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import format_namespace_flag
from sweeplet.api.notices import Delivery, NoticeEvent
from sweeplet.formatting import as_text
from sweeplet.masking import MASK, is_secret_variable
from sweeplet.results.best import describe_best
from sweeplet.results.hours import format_hours
from sweeplet.terminal_text import one_line

_MAX_BYTES = 32_000
_MAX_FAILURES = 5
_HEADLINES: dict[str, str] = {
    NoticeEvent.ENDED: "has ended",
    NoticeEvent.HALTED: "has halted",
    NoticeEvent.STALLED: "has stalled",
    NoticeEvent.SILENT: "has a trial that may hang",
}
# Slack is to format nothing, link nothing and fetch nothing.
_AS_PLAIN_TEXT = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
# Services that take Slack's format, such as Mattermost, notify on these with no brackets.
_MENTION = re.compile(r"@(?=(?:channel|here|everyone|all)\b)", re.IGNORECASE)


def build_body(experiment: Experiment, sending: Delivery) -> str:
    """Return the JSON, in ASCII. If it is too long, the parameters go, and then the failures."""
    metadata, status, notice = experiment.metadata, experiment.status, sending.notice
    best = _describe_best(experiment)
    body = {
        "text": _escape_for_slack(_write_text(experiment, sending)),
        **_AS_PLAIN_TEXT,
        **notice.to_json(),
        "experiment": metadata.name,
        "namespace": metadata.namespace,
        "phase": status.phase.value,
        "reason": sending.reason,
        "message": sending.message,
        "trials": status.trials.to_json(),
        "best": best,
        "usage": status.usage and status.usage.to_json(),
        "failures": [
            each.but(message=one_line(each.message)).to_json()
            for each in status.failures[:_MAX_FAILURES]
        ],
    }
    less: Json
    for less in ({"best": best and best | {"parameters": None}}, {"failures": []}):
        if len(json.dumps(body)) > _MAX_BYTES:
            body |= less
    return json.dumps(body)


def _write_text(experiment: Experiment, sending: Delivery) -> str:
    metadata, status, event = experiment.metadata, experiment.status, sending.notice.event
    headline = f"The search {metadata.namespace}/{metadata.name} {_HEADLINES.get(event, event)}"
    lines = [f"{headline}. {sending.message}"]
    if status.best and experiment.spec.objectives and event != NoticeEvent.ENDED:
        lines.append(one_line(describe_best(experiment.spec, status.best)))
    if usage := status.usage:
        hours = {"GPU": usage.gpu_hours, "CPU": usage.cpu_hours}
        if used := [f"{format_hours(n)} {kind}-hours" for kind, n in hours.items() if n]:
            lines.append(f"It has used {' and '.join(used)}")
    for group in status.failures[:1]:
        lines.append(one_line(f"{group.count} failed with {group.reason}: {group.message}", 200))
    lines.append(f"sweeplet status {metadata.name}{format_namespace_flag(metadata.namespace)}")
    return "\n".join(lines)


def _escape_for_slack(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MENTION.sub("@\N{ZERO WIDTH SPACE}", text)


def _describe_best(experiment: Experiment) -> Json | None:
    best, objectives = experiment.status.best, experiment.spec.objectives
    if not (best and objectives):
        return None
    parameters = {name: _mask(name, value) for name, value in best.parameters.items()}
    metric = objectives[0].metric
    return {"trial": best.trial, "metric": metric, "value": best.value, "parameters": parameters}


def _mask(name: str, value: object) -> object:
    is_text = isinstance(value, str | list | dict)
    return MASK if is_text and is_secret_variable(name, as_text(value)) else value
