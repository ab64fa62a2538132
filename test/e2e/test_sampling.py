"""What the samples of stalled threads say."""

import shutil
import signal
import sys
import time

import pytest
from attaching import X86_ONLY, await_true, expect
from findings import line_with
from paths import BUILD, ROOT
from samples import FLAG, ROLE, SENSE, STATE, WAIT, Samples, needs_signal, usual, windows
from test_python import VERSIONS, installed
from threads import thread_names
from tracing import MS, Tracer, wait_until

pytestmark = pytest.mark.alone

SCRIPT = ROOT / "test/sample/stalls.py"
ROOTS = ("plant", "scenario_every_stall", "main", "_start")
# These may or may not be inlined.
HELPERS = {"pause_for", "compute_for", "spin", "cpu_ns", "clock_ns", "finish_reading"}


def record(factory, build, *command):
    tracer = Tracer(build, factory.mktemp("sampling"))
    stalls = dict(windows(tracer.run(*command, CUDALAT_MODE="calls").stdout))
    return Samples(tracer), stalls


@pytest.fixture(scope="module", params=["sample-job", "sample-job-fp", "sample-job-asan"])
def native(request, tmp_path_factory):
    build = BUILD / "asan" if "asan" in request.param else BUILD
    return record(tmp_path_factory, build, request.param.removesuffix("-asan"), "every_stall", 80)


def own_frames(found, sample):
    return tuple(name for name in found.native(sample) if name not in HELPERS)


@pytest.mark.parametrize(
    ("stall", "wait", "call", "target"),
    [
        ("sleeps", WAIT.time, "clock_nanosleep", ""),
        ("sleeps_after_alloca", WAIT.time, "clock_nanosleep", ""),
        ("reads_pipe", WAIT.pipe, "read", "pipe:["),
        ("polls_socket", WAIT.socket, "poll", "socket:["),
        ("selects_terminal", WAIT.terminal, "select", "/dev/pts/"),
        ("epolls_socket", WAIT.socket, "epoll_", "socket:["),
        ("awaits_semaphore", WAIT.futex, "futex", ""),
        ("joins", WAIT.thread, "futex", ""),
        ("locks_mutex", WAIT.mutex, "futex", ""),
        ("locks_rwlock", WAIT.mutex, "futex", ""),
        ("locks_file", WAIT.file_lock, "flock", "/the-lock"),
        ("awaits_child", WAIT.child, "wait4", ""),
    ],
)
def test_a_sleeping_thread(native, stall, wait, call, target):
    found, stalls = native
    samples = found.during(stalls[stall])
    assert usual(samples, lambda sample: sample.wait) == wait
    sample = [sample for sample in samples if sample.wait == wait][-1]
    assert call in sample.system_call
    assert target in sample.target
    assert sample.state == STATE.sleeping
    assert bool(sample.flags & FLAG.timed) == stall.startswith(("sleeps", "polls"))
    assert not sample.flags & (FLAG.cut | FLAG.in_call)
    assert own_frames(found, sample) == (stall, *ROOTS)


def test_the_samples_of_a_stall_cover_it_from_the_last_call_on(native):
    found, stalls = native
    samples = found.during(stalls["sleeps"])
    since_ns = max(call.exit_ns for call in found.all("call") if call.exit_ns < samples[0].at_ns)
    samples = [s for s in found.all("sample", since_ns=since_ns) if not s.flags & FLAG.early]
    assert [s.start_ns for s in samples] == [since_ns, *(s.at_ns for s in samples[:-1])]
    assert len(samples) < 30


def test_a_stack_through_a_signal_handler(native):
    found, stalls = native
    frames = usual(found.during(stalls["raises"]), lambda sample: own_frames(found, sample))
    assert frames == ("sleeps_in_handler", "raises", *ROOTS)


def test_a_slow_call(native):
    found, stalls = native
    samples = found.during(stalls["calls_slowly"])
    call = max(found.all("call", kernel=1), key=lambda call: call.exit_ns - call.enter_ns)
    assert usual(samples, lambda s: (s.flags & FLAG.in_call, s.since_ns)) == (1, call.enter_ns)


