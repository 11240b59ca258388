"""Short hashes that are stored on objects, and so must stay the same in every release."""

import hashlib
import json
from typing import Any

from sweeplet.api.spec import ExperimentSpec


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:8]


def hash_objectives(spec: ExperimentSpec) -> str:
    """Return the hash of the objectives' metrics, which each attempt records."""
    return fingerprint([objective.metric for objective in spec.objectives])
