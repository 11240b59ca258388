"""Passwords, signatures and tokens, taken out of text that others will read.

An error often quotes the URL or the command that failed, and a status is copied to Events,
reports, archives and trackers. Mask a text before cutting it, as a cut can hide what marks a
secret. Every pattern is bounded or possessive, so a long line takes linear time.
"""

import re

MASK = "***"

_IS = r"""\\?["']? \ ?[:=]\ ? b?\\?"""
_VALUE = r"""[^\s"'\\&;,<>()\[\]{}]++"""
_OPAQUE = r"(?=[\w.~+/=-]{0,64}\d)[\w.~+/=-]{12,}+"
_NAME = r"""(?: passw(?:or)?d | passphrase | pwd | secret | signature
    | (?:api|access|account|secret|private|license) [_-]? key
    | (?:access|auth|api|session|security|refresh|bearer|sas|hf|hub) [_-]? token )"""
_TOKEN = r"""hf_[A-Za-z0-9]{30} | gh[pousr]_\w{30} | github_pat_\w{20} | glpat-[\w-]{20}
    | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{35} | ya29\.[\w-]{20} | xox[a-z]-[\w-]{10}
    | sk-(?=[\w-]{0,40}[A-Z])[\w-]{32} | dapi[0-9a-f]{32} | eyJ[\w-]{8,2000}+\.eyJ[\w-]{8}"""

# In each pattern, the group is what stays and the rest of the match is the secret.
_SECRETS = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        # user:password@host, where the password may hold a slash or an at sign
        r"""(://) [^\s/:"\[]{0,256}+ : (?!\d{1,5}/) [^\s"]{1,512} (?=@(?!sha256:))""",
        r"""(https?://) [^\s/:"@?]{1,2000}+ (?=@)""",
        # The same, where the text was cut before the host
        r"""((?<!docker)(?<!oci)://) [\w.%-]{1,256}+ :
            (?!(?:\d{1,5}|None)\b) [^\s"'@/]++ (?="|$)""",
        # A query, which some clients quote without its host
        r"""((?:[?&]|&amp;) (?i: [\w.-]{0,40}?
              (?:sig|token|key|secret|pass|pwd|credential|auth|jwt|hmac|ticket|session)
              [\w.-]{0,40}+ | code ) =) [^\s"'&<>]++""",
        r"""((?:[?&]|&amp;) [\w.-]{1,80}+ =) [^\s"'&<>]{24,}+""",
        # Services whose secret is in the path
        r"""(hooks\.slack\.com/\w{1,20}/ | /webhook(?:s|b2)/ | api\.telegram\.org/bot
            | anaconda\.org/t/) [\w/:@-]{16,}+""",
        rf"""((?i: authorization {_IS} ["']? (?:bearer|basic|token)\ )) {_VALUE}""",
        rf"""((?i: bearer\  | (?:{_NAME}|\btoken) {_IS} ["']? )) {_OPAQUE}""",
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
