"""Telling a webhook what has happened to a search. Start at `decide.py`."""
