"""Katib's Experiment, of kubeflow.org/v1beta1."""
