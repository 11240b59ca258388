apiVersion: v2
name: sweeplet
description: A Kubernetes operator for hyperparameter search that never loses a trial
type: application
keywords: [hyperparameter-search, machine-learning, operator]
# `make generate` copies both from pyproject.toml.
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.31.0-0"
