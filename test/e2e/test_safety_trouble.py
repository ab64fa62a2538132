"""The disk, CUPTI or the clock fails: the job runs on, and the report counts what was lost."""

import fcntl
import os
import signal
import subprocess

import pytest
from tracing import (
    MS,
    SECOND,
    US,
    blind_spots,
    chunks_in,
    delays,
    losses,
    one_line,
    resident_bytes,
    wait_until,
)

OWN_STATUS = 7


def run_on_tmpfs(tracer, options, *command):
    """The trace goes to a file system of the job's own, and is copied out of it afterwards."""
    mount = f"mkdir -p disk && mount -t tmpfs -o {options} none disk"
    if subprocess.run(["unshare", "-rm", "sh", "-c", mount], cwd=tracer.folder).returncode:
        pytest.skip("this machine allows no mount in a user namespace")
    script = f'{mount} && LD_PRELOAD="$TRACED" "$@" && cp -rT disk trace'
    return tracer.run(
        *("unshare", "-rm", "sh", "-c", script, "sh", tracer.standin / "job", *command),
        LD_PRELOAD=None,
        TRACED=tracer.preload,
        CUDALAT_OUTPUT="disk",
    )


def assert_lossy(tracer):
    """Not even with a threshold that nothing reaches does it pass for a clean run."""
    text = tracer.text("--threshold", "100s")
    assert "no outliers" not in text.lower() and tracer.report()["warnings"], text
    return text


@pytest.mark.alone
def test_a_full_disk(tracer):
    job = run_on_tmpfs(tracer, "size=1m", "ticks", 60_000)
    assert "No space left on device" in one_line(job.stderr)
    report = tracer.report()
    assert losses(report).keys() == {"output"} and report["totals"]["dropped"] > 60_000
    # The tallies in the room that was set aside.
    assert report["totals"]["paired"] == tracer.apis()["cuLaunchKernel"] == 60_000
    assert report["processes"][0]["clean_end"]
    assert "No space left on device" in assert_lossy(tracer)


def test_a_read_only_folder(tracer):
    job = run_on_tmpfs(tracer, "ro", "ticks", 1000)
    assert "Read-only file system" in one_line(job.stderr)
    assert tracer.driver_counts()["operations"] == 1000
    assert "no outliers" not in tracer.cudalat("report", tracer.trace, status=2).stderr.lower()


def test_a_limit_on_file_size_raises_no_signal(plain):
    job = plain.run("prlimit", "--fsize=500000", plain.standin / "job", "ticks", 30_000)
    assert "File too large" in one_line(job.stderr)
    assert plain.report()["totals"]["paired"] == 30_000
    assert "File too large" in assert_lossy(plain)


def test_recording_resumes_when_the_folder_can_be_written_again(plain):
    plain.trace.write_text("in the way")
    with plain.start("job", "pause", 1000, 2000) as job:
        assert "Not a directory" in job.stderr.readline()
        plain.trace.unlink()
        wait_until(lambda: chunks_in(plain.trace))
        plain.finish(job)
    assert plain.report()["totals"]["paired"] == 3000
    assert len(plain.operations()) >= 2000


def test_recording_resumes_when_the_folder_was_removed(plain):
    with plain.start("job", "stages", 1, 1000, 2) as job:
        plain.await_ready(job)
        plain.await_paired(1000)
        plain.trace.rename(plain.folder / "cleared")
        plain.resume(job)
        wait_until(lambda: chunks_in(plain.trace))
        plain.finish(job)
    assert plain.report()["totals"]["paired"] == 2000


def next_chunk_after_a_stage(tracer, job, launches):
    tracer.await_ready(job)
    tracer.await_paired(launches)
    last = max(chunks_in(tracer.trace))
    return last.with_name(f"chunk-{int(last.name.removeprefix('chunk-')) + 1:08}")


def stall_disk(tracer, job, launches):
    """The next chunk is a pipe. Opening it hangs as on a dead server."""
    pipe = next_chunk_after_a_stage(tracer, job, launches)
    os.mkfifo(pipe)
    return pipe


@pytest.mark.alone
def test_a_stalled_disk_blocks_neither_the_job_nor_its_exit(plain):
    with plain.start("job", "stages", 1, 40_000, 3, CUDALAT_MAX_SIZE="16M") as job:
        pipe = stall_disk(plain, job, 40_000)
        plain.finish(job)
    pipe.unlink()
    assert plain.driver_counts()["operations"] == 120_000
    assert "cut short" in assert_lossy(plain)


@pytest.mark.alone
def test_an_exit_waits_for_a_disk_that_is_only_slow(plain):
    with plain.start("job", "stages", 1, 40_000, 2, CUDALAT_MAX_SIZE="16M") as job:
        chunk = next_chunk_after_a_stage(plain, job, 40_000)
        chunk.touch()
        # Opening a file for writing waits while another process has a lease on it.
        with chunk.open() as leased:
            fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            plain.resume(job)
            plain.await_ready(job)
            plain.resume(job)
            with pytest.raises(subprocess.TimeoutExpired):
                job.wait(0.7)
        assert plain.finish(job).stderr == ""
    plain.assert_complete(80_000)


