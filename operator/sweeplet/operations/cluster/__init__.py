"""Reaching a cluster, and finding and changing the Experiments and Trials in it."""
