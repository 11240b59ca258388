"""Validation beyond the CRD's schema, shared by the operator, `check` and `import`."""

from sweeplet.workload.validation.sample_job import (
    build_first_job,
    build_sample_job,
    build_sample_jobs,
)
from sweeplet.workload.validation.spec import find_spec_error, find_spec_errors

__all__ = [
    "build_first_job",
    "build_sample_job",
    "build_sample_jobs",
    "find_spec_error",
    "find_spec_errors",
]
