"""Sorting a worker's lines by lane. Each lane's lines are a log of their own, with its marks."""

import re

from sweeplet.logs.frames.splitter import FrameSplitter, Piece
from sweeplet.logs.lines import TO_BE_CONTINUED
from sweeplet.protocol.pod import lane_tag


class LaneSplitter:
    """A `LineSink` with a `FrameSplitter` for each lane. Lines with no tag are lane 0's."""

    def __init__(self, pod_uid: str) -> None:
        self._pod_uid = pod_uid
        self._tag_start = lane_tag(pod_uid, 0).rpartition("0")[0].encode()
        self._tag = re.compile(re.escape(self._tag_start) + rb"(\d\d?)\] ")
        self._lanes = {0: FrameSplitter(pod_uid)}
        self._continued = 0

    @property
    def saw_every_frame(self) -> bool:
        return all(each.saw_every_frame for each in self._lanes.values())

    def take(self) -> list[Piece]:
        return [piece for each in self._lanes.values() for piece in each.take()]

    def add(self, positions: list[bytes], texts: list[bytes]) -> None:
        if len(self._lanes) == 1 and self._tag_start not in b"\n".join(texts):
            self._lanes[0].add(positions, texts)
            return
        runs: dict[FrameSplitter, tuple[list[bytes], list[bytes]]] = {}
        for position, tagged in zip(positions, texts, strict=True):
            lane, text = self._untag(tagged)
            run = runs.setdefault(lane, ([], []))
            run[0].append(position)
            run[1].append(text)
        for lane, run in runs.items():
            lane.add(*run)

    def add_cut_off(self, texts: list[bytes]) -> None:
        lane, first = self._untag(texts[0])
        lane.add_cut_off([first, *texts[1:]])

    def doubt_start(self) -> None:
        self.note_gap()

    def note_gap(self) -> None:
        self._continued = 0
        for each in self._lanes.values():
            each.note_gap()

    def note_gap_before(self, position: bytes) -> None:
        for each in self._lanes.values():
            each.note_gap_before(position)

    def finish(self) -> None:
        for each in self._lanes.values():
            each.finish()

    def _untag(self, text: bytes) -> tuple[FrameSplitter, bytes]:
        """Return the lane and the text. Of a long line's pieces, only the first has the tag."""
        number = self._continued
        if tag := self._tag.match(text):
            number, text = int(tag[1]), text[tag.end() :]
        self._continued = number if text.endswith(TO_BE_CONTINUED) else 0
        if number not in self._lanes:
            self._lanes[number] = FrameSplitter(self._pod_uid)
        return self._lanes[number], text
