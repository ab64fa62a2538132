"""Both kinds of attach, and what the job is left with."""

import contextlib
import operator
import os
import pty
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from attaching import (
    BRIEFLY,
    X86_ONLY,
    Attacher,
    await_true,
    expect,
    is_dormant,
    tell,
)
from paths import BUILD
from threads import thread_names

pytestmark = X86_ONLY

SLEEPS = ["read", "poll", "select", "nanosleep", "futex", "epoll"]
RESTART_SYSCALL = "219"
# Only a copy that happened to be slow is asked about, and so gets this flag.
PAGEABLE = 1 << 6


def sleeping_call(pid):
    return Path(f"/proc/{pid}/syscall").read_text().split()[0]


def wake(attacher, job):
    """Ends the scenario `asleep`, once it is."""

    def has_ended():
        job.send_signal(signal.SIGUSR1)
        with contextlib.suppress(subprocess.TimeoutExpired):
            job.wait(1)
        return job.returncode is not None

    await_true(lambda: sleeping_call(job.pid) not in ("running", "-1"))
    # That may have been a sleep of the injected code, and a signal just before its own ends none.
    await_true(has_ended)
    attacher.assert_intact(job)


@pytest.mark.parametrize("kind", ["injected", "off", "calls", "full"])
def test_names_a_stall_and_prints_the_report(build, tmp_path, kind):
    attacher = Attacher(build, tmp_path)
    with attacher.job(kind, "serve", 1) as job:
        with attacher.attached(job.pid) as tool:
            tell(job, "s", "stalled")
        attacher.assert_intact(job)
    assert "queue-full" in tool.result.stdout
    stall = attacher.assert_stall_named()
    assert "launch_stalled" in attacher.cudalat("explain", stall["id"], attacher.trace).stdout
    assert not list(attacher.trace.glob("*/modules"))
    assert (tmp_path / "own").exists() == (kind in ("calls", "full"))


def test_a_detach_collects_the_records_that_work_in_flight_withholds(attacher):
    with attacher.job("full", "obedient") as job:
        with attacher.attached(job.pid, "--no-report"):
            tell(job, "l", "done")
        attacher.assert_intact(job)
    assert attacher.report()["totals"]["paired"] == 101


def test_the_jobs_own_trace_misses_nothing(attacher):
    with attacher.job("full", "serve", 2) as job:
        for _ in range(2):
            with attacher.attached(job.pid, "--no-report"):
                tell(job, "s", "stalled")
        attacher.assert_intact(job)
    assert [o["cause"] for o in attacher.report()["outliers"]].count("queue-full") == 2
    attacher.trace = attacher.folder / "own"
    totals = attacher.report()["totals"]
    assert totals["paired"] == totals["operations"] == attacher.driver_counts()["operations"]


@pytest.mark.parametrize("kind", ["injected", "off"])
def test_mode_calls_has_no_device_times(attacher, kind):
    with attacher.job(kind, "serve", 1) as job:
        with attacher.attached(job.pid, "--mode", "calls"):
            tell(job, "s", "stalled")
        attacher.assert_intact(job)
    assert attacher.report()["totals"]["operations"] == 0
    assert attacher.apis()["cuLaunchKernel"] > 0


def record_every_call(folder, program, kind):
    attacher = Attacher(BUILD, folder)
    with attacher.start(program, "all", 0, 1, **attacher.settings(kind)) as job:
        expect(job, "ready")
        with attacher.attached(job.pid, "--no-report") as tool:
            attacher.finish(job)
            attacher.finish(tool)
    events = attacher.events()
    apis = {api["id"]: api["name"] for api in events.of("api")}
    kernels = {kernel["id"]: kernel["name"] for kernel in events.of("kernel")}
    streams = {stream["id"]: stream["kind"] for stream in events.of("stream")}
    calls = [
        (
            apis[call["api"]],
            call["flags"] & ~PAGEABLE,
            kernels.get(call["kernel"]),
            streams.get(call["stream"]),
        )
        for call in events.of("call")
        # Only a hook can wrap a host function, and so time it.
        if apis[call["api"]] not in ("cuLaunchHostFunc", "cuStreamAddCallback")
    ]
    return calls, [(row["api"], row["name"], row["size"]) for row in attacher.operations()]


@pytest.mark.parametrize("program", ["every_call", "every_call_per_thread"])
def test_callbacks_record_what_hooks_do(tmp_path_factory, program):
    calls, operations = record_every_call(tmp_path_factory.mktemp("off"), program, "off")
    assert len(calls) > 90 and len(operations) > 30
    injected = record_every_call(tmp_path_factory.mktemp("injected"), program, "injected")
    assert injected == (calls, operations)


