import pytest

from tests.local.project import Project


@pytest.fixture
def project(tmp_path):
    """A folder to run `sweeplet --local` in, as a user would. No process may outlive the test."""
    with Project(tmp_path / "project") as project:
        yield project
