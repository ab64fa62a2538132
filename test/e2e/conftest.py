"""Fixtures for tests that run a job under the library."""

import pytest
from paths import BUILD

pytest.register_assert_rewrite("attaching", "tracing")

from attaching import Attacher  # noqa: E402
from tracing import Tracer  # noqa: E402


@pytest.fixture
def tracer(build, tmp_path):
    """Runs a test with the plain library and with the sanitized one."""
    return Tracer(build, tmp_path)


@pytest.fixture
def plain(tmp_path):
    """For what a sanitizer would distort or make slow."""
    return Tracer(BUILD, tmp_path)


@pytest.fixture
def attacher(tmp_path):
    return Attacher(BUILD, tmp_path)