@pytest.mark.parametrize(
    ("stall", "flag"),
    [("computes", 0), ("computes_with_buffer", 0), ("reads_zeros", FLAG.in_kernel)],
)
def test_a_running_thread(native, stall, flag):
    found, stalls = native
    samples = found.during(stalls[stall])
    assert usual(samples, lambda sample: (sample.state, sample.wait)) == (STATE.running, WAIT.none)
    needs_signal(found)
    samples = [sample for sample in samples if sample.stack]
    assert usual(samples, lambda sample: own_frames(found, sample)) == (stall, *ROOTS)
    assert usual(samples, lambda sample: sample.flags) == flag


def test_the_owner_of_a_lock_and_of_the_one_that_it_waits_for(native):
    found, stalls = native
    index, last = [
        (index, sample)
        for index, sample in enumerate(found.samples)
        if sample.name == "inner (owner)" and sample.at_ns < stalls["locks_mutex"][1]
    ][-2]
    victim, first = found.samples[index - 2 : index]
    assert (victim.owner, first.owner, last.owner) == (first.tid, last.tid, 0)
    assert {(s.role, s.victim, s.at_ns) for s in (first, last)} == {
        (ROLE.lock_owner, victim.tid, victim.at_ns)
    }
    assert own_frames(found, first) == ("waits_with_outer",)
    needs_signal(found)
    assert ("computes_with_inner",) in {
        own_frames(found, sample) for sample in found.all("sample", tid=last.tid)
    }


def test_the_writer_of_a_rwlock(native):
    found, stalls = native
    owners = found.during(stalls["locks_rwlock"], ROLE.lock_owner)
    assert usual(owners, lambda sample: own_frames(found, sample)) == ("sleeps_as_writer",)


def test_a_deadlock_is_in_the_trace_after_a_kill(plain):
    with plain.start("sample-job", "deadlocks") as job:
        plain.await_ready(job)
        wait_until(lambda: Samples(plain).all("sample", role=ROLE.lock_owner, wait=WAIT.mutex))
    found = Samples(plain)
    # The kill may have come between a sample and that of its owner.
    last = max(i for i, sample in enumerate(found.samples) if sample.role == ROLE.lock_owner)
    victim, owner = found.samples[last - 1 : last + 1]
    assert (victim.owner, owner.owner) == (owner.tid, victim.tid)
    assert found.native(owner) == ("locks_inner_first",)


def test_a_stop(plain):
    with plain.start("sample-job", "stalls_on_request", 1) as job:
        plain.await_ready(job)
        time.sleep(0.3)
        start_ns = time.monotonic_ns()
        job.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        job.send_signal(signal.SIGCONT)
        end_ns = time.monotonic_ns()
        (stop,) = wait_until(lambda: Samples(plain).all("stop", by_kernel=1))
    assert start_ns - 100 * MS < stop.start_ns < stop.end_ns < end_ns + 100 * MS
    assert stop.end_ns - stop.start_ns > 250 * MS


def test_a_slow_fork_is_no_stop(plain):
    plain.run("sample-job", "forks_slowly", CUDALAT_MODE="calls")
    found = Samples(plain)
    assert found.samples and not found.all("stop", by_kernel=1)


def stall_on_request(job):
    print(file=job.stdin, flush=True)
    stalls = dict(windows(job.stdout.readline() + job.stdout.readline()))
    expect(job, "done")
    return stalls


