"""The flight recorder: bounds on disk and memory, and what outlives the overwriting."""

import contextlib
import re
import subprocess
from pathlib import Path

import pytest
from tracing import MS, US, losses, resident_bytes

MB = 1 << 20


def most_disk_until_exit(tracer, job):
    most = 0
    while job.poll() is None:
        most = max(most, tracer.trace_bytes())
        with contextlib.suppress(subprocess.TimeoutExpired):
            job.wait(0.05)
    tracer.finish(job)
    return max(most, tracer.trace_bytes())


def long_stalls(report):
    stalls = [row for row in report["outliers"] if row["name"] == "stalled"]
    return {row["phase"]: row["cause"] for row in stalls if row["excess_ns"] > 200 * MS}


@pytest.mark.parametrize("pause_ns", [0, 10 * MS], ids=["alone", "beside a second thread"])
@pytest.mark.alone
def test_early_stalls_and_whole_run_figures_outlive_the_overwriting(plain, pause_ns):
    command = ("job", "early_stalls", 20_000, 900_000, pause_ns)
    with plain.start(*command, CUDALAT_MAX_SIZE="8M") as job:
        assert 5 * MB < most_disk_until_exit(plain, job) <= 8 * MB
    report = plain.report()
    # 9 chunks fit.
    assert losses(report)["overwritten"] > 5 * 9
    assert long_stalls(report) == {"gap": "host-code", "call": "queue-full", "delay": "gpu-busy"}
    plain.assert_complete()
    operations = plain.driver_counts()["operations"]
    assert plain.apis()["cuLaunchKernel"] == operations
    figures = report["distributions"]
    assert figures["queue"]["count"] == operations
    assert figures["delay"]["p50_ns"] < 3 * US
    for name in ["call", "queue", "delay"]:
        assert figures[name]["max_ns"] > 200 * MS
        assert figures[name]["kept_chunks_only"] == (name == "delay")
    assert report["tracing_cost"]["slow_paths_partial"]
    text = plain.text()
    assert "overwritten" in text and "in what the trace kept" in text


@pytest.mark.alone
def test_early_stalls_outlive_the_overwriting_in_mode_calls(plain):
    plain.run("job", "early_stalls", 20_000, 800_000, CUDALAT_MAX_SIZE="4M", CUDALAT_MODE="calls")
    report = plain.report()
    assert losses(report)["overwritten"] > 3 * 9
    assert long_stalls(report).keys() == {"gap", "call"}
    assert plain.apis()["cuLaunchKernel"] == plain.driver_counts()["operations"]


@pytest.mark.alone
def test_16_threads_take_at_most_64_mb_and_no_shared_memory(plain):
    launches = 16 * 4000
    with plain.start("job", "stages", 16, 1000, 1, LD_PRELOAD=None) as job:
        plain.await_ready(job)
        untraced = resident_bytes(job.pid)
    # The stand-in CUPTI must have handed over its backlog, and given that memory back.
    settings = {"CUDALAT_MAX_SIZE": "16M", "MALLOC_MMAP_THRESHOLD_": 64 << 10}
    with plain.start("job", "stages", 16, 4000, 3, **settings) as job:
        for stage in range(1, 4):
            plain.await_ready(job)
            plain.await_paired(stage * launches)
            added = resident_bytes(job.pid) - untraced
            print(f"{added / MB:.1f} MB")
            assert 16 * MB < added <= 64 * MB
            plain.resume(job)


def test_nothing_large_is_reserved_which_a_job_that_locks_its_memory_would_pay_for(plain):
    with plain.start("job", "stages", 1, 1000, 1) as job:
        plain.await_ready(job)
        mappings = Path(f"/proc/{job.pid}/smaps").read_text()
    found = re.findall(r"^Size: +(\d+).*?^VmFlags:([^\n]*)", mappings, re.DOTALL | re.MULTILINE)
    # All of ours are wiped on a fork.
    assert 0 < sum(int(size) << 10 for size, flags in found if " wf" in flags) < 64 * MB


@pytest.mark.alone
def test_bounds_hold_while_threads_come_and_go(plain):
    with plain.start("job", "churn", 400, 50, CUDALAT_MAX_SIZE="4M") as job:
        assert most_disk_until_exit(plain, job) <= 4 * MB
    assert losses(plain.report())["overwritten"]
    plain.assert_complete(operations=400 * 4 * 50)


def test_correlation_ids_may_wrap(tracer):
    tracer.run("job", "ticks", 2000, 2, STANDIN_FIRST_CORRELATION=2**32 - 2000)
    tracer.assert_complete()
    rows = tracer.operations()
    ids = {row["correlation"] for row in rows}
    assert len(ids) == 4000 and min(ids) < 2**32 < max(ids) < 2**32 + 10_000
    assert all(row["enter_ns"] < row["start_ns"] for row in rows)