@pytest.mark.alone
def test_what_a_slow_disk_could_not_take_is_counted(plain):
    with plain.start("job", "stages", 1, 200_000, 2, CUDALAT_MAX_SIZE="64M") as job:
        pipe = stall_disk(plain, job, 200_000)
        before = resident_bytes(job.pid)
        plain.resume(job)
        plain.await_ready(job)
        # Longer than the library waits for a disk. Then a file takes the pipe's place.
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(1.5)
        # The stage made 11 MB of events. The disk's queue may grow by 4 MB, and CUPTI's ring by 4.
        assert resident_bytes(job.pid) - before < 9 << 20
        with pipe.open("rb") as stalled:
            pipe.unlink()
            pipe.touch()
            stalled.read()
        plain.await_report(lambda report: report["totals"]["dropped"])
        plain.finish(job)
    report = plain.report()
    assert losses(report)["output"] and report["processes"][0]["clean_end"]
    assert report["totals"]["calls"] + report["totals"]["dropped"] >= 400_000
    assert "the disk was too slow" in assert_lossy(plain)


@pytest.mark.parametrize(
    "function", ["cuptiSubscribe", "cuptiActivityRegisterCallbacks", "cuptiActivityEnable"]
)
def test_cupti_refuses_to_start(tracer, function):
    job = tracer.run("job", "ticks", 500, STANDIN_CUPTI_FAIL=function)
    assert "CUPTI_ERROR_UNKNOWN" in one_line(job.stderr)
    assert tracer.apis()["cuLaunchKernel"] == 500
    assert "CUPTI_ERROR_UNKNOWN" in assert_lossy(tracer)


def test_cupti_fails_in_mid_run(tracer):
    job = tracer.run("job", "ticks", 5000, STANDIN_CUPTI_FATAL_AFTER=2000)
    assert "injected fatal error" in one_line(job.stderr)
    report = tracer.report()
    assert (report["totals"]["paired"], tracer.apis()["cuLaunchKernel"]) == (2000, 5000)
    assert [spot["whole_run"] for spot in blind_spots(report)] == [False]
    assert "injected fatal error" in assert_lossy(tracer)


def test_dropped_records_are_counted_and_make_no_outlier(tracer):
    tracer.run("job", "ticks", 5000, STANDIN_CUPTI_DROP_EVERY=50)
    report = tracer.report()
    assert (report["totals"]["paired"], report["totals"]["dropped"]) == (4900, 100)
    assert not delays(report)
    assert "dropped 100 device records" in assert_lossy(tracer)


def test_zero_times_are_counted_and_kept_out_of_the_figures(tracer):
    tracer.run("job", "ticks", 5000, STANDIN_CUPTI_ZERO_EVERY=50)
    report = tracer.report()
    assert (report["totals"]["paired"], report["totals"]["bad_timestamps"]) == (5000, 100)
    assert report["distributions"]["queue"]["count"] == 4900 and not delays(report)
    assert "100 records with zero or impossible times" in assert_lossy(tracer)


@pytest.mark.parametrize("step_ns", [-SECOND, -5 * MS, 500 * US, 5 * MS, 3600 * SECOND])
@pytest.mark.alone
def test_a_step_in_the_devices_times_is_counted_and_is_no_delay(plain, step_ns):
    plain.run("job", "steps", 500, STANDIN_CUPTI_STEP_AFTER=200, STANDIN_CUPTI_STEP_NS=step_ns)
    report = plain.report()
    # A synchronize that lost its CPU for longer than the step leaves room for the wrong time.
    assert 290 <= report["totals"]["bad_timestamps"] <= 300
    assert len(delays(report)) <= 300 - report["totals"]["bad_timestamps"]


@pytest.mark.alone
def test_a_drift_in_the_devices_times_is_counted(plain):
    plain.run("job", "steps", 500, STANDIN_CUPTI_DRIFT_PPM=50_000)
    report = plain.report()
    assert report["totals"]["bad_timestamps"] > 450 and len(delays(report)) < 25


def wall_clock_moved(tracer):
    offsets = [clock["wall_ns"] - clock["at_ns"] for clock in tracer.events().of("clock")]
    return max(offsets) - min(offsets)


def timed(report):
    return report["totals"]["paired"] - report["totals"]["bad_timestamps"]


@pytest.mark.parametrize("clock", ["monotonic", "realtime"])
@pytest.mark.alone
def test_a_step_of_the_wall_clock_makes_no_outlier(plain, clock):
    step = plain.folder / "step"
    settings = {"STEP_FILE": step, "STEP_NS": 60 * SECOND, "CUDALAT_CLOCK": clock}
    preload = f"{plain.standin}/clock_step.so {plain.preload}"
    with plain.start("job", "busy", 1, MS, LD_PRELOAD=preload, **settings) as job:
        plain.await_paired(100)
        step.touch()
        wait_until(lambda: wall_clock_moved(plain) > 59 * SECOND)
        good = timed(plain.report())
        plain.await_report(lambda report: timed(report) > good + 1000)
        plain.finish(job, OWN_STATUS)
    report = plain.report()
    assert not delays(report) and report["totals"]["wall_ns"] < 60 * SECOND
    # The exit may catch a batch of ten before it has run.
    assert (report["totals"]["bad_timestamps"] > 10) == (clock == "realtime")


@pytest.mark.alone
def test_a_slow_request_for_a_buffer_is_blamed_on_the_tracer(tracer):
    settings = {"STANDIN_CUPTI_SLOW_REQUEST": 3, "STANDIN_CUPTI_SLOW_REQUEST_NS": 300 * MS}
    tracer.run("job", "ticks", 12_000, **settings)
    (stall,) = [row for row in tracer.report()["outliers"] if row["excess_ns"] > 250 * MS]
    assert (stall["phase"], stall["cause"]) == ("call", "tracer")
