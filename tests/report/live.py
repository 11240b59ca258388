"""A report server on a cluster that the test plays."""

import itertools
import threading
from contextlib import contextmanager

from sweeplet.report import Feed, ReportServer


class Deleted(Exception):
    pass


class Source:
    def __init__(self, case):
        self.case, self.error, self.readings = case, None, 0

    def __call__(self):
        self.readings += 1
        if self.error:
            raise self.error
        return self.case.experiment, self.case.trials


@contextmanager
def serving(source):
    """Its clock leaps, so that every request finds the last reading stale."""
    feed = Feed(source, missing=(Deleted,), clock=itertools.count(step=100).__next__)
    with ReportServer(feed) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
