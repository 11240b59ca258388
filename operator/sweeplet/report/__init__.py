"""An Experiment as one HTML page.

Python decides what is shown, as plain JSON (`view`), and the page's scripts only draw it. So a
saved file and a live page are the same page, and most of it can be tested without a browser.
"""

from sweeplet.report.feed import Feed
from sweeplet.report.server import ReportServer

__all__ = ["Feed", "ReportServer"]
