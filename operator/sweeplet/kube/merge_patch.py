"""JSON merge patches, as in RFC 7386."""

from typing import Any


def merge(target: Any, patch: Any) -> Any:
    """Return the target with a JSON merge patch applied."""
    if not isinstance(patch, dict):
        return patch
    kept = target if isinstance(target, dict) else {}
    merged = kept | {key: merge(kept.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if patch.get(key, key) is not None}
