"""A container's `env`. The kubelet expands `$(NAME)` from earlier entries, so order matters."""

import re
from collections.abc import Iterable

from sweeplet.api.model import Json
from sweeplet.formatting import as_text
from sweeplet.protocol.references import PROBE_PREFIX
from sweeplet.workload.placeholders import REFERENCE, PodField, escape_dollars, find_placeholders

_FOREIGN_NAME = re.compile(r"(?!SWEEPLET_)[-.\w]+", re.ASCII)


def merge_environment(entries: list[Json], values: Json) -> list[Json]:
    """Like `set_variables`, and also set PYTHONUNBUFFERED unless the template does."""
    if all(entry["name"] != "PYTHONUNBUFFERED" for entry in entries):
        values = values | {"PYTHONUNBUFFERED": values.get("PYTHONUNBUFFERED", "1")}
    return set_variables(entries, values)


def set_variables(entries: list[Json], values: Json) -> list[Json]:
    """Return the entries with these values set, each before any entry that refers to it."""
    ours = {name: _build_entry(name, value) for name, value in values.items() if value is not None}
    unplaced, merged = dict(ours), []
    for entry in entries:
        name = entry["name"]
        needed = [name] if name in ours else REFERENCE.findall(str(entry.get("value")))
        merged += [unplaced.pop(each) for each in needed if each in unplaced]
        if name not in ours:
            merged.append(entry)
    return [*merged, *unplaced.values()]


def _build_entry(name: str, value: object) -> Json:
    if isinstance(value, PodField):
        return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": value.path}}}
    return {"name": name, "value": escape_dollars(as_text(value))}


def build_probes(container: Json) -> list[Json]:
    """Return entries that show a worker what the kubelet would expand `$(NAME)` to.

    There is one for each name that a launch may refer to and that `env` does not set, such as one
    from `envFrom`.
    """
    entries = container.get("env") or []
    texts = [*(container.get("command") or ()), *(container.get("args") or ())]
    texts += [entry.get("value") for entry in find_varying_entries(entries)]
    names = {name for text in texts for name in REFERENCE.findall(str(text))}
    return [
        {"name": PROBE_PREFIX + name, "value": f"$({name})"}
        for name in sorted(names - {entry["name"] for entry in entries})
        if _FOREIGN_NAME.fullmatch(name)
    ]


def find_varying_entries(entries: list[Json], overridden: Iterable[str] = ()) -> list[Json]:
    """Return the literal entries that differ between attempts, directly or by a reference."""
    names, varying = set(overridden), []
    for entry in (each for each in entries if not each.get("valueFrom")):
        value = str(entry.get("value"))
        sources = (entry["name"], *REFERENCE.findall(value))
        follows = any(name in names or name.startswith("SWEEPLET_") for name in sources)
        if follows or any(find_placeholders(value)):
            names.add(entry["name"])
            varying.append(entry)
    return varying
