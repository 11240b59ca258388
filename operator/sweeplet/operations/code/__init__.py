"""Shipping a folder of code with an Experiment, in a ConfigMap or in its store."""
