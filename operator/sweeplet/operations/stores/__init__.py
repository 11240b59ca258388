"""Reading and writing trials' files, on a claim or in an object store, with the user's rights."""

from sweeplet.operations.stores.files import SavedFiles, read_tar, save_files
from sweeplet.operations.stores.opening import has_files, open_store
from sweeplet.operations.stores.store import Entry, Store

__all__ = ["Entry", "SavedFiles", "Store", "has_files", "open_store", "read_tar", "save_files"]
