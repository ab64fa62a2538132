"""Counts and times are right with other versions of CUPTI.

CUDALAT_TEST_CUPTIS lists their libraries, with colons between. Each is one file of NVIDIA's wheels.
"""

import functools
import os
import tempfile
import time
from pathlib import Path

import pytest

from gpu import jobs, verdict
from gpu.bracket import assert_starts_lie_in_the_bracket

CUPTIS = os.environ.get("CUDALAT_TEST_CUPTIS", "").split(":")


@pytest.fixture(params=CUPTIS, ids=lambda path: Path(path).parent.name)
def cupti(request):
    if not request.param:
        pytest.skip("CUDALAT_TEST_CUPTIS names no other CUPTI")
    return request.param


@functools.cache
def defines_records(cupti):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        jobs.Job([jobs.PROGRAMS / "counts-static"], folder, jobs.traced(folder, cupti=cupti)).wait()
        settings = verdict.report(folder / "trace")["processes"][0]["settings"]
    return any(row["value"] == "user-defined" for row in settings)


def need_user_defined_records(cupti):
    if not defines_records(cupti):
        pytest.skip("cudalat uses no user-defined records with this CUPTI")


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
    need_user_defined_records(cupti)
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


@pytest.mark.parametrize("mode", ["off", "full"])
def test_attach_and_detach(cupti, folder, note, mode):
    if mode == "full":
        need_user_defined_records(cupti)
    environment = jobs.traced(folder, cupti=cupti, mode=mode)
    with jobs.Job([jobs.PROGRAMS / "busy", "one-ahead"], folder, environment) as job:
        job.await_fact("running")
        command = [verdict.TOOL, "attach", job.process.pid, "--duration", "400ms", "--no-report"]
        tool = jobs.Job([*command, "-o", folder / "attached"], folder, name="attach").wait()
        # The job ends at the first call that fails.
        time.sleep(0.2)
        assert job.process.poll() in (None, 0), str(job)
    totals = verdict.report(folder / "attached")["totals"]
    note(f"{totals['paired']} of {totals['operations']} paired; {tool.output()[-300:]}")
    assert totals["paired"] > 100 and totals["dropped"] == 0


def test_starts(cupti, folder, note):
    assert_starts_lie_in_the_bracket(folder, jobs.traced(folder, cupti=cupti), note)
