"""The bound on a whole trace folder."""

import contextlib
import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from tracing import chunks_in, size_of, wait_until

MB = 1 << 20
# About 1 MB.
SHORT_JOB = ("job", "ticks", 17_000)
BOUND = {"CUDALAT_MAX_FOLDER_SIZE": "8M"}


def folder_of(tracer, pid):
    return wait_until(lambda: next(tracer.trace.glob(f"[!.]*-{pid}-*"), None))


def fill(tracer):
    for _ in range(8):
        tracer.run(*SHORT_JOB, **BOUND)


def age(recording, seconds):
    os.utime(recording / ".lease", (0, time.time() - seconds))


def claim(recording, size):
    """Makes a recording count as larger than it is."""
    renewed_ns = (recording / ".lease").stat().st_mtime_ns
    with (recording / ".lease").open("r+b") as lease:
        lease.seek(len("cudalat lease 1") + 1)
        lease.write(size.to_bytes(8, "little"))
    os.utime(recording / ".lease", ns=(0, renewed_ns))


def pids(report):
    return {process["pid"] for process in report["processes"]}


def test_a_restart_loop_stays_under_the_bound_and_the_report_says_what_went(plain):
    ran = []
    for _ in range(14):
        ran.append(plain.run(*SHORT_JOB, **BOUND).pid)
        assert size_of(plain.trace) <= 8 * MB
    report = plain.report()
    kept = len(pids(report))
    assert kept >= 4 and pids(report) == set(ran[-kept:])
    assert report["totals"]["removed"] == 14 - kept
    assert f"removed {14 - kept} recordings of processes that had ended" in plain.answer()


def test_a_crash_loop_of_dated_folders_stays_under_it_too(plain):
    place = plain.folder / "place"
    place.mkdir()
    for _ in range(14):
        with plain.start("job", "pause", 34_000, 0, cwd=place, CUDALAT_OUTPUT=None, **BOUND) as job:
            plain.await_ready(job)
            (newest,) = wait_until(lambda job=job: list(place.glob(f"cudalat-*-{job.pid}")))
            wait_until(lambda newest=newest: size_of(newest) > MB)
        assert size_of(place) <= 8 * MB
    assert 2 <= len(list(place.iterdir())) < 8
    # The newest may have been killed before it had to remove any.
    assert json.loads(plain.cudalat("report", "--json", place).stdout)["totals"]["removed"]


def test_a_job_that_has_lost_a_rank_says_so(plain):
    settings = {"CUDALAT_OUTPUT": "cudalat-20300101-000000-1"}
    ranks = [plain.run("job", "ticks", 10, **settings).pid for _ in range(2)]
    plain.trace = plain.folder / settings["CUDALAT_OUTPUT"]
    claim(folder_of(plain, ranks[0]), 8 * MB)
    said = plain.run(*SHORT_JOB, CUDALAT_OUTPUT="cudalat-20300101-000000-2", **BOUND).stderr
    assert said.count("removing the oldest recordings") == 1
    assert pids(plain.report()) == {ranks[1]} and "removed 1 recording" in plain.answer()


def test_the_default_is_sixteen_times_the_largest_bound_of_a_process(plain):
    first, large = (
        folder_of(plain, plain.run("job", "ticks", 10, CUDALAT_MAX_SIZE=size).pid)
        for size in ("4M", "1G")
    )
    claim(first, 64 * MB)
    plain.run("job", "ticks", 25_000, CUDALAT_MAX_SIZE="4M")
    assert first.exists()
    shutil.rmtree(large)
    plain.run("job", "ticks", 25_000, CUDALAT_MAX_SIZE="4M")
    assert not first.exists()


