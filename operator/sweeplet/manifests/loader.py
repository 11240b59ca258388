"""A PyYAML loader with kubectl's scalars and merges, a duplicate-key check and size limits."""

import json
import math
from collections.abc import Iterator
from typing import Any, ClassVar

import yaml
from yaml.composer import Composer

from sweeplet.manifests.scalars import Scalar, is_surprising, normalize_number, parse_scalar
from sweeplet.manifests.source import MAX_BYTES, ManifestError, Source

MAX_DEPTH = 100
_UNQUOTED = "tag:sweeplet.dev,2025:unquoted"
_TAG = "tag:yaml.org,2002:"
_TYPES_BY_TAG: dict[str, tuple[type, ...]] = {
    f"{_TAG}bool": (bool,),
    f"{_TAG}int": (int,),
    f"{_TAG}float": (int, float),
    f"{_TAG}null": (type(None),),
}


class KubectlLoader(Composer, yaml.CSafeLoader):
    """Parses with libyaml, from which kubectl's parser was ported.

    It composes in Python, because the C composer has no place for a limit on aliases.
    """

    yaml_constructors: ClassVar[dict[Any, Any]] = {}

    def __init__(self, source: Source, *, as_python: bool) -> None:
        yaml.CSafeLoader.__init__(self, source.text)
        Composer.__init__(self)
        self._source = source
        self._as_python = as_python
        self._warnings: list[str] = []
        self._size = self._depth = self._max_depth = 0
        self._size_and_height: dict[yaml.Node | None, tuple[int, int]] = {}

    def load_documents(self) -> Iterator[tuple[Any, int, list[str]]]:
        """Yield each document's value, its first line, and its warnings."""
        while self.check_node() and (node := self.get_node()):
            self._warnings = []
            yield self.construct_document(node), _line(node), self._warnings

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return _UNQUOTED if kind is yaml.ScalarNode and implicit[0] else "!"

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Count each alias as a copy of its anchor, and stop as soon as a limit is passed."""
        event: Any = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            if (anchored := self.anchors.get(event.anchor)) not in self._size_and_height:
                raise self._error(
                    event,
                    f"*{event.anchor} needs a whole &{event.anchor} before it in the same "
                    "document. If it is text, quote it",
                )
            self._check_limits(event, *self._size_and_height[anchored])
            return super().compose_node(parent, index)
        self.anchors.pop(event.anchor, None)  # kubectl lets an anchor be defined again
        size, max_depth, self._max_depth = self._size, self._max_depth, 0
        self._check_limits(event, len(getattr(event, "value", "")) or 1, 0)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.tag:
            node.tag = event.tag  # PyYAML would take `! 12` for a number
        if event.anchor:
            self._size_and_height[node] = self._size - size, self._max_depth - self._depth
        self._max_depth = max(max_depth, self._max_depth)
        return node

    def _check_limits(self, event: yaml.Event, size: int, height: int) -> None:
        self._size += size
        self._max_depth = max(self._max_depth, self._depth + height)
        if self._max_depth > MAX_DEPTH:
            raise self._error(event, f"nested more than {MAX_DEPTH} deep. Flatten it")
        if self._size > MAX_BYTES:
            raise self._error(
                event, f"aliases expand to more than {MAX_BYTES // 1024**2} MiB. Use fewer"
            )

    def construct_json(self, node: Any) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self._construct_mapping(node)
        if isinstance(node, yaml.SequenceNode):
            return self.construct_sequence(node)
        return self._construct_scalar(node)

    def _construct_scalar(self, node: yaml.ScalarNode) -> Scalar:
        text: str = node.value
        if node.tag == f"{_TAG}binary":
            raise self._error(node, "a manifest cannot hold !!binary data. Write it as text")
        if node.tag in _TYPES_BY_TAG:
            if type(parse_scalar(text)) not in _TYPES_BY_TAG[node.tag]:
                raise self._error(node, f"{text[:40]!r} does not fit its tag. Remove the tag")
        elif node.tag != _UNQUOTED or (self._as_python and text in ("y", "Y", "n", "N")):
            return text
        value = parse_scalar(text)
        if isinstance(value, float) and not math.isfinite(value):
            raise self._error(node, f"JSON has no {text}. Use a finite number, or quote it")
        if is_surprising(text, value):
            self._warn(node, f"{text[:40]} is read as {self._dump(value)}. If it is text, quote it")
        return value

    def _dump(self, value: Scalar) -> str:
        return json.dumps(value if self._as_python else normalize_number(value))

    def _construct_mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            key, value = self.construct_object(key_node), self.construct_object(value_node)
            if key == "<<" and not key_node.style:
                self._merge(key_node, value, into=mapping)
                continue
            if key is None or isinstance(key, dict | list):
                raise self._error(
                    key_node, "a key must be text. Quote it, or fill in any {{ template }} first"
                )
            key = key if isinstance(key, str) else self._dump(key)
            if key in lines:
                raise self._error(
                    key_node, f"the key {key[:63]!r} is also on line {lines[key]}. Remove one"
                )
            mapping[key], lines[key] = value, _line(key_node)
        return mapping

    def _merge(self, node: yaml.Node, value: Any, *, into: dict[str, Any]) -> None:
        merged: dict[str, Any] = {}
        for part in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(part, dict):
                raise self._error(node, "<< merges mappings only. Give it one, as in <<: *base")
            merged |= part
        # Unlike PyYAML and the YAML standard, kubectl lets a merge replace the keys above it.
        for key in merged:
            if key in into and merged[key] != into[key]:
                self._warn(node, f"<< replaces the {key[:63]!r} above it. Put << first")
        into |= merged

    def _warn(self, node: yaml.Node, message: str) -> None:
        self._warnings.append(f"line {_line(node)}: {message}")

    def _error(self, place: yaml.Node | yaml.Event, message: str) -> ManifestError:
        return self._source.error(message, line=_line(place))


# The constructor for None gets every tag, so no tag can build anything but JSON.
KubectlLoader.yaml_constructors[None] = KubectlLoader.construct_json


def _line(place: Any) -> int:
    return int(place.start_mark.line) + 1
