"""Runs each cmocka program of this folder, plain and sanitized."""

import re
import subprocess
from pathlib import Path

import pytest
from paths import ROOT

PROGRAMS = sorted(source.stem for source in Path(__file__).parent.glob("test_*.c"))


def has_schedstat():
    """A kernel that does not keep count says that the thread has never had a turn."""
    path = Path("/proc/thread-self/schedstat")
    return path.exists() and int(path.read_text().split()[2]) > 0


@pytest.mark.parametrize("program", PROGRAMS)
def test_unit(build, program):
    if program == "test_stop" and not has_schedstat():
        pytest.skip("this kernel has no schedstat")
    run = subprocess.run(
        [build / "test/unit" / program], cwd=ROOT, capture_output=True, text=True, timeout=300
    )
    output = run.stdout + run.stderr
    assert run.returncode == 0, output
    assert re.search(r"PASSED +\] [1-9]", output), output
    assert "SKIPPED" not in output, "skip in pytest, where it is counted and explained"
