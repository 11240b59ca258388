"""Deleting the files of trials that are over. Start at `delete_files.py`."""
