"""Jobs that leave a tracer little room run as they would without it."""

import os
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from attaching import BRIEFLY, expect
from paths import BUILD
from tracing import MS, SECOND, Tracer, chunks_in, one_line, resident_bytes, wait_until

# Nobody's, so that no other process counts against its limit on threads.
UNUSED_ID = 54321


def test_a_program_built_with_gccs_address_sanitizer_runs(plain):
    command = [os.environ.get("CC", "cc"), "-fsanitize=address", "-x", "c", "-", "-o", "checked"]
    subprocess.run(command, input=b"int main(void) { return 7; }", cwd=plain.folder, check=True)
    assert plain.run(plain.folder / "checked", status=7).stderr == ""
    standin = BUILD / "asan/test/standin"
    settings = {"LD_LIBRARY_PATH": standin, "CUDALAT_CUPTI": standin / "cupti/libcupti.so.13"}
    assert plain.run(standin / "job", "ticks", 100, **settings).stderr == ""
    plain.assert_complete()


def test_no_warning_goes_into_a_file_that_has_taken_descriptor_2(tracer):
    assert "CUDALAT_MODE" in tracer.run("job", "ticks", 1, CUDALAT_MODE="mistyped").stderr
    tracer.run("job", "reuses_stderr", CUDALAT_MODE="mistyped")
    assert (tracer.folder / "data").read_text() == ""


def test_our_files_never_make_a_jobs_thread_wait_for_more_descriptors(plain):
    with plain.start("job", "pause", 10, 10) as job:
        plain.await_paired(10)
        status = Path(f"/proc/{job.pid}/status").read_text()
        assert int(status.partition("FDSize:")[2].split()[0]) >= 1024
        assert not Path(f"/proc/{job.pid}/fd/1023").exists()


@pytest.mark.parametrize("how", [0, 1], ids=["its own filter", "an inherited one"])
def test_a_seccomp_filter_that_kills_on_scheduling_calls(plain, how):
    plain.run("job", "filtered", how)
    plain.assert_complete(operations=100)


def test_such_a_filter_that_comes_between_graph_calls(plain):
    plain.run("job", "filtered_graphs", 500)
    plain.assert_complete(operations=500)


@pytest.mark.parametrize("command", [["pinned"], ["filtered", 2]], ids=["bare", "mild filter"])
def test_our_threads_keep_off_the_cpu_of_a_pinned_thread(plain, command):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("this needs two CPUs")
    with plain.start("job", *command) as job:
        plain.await_ready(job)
        plain.await_paired(100)
        tasks = Path(f"/proc/{job.pid}/task").iterdir()
        (drain,) = [task for task in tasks if (task / "comm").read_text() == "cudalat-drain\n"]
        assert os.sched_getaffinity(int(drain.name)) == os.sched_getaffinity(0)
        plain.finish(job)


def test_a_thread_with_a_16_kb_stack(plain):
    assert plain.run("job", "small_stack").stderr == ""
    plain.assert_complete()
    assert "under 32 kB of stack" in plain.text()


@pytest.fixture
def public():
    """A build and a folder that any user can reach."""
    if os.getuid():
        pytest.skip("only root can run the job as a user of its own")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for part in "lib", "test/standin":
            shutil.copytree(BUILD / part, Path(folder, part))
        yield Tracer(Path(folder), Path(folder))


@pytest.mark.parametrize(("limit", "is_traced"), [(8, False), (200, True)])
def test_the_job_gets_its_threads_under_a_limit(public, limit, is_traced):
    def set_limit():
        resource.setrlimit(resource.RLIMIT_NPROC, (limit, limit))

    job = public.run("job", "late_threads", 7, user=UNUSED_ID, preexec_fn=set_limit)
    assert public.trace.exists() == is_traced
    assert job.stderr == "" if is_traced else "ulimit -u" in one_line(job.stderr)


@pytest.mark.alone
def test_20000_short_threads_stay_within_the_bound(plain):
    with plain.start("job", "short_threads", 20_000) as job:
        plain.await_ready(job)
        before = resident_bytes(job.pid)
        plain.resume(job)
        plain.await_ready(job)
        assert resident_bytes(job.pid) - before < 32 << 20
        plain.finish(job)
    plain.assert_complete()
    assert len({row["tid"] for row in plain.operations()}) > 15_000


def test_a_hung_disk_does_not_hang_a_detach(attacher):
    own = attacher.folder / "own"
    with attacher.job("calls", "serve", 1) as job:
        with attacher.attached(job.pid, "--mode", "calls", "--no-report") as tool:
            # Opening a pipe hangs as on a dead server.
            os.mkfifo(own / "pipe")
            (own / "pipe").rename(max(wait_until(lambda: chunks_in(own))))
            time.sleep(1.5)
        assert "its own trace does not answer" in tool.result.stderr
        assert (
            "its own trace does not answer" in attacher.attach(job.pid, *BRIEFLY, status=2).stderr
        )
        attacher.finish(job)


def test_a_step_of_the_wall_clock_does_not_stretch_an_exit(plain):
    """The job's clock is an hour ahead of the kernel's, as just before that steps back."""
    (plain.folder / "step").touch()
    plain.run(
        *("job", "ticks", 100),
        LD_PRELOAD=f"{plain.standin}/clock_step.so {plain.preload}",
        STEP_FILE=plain.folder / "step",
        STEP_NS=3600 * SECOND,
        STANDIN_CUPTI_FLUSH_NS=3600 * SECOND,
    )
    assert plain.apis()["cuLaunchKernel"] == 100


def test_calls_that_stop_waiting_for_a_slow_start_are_recorded(plain):
    job = plain.run("job", "beside_slow_start", 100, STANDIN_CUPTI_START_NS=3600 * MS)
    assert "slow to start" in one_line(job.stderr)
    assert plain.apis()["cuLaunchKernel"] == 200
    assert plain.report()["totals"]["paired"] == 100


@pytest.mark.alone
def test_death_by_signal_loses_at_most_the_last_20_ms(plain):
    """A busy machine may hold up the writer, so most runs decide."""
    whole = 0
    for _ in range(9):
        plain.run("job", "terminated", 3000, 20 * MS, status=-signal.SIGTERM)
        report = plain.cudalat("report", plain.trace, status=None)
        whole += not report.returncode and plain.apis()["cuLaunchKernel"] == 3000
        shutil.rmtree(plain.trace)
    assert whole >= 6


def test_the_job_keeps_its_own_handling_of_signals(plain):
    def caught(**settings):
        with plain.start("job", "pause", 10, 0, **settings) as job:
            expect(job, "ready")
            status = Path(f"/proc/{job.pid}/status").read_text()
        # glibc keeps the two above these for its threads.
        return int(status.split("SigCgt:")[1].split()[0], 16) & 0x7FFFFFFF

    assert caught() == caught(LD_PRELOAD=None) == 0
