"""Counts and times are right with other versions of CUPTI.

CUDALAT_TEST_CUPTIS lists their libraries, with colons between. Each is one file of NVIDIA's wheels.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpu import jobs, verdict
from gpu.bracket import assert_starts_lie_in_the_bracket

CUPTIS = os.environ.get("CUDALAT_TEST_CUPTIS", "").split(":")
USER_DEFINED_FROM = 130400


@pytest.fixture(params=CUPTIS, ids=lambda path: Path(path).parent.name)
def cupti(request):
    if not request.param:
        pytest.skip("CUDALAT_TEST_CUPTIS names no other CUPTI")
    return request.param


def version_of(cupti):
    """In a process of its own, so that this one never holds several."""
    script = """import ctypes, sys
version = ctypes.c_uint32()
ctypes.CDLL(sys.argv[1]).cuptiGetVersion(ctypes.byref(version))
print(version.value)"""
    return int(subprocess.check_output([sys.executable, "-c", script, cupti]))


def test_counts(cupti, folder, note):
    command = [jobs.PROGRAMS / "counts-static"]
    untraced = jobs.Job(command, folder, name="untraced").wait()
    traced = jobs.Job(command, folder, jobs.traced(folder, cupti=cupti)).wait()
    assert traced.fact("result") == untraced.fact("result") and "cudalat:" not in traced.output()
    found = verdict.report(folder / "trace")
    verdict.assert_complete(found["totals"])
    # A graph that is traced by node has several operations for its one launch.
    launches = {row["correlation"]: row for row in verdict.operations(folder / "trace")}
    assert verdict.count_by_kind(launches.values()) == untraced.fact("expected")
    note(f"{found['processes'][0]['settings']}: all paired, {untraced.fact('expected')}")


@pytest.mark.parametrize("client", ["first", "second", "defines"])
def test_a_profiler_in_mid_run_sees_what_it_would_untraced(cupti, folder, client):
    if version_of(cupti) < USER_DEFINED_FROM:
        pytest.skip("cudalat uses no user-defined records with this CUPTI")
    command, own = [jobs.PROGRAMS / "beside_profiler", client], {"PROFILER_CUPTI": cupti}
    untraced = jobs.Job(command, folder, own, name="untraced").wait()
    traced = jobs.Job(command, folder, own | jobs.traced(folder, cupti=cupti)).wait()
    assert [window["kernels"] for window in untraced.facts("profiled")] == [100, 100]
    assert traced.facts("profiled") == untraced.facts("profiled")
    rows = [row for row in verdict.operations(folder / "trace") if row["enter_ns"]]
    for stretch in traced.facts("unprofiled"):
        timed = {
            row["correlation"]
            for row in rows
            if stretch["start_ns"] <= row["enter_ns"] <= (row["start_ns"] or 0) <= stretch["end_ns"]
        }
        assert len(timed) == stretch["launches"]


def test_starts(cupti, folder, note):
    assert_starts_lie_in_the_bracket(folder, jobs.traced(folder, cupti=cupti), note)
