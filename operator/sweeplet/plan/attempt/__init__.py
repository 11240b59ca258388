"""Judging an open attempt. `judge` gives the verdict, whichever `Execution` runs it."""
