"""Errors by which one process of a distributed run says that another has gone."""

import re

_FROM_A_COLLECTIVE = re.compile(
    r"""(?i:gloo).*(?:Connection\ (?:closed|re)|Timed\ out|(?:Read|Write)\ error|Broken\ pipe)
      | Connection\ (?:closed|reset)\ by\ peer.*gloo
      | NCCL.*(?:remote\ process\ exited|unhandled\ system\ error|internal\ error|was\ aborted)
      | Watchdog\ caught\ collective\ operation\ timeout
      | DistStoreError | DistNetworkError(?!:\ The\ server\ socket)
      | Rendezvous(?:Timeout|Connection|Closed)Error | retrieving\ ncclUniqueId
      | JAX\ distributed\ service | [cC]oordination\ ?[sS]ervice | Barrier\ timed\ out
    """,
    re.VERBOSE,
)
_FROM_A_SOCKET = re.compile(
    r"""(?i:connection\ (?:reset|closed|refused|timed\ out)|broken\ pipe|socket\ time(?:d\ )?out)
      | (?i:time(?:d\ )?out.{0,60}\b(?:ranks?|peers?|barrier|collective|all_?reduce|recv)\b)
      | ^(?:Connection(?:Reset|Refused|Aborted)?Error|BrokenPipeError|gaierror)\b
      | ^(?:EOFError|(?:TimeoutError|timeout):\ timed\ out)(?:\ \(|$) | No\ route\ to\ host
      | Name\ or\ service\ not\ known | failure\ in\ name\ resolution | no\ such\ host
      | Name\ does\ not\ resolve | bad\ address\ ' | Could\ not\ resolve\ host
      | getaddrinfo\ E(?:NOTFOUND|AI_AGAIN) | UnknownHostException
    """,
    re.VERBOSE,
)
_FROM_THE_WEB = re.compile(r"HTTP|URL|https?://")
_WAS_TOLD_TO_STOP = re.compile(r"illed by SIGTERM|SignalException: .* signal: 15\b")


def is_broken_collective(message: str) -> bool:
    """Whether gloo, NCCL, torch's store or JAX says that it has lost another process."""
    return _FROM_A_COLLECTIVE.search(message) is not None


def blames_a_peer(message: str) -> bool:
    """A doubtful match costs little: the order of an attempt's failures, and one free rerun."""
    is_broken_socket = _FROM_A_SOCKET.search(message) and not _FROM_THE_WEB.search(message)
    return is_broken_collective(message) or bool(
        is_broken_socket or _WAS_TOLD_TO_STOP.search(message)
    )
