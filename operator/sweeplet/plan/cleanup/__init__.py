"""Deleting the files of trials that are over, and pods that will never run."""