@X86_ONLY
@pytest.mark.parametrize("kind", ["injected", "off", "calls", "light", "full"])
def test_after_each_attach(attacher, kind):
    is_dormant = kind in ("injected", "off")
    with attacher.start("sample-job", "stalls_on_request", 80, **attacher.settings(kind)) as job:
        attacher.await_ready(job)
        for _ in range(2):
            start_ns = time.monotonic_ns()
            with attacher.attached(job.pid, "--no-report", "--force"):
                # The sampler's trial of the timers, and a silence that began before the recording.
                time.sleep(0.3)
                stalls = stall_on_request(job)
            found = Samples(attacher)
            found.assert_placed(stalls)
            if is_dormant:
                assert min(sample.since_ns for sample in found.samples) > start_ns
                await_true(lambda: "cudalat-sample" not in thread_names(job.pid))
            shutil.rmtree(attacher.trace)
        attacher.finish(job)


@pytest.fixture(scope="module", params=[*VERSIONS, "system-asan"])
def python(request, tmp_path_factory):
    build = BUILD / "asan" if "asan" in request.param else BUILD
    program = sys.executable if "system" in request.param else installed(request.param)
    if not program:
        pytest.skip(f"Python {request.param} needs micromamba and a way to reach conda-forge")
    return record(tmp_path_factory, build, program, SCRIPT, "every_stall")


def at(function, words):
    return function, line_with(SCRIPT, words)


def test_the_line_of_a_sleeping_python_thread(python):
    found, stalls = python
    samples = [sample for sample in found.during(stalls["sleeps"]) if sample.wait == WAIT.time]
    assert usual(samples, found.python)[:2] == (at("sleeps", "# asleep"), at("plant", "  stall()"))
    assert found.stacks["frame", samples[-1].stack]
    frames = usual(found.during(stalls["awaits_queue"]), found.python)
    assert frames[2] == at("awaits_queue", "# on a queue")


def test_the_line_of_a_running_python_thread(python):
    found, stalls = python
    frames = usual(found.during(stalls["computes"]), found.python)
    assert frames[0] in (at("computes", "in the head"), at("computes", "in the body"))
    assert [function for function, _ in frames[1:]] == ["plant", "every_stall", "<module>"]


def test_both_stacks_of_a_python_thread_that_runs_native_code(python):
    found, stalls = python
    needs_signal(found)
    samples = [
        s for s in found.during(stalls["computes_natively"]) if found.stacks["frame", s.stack]
    ]
    assert usual(samples, found.python)[0] == at("computes_natively", "# in C")


def test_the_holder_of_the_gil(python, request):
    found, stalls = python
    assert found.obstacle(SENSE.gil) is None
    waits = [sample for sample in found.during(stalls["awaits_gil"]) if sample.wait == WAIT.gil]
    if request.node.callspec.id.endswith("t"):
        assert not waits
        return
    holders = found.during(stalls["awaits_gil"], ROLE.gil_holder)
    assert usual(waits, found.python)[0] == at("awaits_gil", "# wakes without")
    assert usual(holders, found.python)[0] == at("hog", "# with the GIL")
    assert usual(holders, lambda s: (s.tid, s.flags & FLAG.holds_gil)) == (
        usual(waits, lambda sample: sample.owner),
        FLAG.holds_gil,
    )


@pytest.mark.parametrize(
    ("stall", "wait"),
    [
        ("loop_awaits_thread", WAIT.futex),
        ("loop_awaits_timer", WAIT.time),
        ("loop_watches_socket", WAIT.socket),
    ],
)
def test_the_socket_that_wakes_asyncio_is_no_input(python, stall, wait):
    found, stalls = python
    assert wait in {s.wait for s in found.during(stalls[stall]) if "poll" in s.system_call}


def test_a_poll_for_room_to_write_is_no_input(python):
    found, stalls = python
    calls = {sample.system_call for sample in found.during(stalls["sends_with_timeout"])}
    assert calls & {"write (poll)", "write (ppoll)"}


def test_the_python_line_that_waits_for_a_native_thread(python):
    found, stalls = python
    callers = found.during(stalls["awaits_native_thread"], ROLE.python_caller)
    assert usual(callers, found.python)[0] == at("awaits_native_thread", "# for native code")
    victim = found.all("sample", role=ROLE.stalled, tid=callers[-1].victim, wait=WAIT.time)[-1]
    assert "stall" in found.native(victim)
