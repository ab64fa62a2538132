"""Shared fixtures, and the closing count."""

import os

import pytest
from paths import BUILD, ROOT

# The tool wraps its text to it, and readline sets it behind os.environ's back.
os.environ["COLUMNS"] = ""


@pytest.fixture(params=["plain", "asan"])
def build(request):
    """Runs a test against the plain build and against the one with ASan and UBSan."""
    return BUILD if request.param == "plain" else BUILD / "asan"


@pytest.fixture
def shared_traces():
    folder = ROOT.parent / "shared" / "traces"
    if not folder.is_dir():
        pytest.skip("the public traces are not in ../shared/traces")
    return folder


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors = (len(stats.get(name, [])) for name in ("passed", "failed", "error"))
    print(f"{passed} passed, {failed + errors} failed")
