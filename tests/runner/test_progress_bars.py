"""A bar that redraws with no newline is heard of, and still arrives as one line."""

from sweeplet.logs import MetricQuery, read_text
from sweeplet.operations.logs.pod import sanitize_stream
from sweeplet.runner.pod_log import PodLog


def test_a_held_line_is_told_of_twice_a_minute_and_changes_nothing(capfd, monkeypatch):
    clock = [0]
    with monkeypatch.context() as patch:
        patch.setattr("time.monotonic", lambda: clock[0])
        log = PodLog("uid")
        for clock[0] in range(100):
            log.write(2, b"\rloss=%d" % clock[0])
        log.end_lines()
    out = capfd.readouterr().out
    assert out.count("a line is still being printed\n") == 3
    assert list(sanitize_stream([out.encode()])) == ["loss=99"]
    assert read_text(MetricQuery(metrics=("loss",)), out).latest == {"loss": 99}
