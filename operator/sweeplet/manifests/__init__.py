"""Manifest files, read as kubectl reads them, so that a file means the same to both."""

from sweeplet.manifests.documents import Document, parse_documents
from sweeplet.manifests.scalars import to_yaml
from sweeplet.manifests.source import MAX_BYTES, ManifestError, Source, read_source

__all__ = [
    "MAX_BYTES",
    "Document",
    "ManifestError",
    "Source",
    "parse_documents",
    "read_source",
    "to_yaml",
]
