"""Katib's metrics collectors. Sweeplet has no sidecar, so it follows only what is printed."""

import re
from pathlib import PurePosixPath

from sweeplet.api.model import Json
from sweeplet.convert.fields import Fields

_DEFAULT_FILE = "/var/log/katib/metrics.log"
_DEFAULT_EVENTS = "/var/log/katib/tfevent"
_LINK_AND_RUN = 'ln -sf /dev/stdout "$0" && exec "$@"'
_VOLUME = "metrics-file"
_SHELL_SYNTAX = re.compile(r"""[\s;&|<>*?`"'\\~]|\$(?!\{(params|trial)\.|\()""")
# An escape, a character class, the opening of a group, or any other one character.
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\(\?P?<\w+>|\(\??|.", re.DOTALL)


def convert_collector(source: Fields, metrics: list[str], spec: Json) -> Json:
    """Return fields of the spec's `metrics`. For a file of metrics, change the template too."""
    template, file = spec.get("template"), None
    collector, origin = source.get_object("collector"), source.get_object("source")
    kind = collector.get("kind", str, "StdOut")
    if kind not in ("StdOut", "File", "TensorFlowEvent"):
        collector.refuse(
            "kind", f"{kind} has no equivalent. Print {metrics[0]}=VALUE, and use StdOut"
        )
    elif template:
        _warn_of_shell(template["spec"]["containers"][0], source)
        if kind == "File":
            is_followed = "scheduler" in spec["search"]
            file = _convert_file(origin.get_object("fileSystemPath"), template["spec"], is_followed)
        elif kind == "TensorFlowEvent":
            file = _convert_events(origin.get_object("fileSystemPath"), template["spec"])
    filters = origin.get_object("filter")
    patterns = []
    for regex in filters.get_strings("metricsFormat"):
        for metric in metrics:
            if (pattern := _convert_filter(regex, metric)) is None:
                filters.refuse("metricsFormat", f"{regex} needs two groups: a name, then a value")
            patterns.append({"metric": metric, "regex": pattern})
    if patterns:
        filters.warn("metricsFormat", f"the usual forms, such as {metrics[0]}=0.5, are read too")
    return {"patterns": patterns, "file": file}


def _warn_of_shell(container: Json, source: Fields) -> None:
    words = [
        str(word)
        for key in ("command", "args")
        for word in (container[key] if isinstance(container.get(key), list) else ())
    ]
    if words[:2] in (["sh", "-c"], ["bash", "-c"]):
        changed = words[3:]
    else:
        changed = [word for word in words if _SHELL_SYNTAX.search(word)]
    if changed:
        source.warn(
            "collector",
            f"Katib joins the command with spaces and gives it to sh. Here {changed[0][:60]!r} "
            "is one argument, as it stands. If it needs a shell, write one script after sh -c",
        )


def _convert_file(source: Fields, pod: Json, is_followed: bool) -> str | None:
    """Return the path for `metrics.file`, or else link the file to stdout.

    The link is for free text, and for a scheduler, which needs reports while the trial runs.
    """
    path = source.get("path", str, _DEFAULT_FILE)
    source.get_enum("kind", {"File": None}, "File")
    is_json = source.get_enum("format", {"TEXT": False, "JSON": True}, "TEXT")
    container = pod["containers"][0]
    if not _mount_folder(source, pod, str(PurePosixPath(path).parent)):
        return None
    if is_json and not is_followed:
        source.warn("path", f"{path} is read when the command ends. The image needs python3")
        return str(path)
    container["command"] = ["sh", "-c", _LINK_AND_RUN, path, *container["command"]]
    source.warn(
        "path",
        f"{path} is now a link to standard output, all of which is read. The trial cannot read "
        "the file back, and if it writes the file anew, its reports are counted again",
    )
    return None


def _convert_events(source: Fields, pod: Json) -> str | None:
    """Return the folder of TensorBoard's logs, for `metrics.file`."""
    path = str(PurePosixPath(source.get("path", str, _DEFAULT_EVENTS)))
    source.get_enum("kind", {"Directory": None}, "Directory")
    source.warn(
        "path",
        f"{path} is read when the command ends. The image needs python3. A metric must be a whole "
        "tag, and needs its folder's name if several have it, as in test/accuracy",
    )
    return path if _mount_folder(source, pod, path) else None


def _mount_folder(source: Fields, pod: Json, folder: str) -> bool:
    """Mount an emptyDir as Katib does, since the image may lack the folder. False if refused."""
    container = pod["containers"][0]
    lists = (container.get("command"), container.get("volumeMounts", []), pod.get("volumes", []))
    if not all(isinstance(each, list) for each in lists):
        source.refuse("path", "to read this file, the container needs a command, as a list")
        return False
    mounts = container.setdefault("volumeMounts", [])
    if not any(isinstance(each, dict) and each.get("mountPath") == folder for each in mounts):
        mounts.append({"name": _VOLUME, "mountPath": folder})
        pod.setdefault("volumes", []).append({"name": _VOLUME, "emptyDir": {}})
    return True


def _convert_filter(regex: str, metric: str) -> str | None:
    """Return Katib's filter with the metric's name as its first group, capturing the second."""
    parts: list[str] = []
    groups, depth, name_depth = 0, 0, None
    for token in _TOKEN.findall(regex):
        captures = token.startswith("(") and token != "(?"
        groups += captures
        depth += token.startswith("(") - (token == ")")
        if name_depth is not None:
            if captures and groups == 2:
                return None
            name_depth = None if depth < name_depth else name_depth
        elif captures and groups == 1:
            # With nothing before it, `loss` would be found in `val_loss`.
            parts.append(("" if parts else r"(?:^|[^\w-])") + f"(?:{re.escape(metric)})")
            name_depth = depth
        else:
            parts.append(("(" if groups == 2 else "(?:") if captures else token)
    return "".join(parts) if groups >= 2 else None
