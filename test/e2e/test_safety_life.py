"""Forks, threads, signals and exits: the job behaves as it does untraced."""

import os
import signal
import subprocess

import pytest
from paths import ROOT

OWN_STATUS = 7


@pytest.mark.alone
def test_1000_forks_while_threads_launch(plain):
    assert plain.run("job", "forks", 1000).stderr == ""
    assert len(plain.report()["processes"]) == 1
    plain.assert_complete()


@pytest.mark.parametrize(
    "scenario",
    ["daemon", "churn 20 100", "signals 5000"],
    ids=["closing all descriptors and chdir", "thread exit", "signals"],
)
def test_nothing_is_lost_to(tracer, scenario):
    assert tracer.run("job", *scenario.split(), CUDALAT_OUTPUT="trace").stderr == ""
    tracer.assert_complete()


@pytest.mark.parametrize("hangs", [0, 1], ids=["plainly", "from a signal handler"])
def test_a_forked_worker_that_ends_with__exit_loses_nothing(tracer, hangs):
    assert tracer.run("job", "worker", hangs).stderr == ""
    tracer.assert_complete(operations=20)


def test_a_cancelled_thread_leaves_no_open_call(plain):
    assert plain.run("job", "cancel", 10).stderr == ""
    plain.assert_complete()
    assert not plain.events().of("unfinished")


def test_a_thread_may_launch_for_one_that_holds_locks_beside_dlopen_and_fork(plain):
    job = plain.run("job", "training", 200, PLUGIN=plain.standin / "constructor.so")
    assert job.stderr == ""
    plain.assert_complete(operations=200 * 20)


@pytest.mark.parametrize("mode", ["full", "calls"])
def test_exit_while_threads_launch(tracer, mode):
    with tracer.start("job", "busy", 4, 100_000, CUDALAT_MODE=mode) as job:
        tracer.await_report(lambda report: report["totals"]["calls"] > 1000)
        assert tracer.finish(job, OWN_STATUS).stderr == ""
    assert tracer.report()["processes"][0]["clean_end"]


@pytest.mark.alone
def test_no_thread_calls_a_runtime_that_is_being_destroyed(plain):
    with plain.start("runtime13", STANDIN_UNLOAD_MS=50, LD_PRELOAD=plain.untraced) as job:
        assert "while its destructor ran" in plain.finish(job, -signal.SIGABRT).stderr
    assert plain.run("runtime13", STANDIN_UNLOAD_MS=50).stderr == ""


def test_a_slow_exit_handler_of_the_job_costs_the_trace_nothing(plain):
    # Once NVML has started, a handler of ours runs before the job's, and another after it.
    libraries = f"{plain.standin}:{plain.standin / 'nvml'}"
    with plain.start(
        "job", "slow_exit", LD_LIBRARY_PATH=libraries, STANDIN_NVML_INIT_MS=200
    ) as job:
        assert "listed\n" in job.stdout
        plain.finish(job)
    assert plain.report()["processes"][0]["clean_end"]
    plain.assert_complete(operations=1500)


def test_exit_while_the_job_holds_the_lock_of_malloc(plain):
    # free() takes the lock only for a larger block that its cache has no room for. The long name
    # makes such a block of ours, and the stack cache keeps pthread_join() from freeing glibc's.
    tunables = "glibc.malloc.tcache_count=0:glibc.pthread.stack_cache_size=1000000000"
    program = plain.folder / ("long" * 25)
    program.symlink_to(plain.standin / "job")
    settings = {"CUDALAT_MODE": "calls", "GLIBC_TUNABLES": tunables, "STANDIN_COUNTS": None}
    plain.run(program, "exit_in_malloc", status=OWN_STATUS, **settings)
    assert plain.report()["processes"][0]["clean_end"]


def test_exit_with_an_endless_kernel(tracer):
    assert tracer.run("job", "endless", 0, status=OWN_STATUS).stderr == ""
    totals = tracer.report()["totals"]
    assert (totals["paired"], totals["bad_timestamps"]) == (101, 1)


@pytest.mark.parametrize(("faults", "resets"), [(1, 0), (0, 1), (1, 1)])
def test_exit_after_a_device_fault_or_reset(tracer, faults, resets):
    assert tracer.run("job", "reset", faults, resets, status=OWN_STATUS).stderr == ""
    report = tracer.report()
    totals = report["totals"]
    assert totals["paired"] == totals["operations"] == 100 + faults + 100 * resets
    assert totals["bad_timestamps"] == totals["failed"] == faults
    assert report["processes"][0]["clean_end"]


def test_a_privileged_program_ignores_the_settings(plain):
    """The loader refuses such a program a preload, so this one links the library."""
    groups = {1} if os.getuid() == 0 else set(os.getgroups()) - {os.getgid()}
    if not groups or os.statvfs(plain.folder).f_flag & os.ST_NOSUID:
        pytest.skip("a setgid program needs root or a second group, and no nosuid mount")
    program = plain.folder / "privileged"
    objects = (ROOT / plain.build / "obj/test/standin/jobs").glob("*.o")
    libraries = [plain.library, plain.standin / "libcuda.so.1"]
    paths = [f"-Wl,-rpath,{library.parent}" for library in libraries]
    compiler = os.environ.get("CC", "cc")
    subprocess.check_call(
        [compiler, *objects, "-Wl,--no-as-needed", *libraries, *paths, "-pthread", "-o", program]
    )
    plain.run(program, "ticks", 100, LD_PRELOAD=None)
    plain.assert_complete()

    os.chown(program, -1, min(groups))
    program.chmod(0o2755)
    before = set(plain.folder.iterdir())
    job = plain.run(program, "ticks", 100, LD_PRELOAD=None, CUDALAT_MODE="mistyped")
    assert job.stderr == "" and plain.driver_counts()["operations"] == 200
    assert set(plain.folder.iterdir()) == before and len(list(plain.trace.iterdir())) == 1
