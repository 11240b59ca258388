"""Reading and writing trials' files, on a claim or in an object store, with the user's rights.

A kind of store is a class that meets `store.Store`, and `opening.open_store` chooses among them.
"""

from sweeplet.operations.stores.files import SavedFiles, read_tar, save_files
from sweeplet.operations.stores.opening import format_store_flag, has_files, name_store, open_store
from sweeplet.operations.stores.store import Entry, Store

__all__ = [
    "Entry",
    "SavedFiles",
    "Store",
    "format_store_flag",
    "has_files",
    "name_store",
    "open_store",
    "read_tar",
    "save_files",
]