def cycle_200_times(folder, kind):
    attacher = Attacher(BUILD, folder)

    def holdings():
        ours = [name for name in thread_names(job.pid) if name != "job"]
        return len(ours), len(os.listdir(f"/proc/{job.pid}/fd"))

    def resident_pages():
        return int(Path(f"/proc/{job.pid}/statm").read_text().split()[1])

    with attacher.job(kind, "serve", 4) as job:
        for cycle in range(200):
            attacher.attach(job.pid, *BRIEFLY, "--force")
            if cycle == 20:
                before, pages = holdings(), resident_pages()
        await_true(lambda: all(map(operator.le, holdings(), before)))
        assert resident_pages() < pages + 4096
        attacher.assert_intact(job)
    assert len(list(attacher.trace.iterdir())) == 200
    assert attacher.report()["totals"]["paired"] > 0


def test_200_cycles_change_and_leak_nothing(tmp_path_factory):
    """Both kinds side by side, since a cycle is mostly waiting."""
    kinds = ["injected", "off"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(cycle_200_times, [tmp_path_factory.mktemp(kind) for kind in kinds], kinds))


def test_injects_into_many_busy_jobs(attacher):
    for _ in range(25):
        with attacher.job("injected", "serve", 4) as job:
            attacher.attach(job.pid, *BRIEFLY)
            attacher.assert_intact(job)


@pytest.mark.parametrize("kind", ["injected", "off"])
def test_a_launch_held_up_across_the_detach_costs_the_others_no_records(attacher, kind):
    with attacher.job(kind, "one_then_many", STANDIN_HOLD_FIRST_LAUNCH_NS=100_000_000) as job:
        with attacher.attached(job.pid, "--no-report"):
            tell(job, "", "launched")
        attacher.assert_intact(job)
    totals = attacher.report()["totals"]
    assert totals["paired"] >= 100 and totals["missing"] == 0


@pytest.mark.parametrize("call", SLEEPS)
def test_an_interrupted_system_call_goes_on(attacher, call):
    with attacher.job("injected", "asleep", SLEEPS.index(call)) as job:
        attacher.attach(job.pid, *BRIEFLY)
        if call in ("poll", "nanosleep"):
            # The kernel's own restart, which keeps the deadline.
            await_true(lambda: sleeping_call(job.pid) == RESTART_SYSCALL)
        wake(attacher, job)


@pytest.mark.parametrize("call", ["poll", "futex"])
def test_the_job_survives_cudalat_killed_at_each_ptrace_call(attacher, call):
    for number in range(1, 300):
        inject = f"--inject=ptrace:signal=KILL:when={number}"
        strace = ["strace", "-qq", "-o", os.devnull, "--trace=ptrace", inject]
        with attacher.job("injected", "asleep", SLEEPS.index(call)) as job:
            with attacher.start_tool(job.pid, *BRIEFLY, under=strace) as tool:
                status = tool.wait()
            if number % 8 == 0:
                attacher.attach(job.pid, *BRIEFLY)
            wake(attacher, job)
        if status != -signal.SIGKILL:
            break
    assert status == 0 and number > 20


@pytest.mark.parametrize("kind", ["injected", "off"])
def test_recording_stops_when_cudalat_is_killed(attacher, kind):
    with attacher.job(kind, "serve", 2) as job:
        with attacher.attached(job.pid) as tool:
            await_true(lambda: not is_dormant(job.pid))
            tool.kill()
            tool.wait()
        await_true(lambda: is_dormant(job.pid))
        shutil.rmtree(attacher.trace)
        with attacher.attached(job.pid, "--force"):
            tell(job, "s", "stalled")
        attacher.assert_intact(job)
    attacher.assert_stall_named()


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_the_job_may_end_first(attacher, ending):
    with attacher.job("injected", "serve", 1) as job, attacher.attached(job.pid) as tool:
        tell(job, "s", "stalled")
        if ending == "exit":
            attacher.assert_intact(job)
        else:
            await_true(lambda: attacher.trace_bytes() > 200_000)
            job.kill()
        assert "ended early" in attacher.finish(tool).stderr
    assert attacher.report()["totals"]["calls"] > 0


def test_a_job_may_take_over_every_descriptor(attacher):
    with attacher.job("off", "serve", 1) as job:
        tell(job, "c", "closed")
        with attacher.attached(job.pid):
            tell(job, "c", "closed")
            tell(job, "s", "stalled")
        attacher.assert_intact(job)
    attacher.assert_stall_named()


def test_a_threads_id_stands_for_its_process(attacher):
    with attacher.job("off", "serve", 1) as job:
        thread = next(t for t in os.listdir(f"/proc/{job.pid}/task") if int(t) != job.pid)
        attacher.attach(thread, *BRIEFLY)
    assert list(attacher.trace.glob(f"attached-{job.pid}-*"))


def test_progress_shows_on_a_terminal(attacher):
    screen, terminal = pty.openpty()
    with attacher.job("off", "serve", 1) as job:
        attacher.attach(job.pid, "--duration", "300ms", "--no-report", stderr=terminal)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"\r\033[Kcudalat: 0 s, " in shown.read(4096)
