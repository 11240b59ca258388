"""Taking over a search from a backup, or from an Experiment that was deleted with its Trials kept.

Start at `takeover.py`.
"""
