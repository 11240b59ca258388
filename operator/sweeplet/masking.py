"""Passwords, signatures and tokens, taken out of text that others will read.

An error often quotes the URL or the command that failed, and a status is copied to Events,
reports, archives and trackers. Mask a text before cutting it, as a cut can hide what marks a
secret. Every pattern is bounded or possessive, so a long line takes linear time, and
none tells one digit from another.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

MASK = "***"

_LONGEST_LINE = 2**20
_LONGEST_REMEMBERED = 2000
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)

_IS = r"""\\?["']? \ ?[:=]\ ? b?\\?"""
_VALUE = r"""[^\s"'\\&;,<>()\[\]{}]++"""
_OPAQUE = r"(?=[\w.~+/=-]{0,64}\d)[\w.~+/=-]{12,}+"
_NAME = r"""(?: passw(?:or)?d | passphrase | pwd | secret | signature
    | (?:api|access|account|secret|private|license) [_-]? key
    | (?:access|auth|api|session|security|refresh|bearer|sas|hf|hub) [_-]? token )"""
_TOKEN = r"""hf_[A-Za-z0-9]{30} | gh[pousr]_\w{30} | github_pat_\w{20} | glpat-[\w-]{20}
    | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{35} | ya\d\d\.[\w-]{20} | xox[a-z]-[\w-]{10}
    | sk-(?=[\w-]{0,40}[A-Z])[\w-]{32} | dapi[0-9a-f]{32} | eyJ[\w-]{8,2000}+\.eyJ[\w-]{8}"""

# In each pattern, the group is what stays and the rest of the match is the secret.
_SECRETS = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        # user:password@host, where the password may hold a slash or an at sign
        r"""(://) [^\s/:"\[]{0,256}+ : (?!\d{1,5}/) [^\s"]{1,512} (?=@(?!sha\d{3}:))""",
        r"""(https?://) [^\s/:"@?]{1,2000}+ (?=@)""",
        # The same, where the text was cut before the host
        r"""((?<!docker)(?<!oci)://) [\w.%-]{1,256}+ :
            (?!(?:\d{1,5}|None)\b) [^\s"'@/]++ (?="|$)""",
        # The same, inside another URL, or as curl takes it
        r"""((?i:%\dA%\dF%\dF)) [\w.-]{0,256}+ (?i:%\dA) [\w.%~-]{1,512} (?=%\d\d[\w-]+\.)""",
        r"""(\bcurl\b .{0,300}? [\ '] (?:-u|--user) (?:\ |',\ ') ["']? [\w.@-]{0,256}+ :)
            [^\s"']++""",
        # A query, which some clients quote without its host
        r"""((?:[?&]|&amp;) (?i: [\w.-]{0,40}?
              (?:sig|token|key|secret|pass|pwd|credential|auth|jwt|hmac|ticket|session)
              [\w.-]{0,40}+ | code ) =) [^\s"'&<>]++""",
        r"""((?:[?&]|&amp;) [\w.-]{1,80}+ =) [^\s"'&<>]{24,}+""",
        # Services whose secret is in the path
        r"""(hooks\.slack\.com/\w{1,20}/ | /webhook(?:s|b\d)/ | api\.telegram\.org/bot
            | anaconda\.org/t/) [\w/:@-]{16,}+""",
        rf"""((?i: authorization {_IS} ["']? (?:bearer|basic|token)\ )) {_VALUE}""",
        rf"""((?i: bearer\  | (?:{_NAME}|(?<![a-z])token) {_IS} ["']? )) {_OPAQUE}""",
        rf"""((?i: {_NAME} {_IS} ' )) [^'\n]{{1,2000}}+ (?=')""",
        rf"""((?i: {_NAME} {_IS} " )) [^"\n]{{1,2000}}+ (?=")""",
        rf"""((?i: (?:{_NAME}|--token) = | (?:--{_NAME}|--token) ',\ ' )) {_VALUE}""",
        rf"""((?i: (?:--{_NAME}|--token) \  )) {_OPAQUE}""",
        rf"""(?<![\w-]) () (?:{_TOKEN}) [\w-]*+ (?:\.[\w-]{{8,}}+)*+""",
    )
]


def mask_secrets(text: str) -> str:
    """Return the text with `***` for each credential. A URL keeps its host and its path."""
    for pattern in _SECRETS:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def mask_stream(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Mask a whole log. Each byte of a credential becomes a star, so offsets stay as they were."""
    rest = b""
    for chunk in chunks:
        lines = (rest + chunk).splitlines(keepends=True)
        rest = lines.pop() if lines and len(lines[-1]) < _LONGEST_LINE else b""
        yield b"".join(map(_mask_line, lines))
    yield _mask_line(rest)


def _mask_line(line: bytes) -> bytes:
    """Most lines of a log differ only in their digits, so each shape is searched once."""
    if len(line) <= _LONGEST_REMEMBERED and not _has_secret(line.translate(_ZEROS)):
        return line
    text = line.decode("latin-1")
    for pattern in _SECRETS:
        text = pattern.sub(lambda match: match[1].ljust(len(match[0]), "*"), text)
    return text.encode("latin-1")


@lru_cache(maxsize=4096)
def _has_secret(line: bytes) -> bool:
    text = line.decode("latin-1")
    return any(pattern.search(text) for pattern in _SECRETS)


def is_secret_variable(name: str, value: str) -> bool:
    """Whether a variable looks like a credential, by its value or by a name such as `MY_TOKEN`."""
    texts = (f"{name}={value}", f"{name.rpartition('_')[2]}={value}")
    return not value.startswith(("$(", "${")) and any(mask_secrets(t) != t for t in texts)
