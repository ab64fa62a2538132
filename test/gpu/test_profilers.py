"""Other profilers see all their kernels beside cudalat, and cudalat keeps its host side."""

import contextlib
import sqlite3
import subprocess
from statistics import median

import pytest

from gpu import jobs, verdict


def assert_paired_on_the_right_clock(rows, stretch):
    """Returns the median queue time of the stretch's launches."""
    start, end = stretch["start_ns"], stretch["end_ns"]
    paired = [row for row in rows if row["start_ns"] and start <= (row["enter_ns"] or 0) <= end]
    assert len(paired) == stretch["launches"]
    # Each launch was awaited before the next, so on the right clock it ran between the two.
    limits = [row["enter_ns"] for row in paired[1:]] + [end]
    for row, limit in zip(paired, limits, strict=True):
        assert row["enter_ns"] <= row["start_ns"] <= limit
    return median(row["queue_ns"] for row in paired)


@pytest.mark.usefixtures("pytorch")
def test_torch_profiler(folder, note):
    command = [jobs.PYTHON, jobs.HERE / "frameworks/profile_torch.py"]
    job = jobs.Job(command, folder, jobs.traced(folder)).wait(60)
    print(job)
    verdict.write_truth(folder, job, unprofiled=job.facts("unprofiled"))
    assert [window["seen"] for window in job.facts("profiled")] == [100, 100]
    assert verdict.launch_calls(verdict.report(folder / "trace")) >= 3200
    rows = verdict.operations(folder / "trace")
    assert len(job.facts("unprofiled")) == 3
    for stretch in job.facts("unprofiled"):
        queue_ns = assert_paired_on_the_right_clock(rows, stretch)
        note(f"around torch.profiler: median queue {queue_ns:.0f} ns")


def test_jax_profiler(folder, note):
    if not jobs.has_package("jax"):
        pytest.skip(f"{jobs.PYTHON} has no jax")
    command = [jobs.PYTHON, jobs.HERE / "frameworks/profile_jax.py"]
    # In turn: two processes on one GPU would delay each other's launches.
    untraced = jobs.Job(command, folder, name="untraced").wait(60)
    traced = jobs.Job(command, folder, jobs.traced(folder)).wait(60)
    usual, seen = (job.fact("profiled")["seen"] for job in (untraced, traced))
    print(traced)
    assert seen == usual >= 100
    found = verdict.report(folder / "trace")
    note(f"JAX's profiler saw {seen} kernels, and cudalat {found['totals']}")
    assert verdict.launch_calls(found) >= 2100
    assert found["totals"]["bad_timestamps"] == 0
    rows = verdict.operations(folder / "trace")
    queue_ns = assert_paired_on_the_right_clock(rows, traced.fact("unprofiled"))
    note(f"after JAX's profiler: median queue {queue_ns:.0f} ns")


def kernels_in(profile):
    database = profile.with_suffix(".sqlite")
    export = [jobs.nsys("")[0], "export", "-t", "sqlite", "-o", database, profile]
    subprocess.run(export, check=True, timeout=60)
    with contextlib.closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL").fetchone()[0]


def test_nsys(folder, note):
    if not jobs.nsys(""):
        pytest.skip("nsys is not installed")
    command = [jobs.EXAMPLES / "causes/host_code", "-N", 20_000]
    with jobs.Job([*jobs.nsys("beside"), *command], folder, jobs.traced(folder)) as job:
        job.wait(45, status=None).fact("loop")
    print(job)
    assert verdict.launch_calls(verdict.report(folder / "trace")) == 20_002
    if not (folder / "beside.nsys-rep").exists():
        pytest.skip("nsys made no report to count kernels in; its importer needs libdw")
    seen = kernels_in(folder / "beside.nsys-rep")
    note(f"nsys saw {seen} kernels beside cudalat")
    assert seen == 20_002
