"""Errors by which one process of a distributed run says that another has gone."""

import re

_PEER_IS_GONE = re.compile(
    r"(?i)connection (?:reset|closed|refused)|broken ?pipe|socket timeout|timed out|timeout"
    r"|Dist(?:Network|Store|Backend)Error|Rendezvous\w*Error|NCCL|gloo|\bSIGTERM\b"
    r"|Connection(?:Reset|Refused|Aborted)?Error|EOFError|coordination service"
)


def blames_a_peer(message: str) -> bool:
    """It only orders the failures of one attempt, so a doubtful match costs little."""
    return _PEER_IS_GONE.search(message) is not None
