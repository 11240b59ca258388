"""The live page, on loopback only. The cluster is read only while a page is asking."""

import re
import secrets
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from sweeplet.report.feed import Feed
from sweeplet.report.page import render_page, to_json

# Any port, so that the page can be reached through an SSH tunnel.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?", re.IGNORECASE)


class ReportServer(ThreadingHTTPServer):
    def __init__(self, feed: Feed, *, port: int = 0) -> None:
        self.feed = feed
        # The path is a secret, because every user of this machine can reach the port.
        self.root = f"/{secrets.token_urlsafe(16)}/"
        super().__init__(("127.0.0.1", port), _Handler)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}{self.root}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # The reader closed the tab.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: ReportServer

    def do_GET(self) -> None:
        feed, root = self.server.feed, self.server.root
        path, _, query = self.path.partition("?")
        has_token = secrets.compare_digest(path[: len(root)].encode(), root.encode())
        # Checking Host stops DNS rebinding, in which a site points its own name at 127.0.0.1.
        if not (has_token and _LOOPBACK.fullmatch(self.headers.get("Host", ""))):
            refusal = "Open the whole address that sweeplet report printed.\n"
            self._send(HTTPStatus.FORBIDDEN, "text/plain", refusal)
        elif path == root:
            self._send(HTTPStatus.OK, "text/html", render_page(feed.state, live=True))
        elif path == f"{root}state":
            feed.refresh()
            state = feed.state
            if query == f"have={state['version']}":
                state = state | {"view": None}
            self._send(HTTPStatus.OK, "application/json", to_json(state))
        else:
            self._send(HTTPStatus.NOT_FOUND, "text/plain", f"The report is at {self.server.url}\n")

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since a line every few seconds would bury the printed address."""
