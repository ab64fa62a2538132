"""Shared fixtures, and the closing count."""

import os
from pathlib import Path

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


def pytest_addoption(parser):
    parser.addoption("--count-to", type=Path, help="write the closing count to this file instead")
    parser.addoption("--count-from", type=Path, help="add the count that another run wrote there")


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors = (len(stats.get(name, [])) for name in ("passed", "failed", "error"))
    failed += errors
    if earlier := config.getoption("count_from"):
        # A run that crashed has written none, and counts as one failure.
        counts = earlier.read_text().split() if earlier.exists() else (0, 1)
        passed, failed = passed + int(counts[0]), failed + int(counts[1])
    if later := config.getoption("count_to"):
        later.write_text(f"{passed} {failed}\n")
    else:
        print(f"{passed} passed, {failed} failed")
