"""What failed trials printed last, and which line of it is the error."""

import re
from collections.abc import Sequence

from sweeplet.api.model import Json
from sweeplet.api.trial import Failure, Trial

MAX_EXCERPTS = 2000


def split_excerpt(failure: Failure) -> tuple[str, str, str]:
    """What comes before the error's line, that line, and the rest. A kill leaves no such line."""
    lines = failure.log.splitlines(keepends=True)
    texts = [" ".join(line.split()) for line in lines]
    headline = re.sub(r"^Rank \d+: | \([^()]*\)$", "", failure.message)[:40]
    found = [place for place, text in enumerate(texts) if headline and headline in text] or [
        place for place, text in enumerate(texts) if text[7:] and text[:60] in failure.message
    ]
    if not found:
        return failure.log, "", ""
    return "".join(lines[: found[-1]]), lines[found[-1]], "".join(lines[found[-1] + 1 :])


def collect_excerpts(trials: Sequence[Trial]) -> Json:
    """Each different one once, and for each trial the place of its own.

    A place beyond the end means that the excerpt was left out, and None that there is none.
    """
    failures = {t.spec.number: t.status.failure for t in trials if t.status.failure}
    different = {failure.log: failure for failure in failures.values() if failure.log}
    places = {log: place for place, log in enumerate(different)}
    return {
        "texts": list(map(split_excerpt, list(different.values())[:MAX_EXCERPTS])),
        "places": {number: places.get(failure.log) for number, failure in failures.items()},
    }
