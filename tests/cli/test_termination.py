"""Signals that end a command which has a pod to remove."""

import signal

import pytest

from sweeplet.cli.caller import interrupt_on_termination

SIGNALS = [signal.SIGTERM, signal.SIGHUP]


@pytest.fixture(autouse=True)
def _heed_hangups():
    """The tests may run under nohup, which a command respects."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.mark.parametrize("first", SIGNALS)
@pytest.mark.parametrize("second", SIGNALS)
def test_a_second_signal_does_not_cut_the_tidying_short(first, second):
    before = signal.getsignal(second)
    with interrupt_on_termination():
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(first)
        try:
            signal.raise_signal(second)
        except KeyboardInterrupt:
            pytest.fail("the second signal interrupted too")
    assert signal.getsignal(second) == before
