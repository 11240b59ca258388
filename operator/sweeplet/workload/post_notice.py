"""The program of a notice's pod: `python3 -c THIS URL_FILE BODY`. It needs only Python 3.6.

What it prints reaches the status. An error's own text can quote the URL, and so can a reply, so it
prints only words of its own.
"""

import os
import signal
import socket
import ssl
import sys
import urllib.error
import urllib.request
from http.client import InvalidURL
from pathlib import Path
from urllib.parse import urlsplit

TIMEOUT_SECONDS = 20
NOT_ACCEPTED = 75
"""The exit code when another kind of pod would fare no better."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow with a GET and no body, whose success would pass for the notice's."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _post(url_file: str, body: str) -> None:
    url = Path(url_file).read_text(encoding="utf-8").strip()
    parts = urlsplit(url)
    # urllib would look up a user and a password as part of the host's name.
    if parts.scheme not in ("http", "https") or "@" in parts.netloc:
        raise InvalidURL
    headers = {"Content-Type": "application/json", "User-Agent": "sweeplet"}
    request = urllib.request.Request(url, body.encode(), headers)
    urllib.request.build_opener(_NoRedirects).open(request).close()


def _explain(error: object) -> str:
    if isinstance(error, urllib.error.HTTPError):
        hint = ", a redirect. Put the final URL in the Secret" if error.code // 100 == 3 else ""
        return f"the webhook answered {error.code}{hint}"
    if isinstance(error, FileNotFoundError):
        return "the Secret does not exist in this namespace, or has no key url"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed with {getattr(error, 'reason', None) or type(error).__name__}"
    if isinstance(error, (InvalidURL, ValueError, str)):
        return "the Secret's key url does not hold a valid http or https URL, with no user name"
    if isinstance(error, socket.gaierror):
        return "the webhook's host name was not found"
    if isinstance(error, OSError) and error.errno:
        return f"the connection failed: {os.strerror(error.errno)}"
    return f"the request failed with {type(error).__name__}"


def _time_out(*_: object) -> None:
    print(f"the webhook did not answer in {TIMEOUT_SECONDS} seconds", file=sys.stderr, flush=True)
    os._exit(NOT_ACCEPTED)


def main(url_file: str, body: str) -> int:
    # A socket's own timeout would start again with each byte of a slow reply.
    signal.signal(signal.SIGALRM, _time_out)
    signal.setitimer(signal.ITIMER_REAL, TIMEOUT_SECONDS)
    try:
        _post(url_file, body)
    except Exception as error:
        cause = error.reason if type(error) is urllib.error.URLError else error
        print(_explain(cause), file=sys.stderr)
        # Another image may have the certificates that this one lacks.
        return 1 if isinstance(cause, ssl.SSLError) else NOT_ACCEPTED
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