def test_by_default_a_job_of_many_ranks_leaves_the_run_before_it(plain):
    before = folder_of(plain, plain.run("job", "ticks", 10, CUDALAT_MAX_SIZE="4M").pid)
    with plain.start("job", "pause", 10, 0, CUDALAT_MAX_SIZE="4M") as ranks:
        plain.await_ready(ranks)
        running = folder_of(plain, ranks.pid)
        wait_until(lambda: list(running.glob("chunk-*")))
        # A running job may survey the folder at any time, and would see one claim alone.
        ranks.send_signal(signal.SIGSTOP)
        os.waitpid(ranks.pid, os.WUNTRACED)
        claim(before, 256 * MB)
        claim(running, 256 * MB)
        plain.run("job", "ticks", 25_000, CUDALAT_MAX_SIZE="4M")
    assert before.exists()


def test_it_removes_only_what_cudalat_wrote_there_under_a_bound(plain):
    annotated, renamed, moved = (
        folder_of(plain, plain.run(*SHORT_JOB, **BOUND).pid) for _ in range(3)
    )
    copy = shutil.copytree(moved, plain.folder / "copy")
    elsewhere = moved.rename(plain.folder / moved.name)
    moved.symlink_to(elsewhere)
    kept = [
        elsewhere,
        renamed.rename(plain.trace / "baseline"),
        copy.rename(renamed),
        folder_of(plain, plain.run(*SHORT_JOB, CUDALAT_MAX_SIZE="unlimited").pid),
    ]
    (plain.trace / "data").mkdir()
    own = [annotated / "notes.txt", annotated / "chunk-00000000.bak"]
    own += [plain.trace / "data/chunk-00000000", plain.trace / "metadata"]
    for path in own:
        path.write_text("mine")
    (annotated / "chunk-00000099").symlink_to(own[-1])
    sizes = list(map(size_of, kept))
    fill(plain)
    assert set(annotated.iterdir()) == set(own[:2])
    assert [path.read_text() for path in own] == ["mine"] * len(own)
    assert list(map(size_of, kept)) == sizes and moved.is_symlink()


def test_a_dated_link_is_not_followed(plain):
    recording = folder_of(plain, plain.run(*SHORT_JOB, **BOUND).pid)
    claim(recording, 8 * MB)
    (plain.folder / "cudalat-20300101-000000-1").symlink_to(plain.trace)
    plain.run(*SHORT_JOB, CUDALAT_OUTPUT="cudalat-20300101-000000-2", **BOUND)
    assert size_of(recording) > MB / 2


def test_a_process_that_may_still_run_keeps_its_recording(plain):
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(plain.start("job", "pause", 10, 0, **BOUND)) for _ in range(4)]
        stopped, killed, remote, expired = folders = [folder_of(plain, job.pid) for job in jobs]
        wait_until(lambda: all(list(folder.glob("chunk-*")) for folder in folders))
        jobs[0].send_signal(signal.SIGSTOP)
        for job in jobs[1:]:
            job.kill()
            job.wait()
        # On another host, whose locks this one may not see.
        for lease in (remote / ".lease", expired / ".lease"):
            lease.write_bytes(lease.read_bytes().replace(boot_id, b"0" * len(boot_id)))
        for folder, minutes in [(stopped, 600), (killed, 1), (remote, 20), (expired, 40)]:
            age(folder, 60 * minutes)
        fill(plain)
        assert [folder.exists() for folder in folders] == [True, False, True, False]


@pytest.mark.alone
def test_ranks_that_run_together_share_it_and_none_is_removed(plain):
    settings = {"CUDALAT_MAX_FOLDER_SIZE": "20M", "CUDALAT_MAX_SIZE": "64M"}
    with contextlib.ExitStack() as stack:
        ranks = [
            stack.enter_context(plain.start("job", "pause", 100, 130_000, RANK=rank, **settings))
            for rank in range(4)
        ]
        for job in ranks:
            plain.await_ready(job)
        wait_until(lambda: len(chunks_in(plain.trace, "chunk-00000000")) == 4)
        # One after the other, so that some have ended while others still grow.
        for job in ranks:
            plain.finish(job)
            assert size_of(plain.trace) <= 20 * MB
    report = plain.report()
    assert pids(report) == {job.pid for job in ranks} and not report["totals"]["removed"]
    assert report["totals"]["operations"] == 4 * 130_100
    assert report["thinned_ns"] > 0 and "overwritten" in plain.answer()
