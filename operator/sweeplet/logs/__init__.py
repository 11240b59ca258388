"""What a trial printed, turned into metric reports and the root cause of a crash.

Pure: bytes and text go in, bounded plain data comes out. A misread is worse than no read, since
a missing metric fails loudly and a wrong one quietly steers the search.
"""

from sweeplet.logs.crashes.diagnosis import Diagnosis, diagnose, find_hidden_crash
from sweeplet.logs.frames.frame_log import FrameLog
from sweeplet.logs.frames.lanes import LaneSplitter
from sweeplet.logs.frames.splitter import FrameSplitter, Piece, SingleFrame
from sweeplet.logs.metrics.file_summary import add_summary, parse_summary
from sweeplet.logs.metrics.names import find_metric_names, find_step_names
from sweeplet.logs.metrics.reports import MetricQuery, ReportedMetrics, mark_gap, resume
from sweeplet.logs.metrics.returned import add_returned
from sweeplet.logs.metrics.whole_text import add_termination_message, read_chunks, read_text
from sweeplet.logs.patterns import first_match, pattern_error
from sweeplet.logs.stream.log_stream import LogStream
from sweeplet.terminal_text import excerpt

__all__ = [
    "Diagnosis",
    "FrameLog",
    "FrameSplitter",
    "LaneSplitter",
    "LogStream",
    "MetricQuery",
    "Piece",
    "ReportedMetrics",
    "SingleFrame",
    "add_returned",
    "add_summary",
    "add_termination_message",
    "diagnose",
    "excerpt",
    "find_hidden_crash",
    "find_metric_names",
    "find_step_names",
    "first_match",
    "mark_gap",
    "parse_summary",
    "pattern_error",
    "read_chunks",
    "read_text",
    "resume",
]
