"""Shipping a folder of code with an Experiment, in a ConfigMap."""

from sweeplet.operations.code.bundle import Bundle, pack
from sweeplet.operations.code.shipping import apply_with_code, download, read_bundle, replace_code

__all__ = ["Bundle", "apply_with_code", "download", "pack", "read_bundle", "replace_code"]
