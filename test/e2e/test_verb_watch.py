"""`cudalat watch` beside jobs on the stand-in driver."""

import contextlib
import fcntl
import os
import pty
import re
import signal
import socket
import subprocess
import termios
import time
from pathlib import Path

import pytest
from attaching import expect, tell
from paths import ROOT
from profiles import three_stalls
from tracing import MS, one_line
from watching import Watch, assert_agrees_with_report, await_true, total

STEERED = ("job", "steered", 2 * MS)
# The job's stalls take 300 ms, less any time for which their launch was preempted.
PLANTED_NS = 200 * MS


def order(job, letter):
    job.stdin.write(letter)
    job.stdin.flush()


@pytest.mark.alone
def test_a_process_from_its_start_to_its_end(tracer):
    tracer.trace.mkdir()
    with Watch(tracer.tool, "--hang", "2s", tracer.trace) as watch:
        with tracer.start(*STEERED, RANK=3) as job:
            tracer.await_ready(job)
            order(job, "d")
            stall = watch.await_event("stall", least_ns=PLANTED_NS, phase="delay")
            order(job, "h")
            hang = watch.await_event("hang")
            await_true(lambda: total(watch.metrics(), "cudalat_hung_processes", rank="3"))
            assert total(watch.metrics(), "cudalat_silent_seconds") >= 2
            order(job, "x")
            watch.await_event("resumed")
            tracer.finish(job)
        metrics = watch.final_metrics(1)
    others = [it for it in watch.events if it["event"] != "stall"]
    assert [it["event"] for it in others] == ["started", "hang", "resumed", "ended"]
    assert (watch.events[0], watch.events[-1]) == (others[0], others[-1])
    assert {(it["pid"], it["rank"], it["program"]) for it in watch.events} == {(job.pid, 3, "job")}
    assert all(abs(it["time_ns"] - time.time_ns()) < 600e9 for it in watch.events)
    assert hang["silent_ns"] >= 2e9 and others[-1]["clean_end"]
    assert "steered.c:" in hang["place"] and "pipe" in hang["threads"][0]["state"]

    report = tracer.report()
    (outlier,) = (it for it in report["outliers"] if it["end_ns"] == stall["end_ns"])
    assert outlier.keys() <= stall.keys()
    assert all(stall[key] == outlier[key] for key in ["lost_ns", "site", "step", "parts_ns"])
    assert len(watch.find("stall", end_ns=stall["end_ns"])) == 1
    assert_agrees_with_report(metrics, report)
    manual = (ROOT / "docs/live.md").read_text()
    keys = {key for it in watch.events for key in it} - outlier.keys() - {"seen_ns"}
    names = re.findall(r"^# TYPE (\w+)", watch.last_page, re.M)
    assert names and not [word for word in [*keys, *names] if f"`{word}`" not in manual]


def test_the_line_of_a_hang_says_where_the_thread_is(tracer):
    with tracer.start("sample-job", "deadlocks") as job:
        tracer.await_ready(job)
        command = [tracer.tool, "watch", "--hang", "2s", tracer.trace]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
            line = next(it for it in watch.stdout if " hang " in it)
            watch.terminate()
    place = r"scenario_deadlocks\(\) stalls\.c:\d+"
    assert re.search(f"waits for a mutex at {place}, in a deadlock with .*locks_inner_first", line)


@pytest.mark.alone
def test_a_job_with_nothing_to_do_does_not_hang_but_a_stopped_one_does(plain):
    plain.trace.mkdir()
    with (
        Watch(plain.tool, "--hang", "2s", plain.trace) as watch,
        plain.start(*STEERED, RANK=0) as idle,
        plain.start(*STEERED, RANK=1) as stopped,
    ):
        plain.await_ready(idle)
        plain.await_ready(stopped)
        order(idle, "i")
        await_true(lambda: total(watch.metrics(), "cudalat_operations_total", rank="1"))
        stopped.send_signal(signal.SIGSTOP)
        assert "stopped growing" in watch.await_event("hang", rank=1)["evidence"]
        waiting = {"account": "waiting", "rank": "0"}
        await_true(lambda: total(watch.metrics(), "cudalat_gpu_seconds_total", **waiting) > 2)
        assert total(watch.metrics(), "cudalat_silent_seconds", rank="0") == 0
        # Nobody waits for it yet, so it stays as a zombie.
        os.kill(stopped.pid, signal.SIGKILL)
        assert not watch.await_event("ended", rank=1)["clean_end"]
        assert not watch.find("hang", rank=0) and not watch.find("ended", rank=0)


@pytest.mark.alone
def test_a_slow_start_is_no_hang(plain):
    plain.trace.mkdir()
    with Watch(plain.tool, "--hang", "1s", plain.trace) as watch:
        plain.run("job", "slow_start", 5)
        watch.await_event("ended")
        assert not watch.find("hang")


def test_a_job_that_is_killed_in_another_pid_namespace_ends(plain):
    unshare = ["unshare", "--fork", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("no right to make namespaces")
    plain.trace.mkdir()
    with (
        Watch(plain.tool, plain.trace) as watch,
        plain.start(*unshare, plain.standin / "job", *STEERED[1:]) as job,
    ):
        assert watch.await_event("started")["pid"] == 1
        await_true(lambda: total(watch.metrics(), "cudalat_processes"))
        assert not watch.find("ended")
        job.kill()
        watch.await_event("ended")


def test_text_has_a_line_for_each_stall_of_the_report(tracer):
    three_stalls(tracer.trace)
    stalls = [it for it in tracer.report()["outliers"] if it["role"] == "stall"]
    command = [tracer.tool, "watch", tracer.trace]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        lines = [watch.stdout.readline() for _ in range(len(stalls) + 2)]
        # As at the end of `cudalat watch | head`.
        watch.stdout.close()
        assert watch.wait(60) == 0
    assert [line.split()[1] for line in lines] == ["started", *["stall"] * len(stalls), "ended"]
    assert all(any(it["cause"] in line for line in lines) for it in stalls)


def test_slow_and_malformed_clients_hold_up_nobody(tracer):
    three_stalls(tracer.trace)
    with Watch(tracer.tool, tracer.trace) as watch, contextlib.ExitStack() as clients:

        def send(data):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", watch.port), 60))
            with contextlib.suppress(ConnectionError):
                client.sendall(data)
            return client

        whole = watch.final_metrics(1)
        assert b" 404 " in send(b"GET /other HTTP/1.0\r\n\r\n").recv(99)
        assert b" 405 " in send(b"POST /metrics HTTP/1.0\r\nContent-Length: 9\r\n\r\n").recv(99)
        send(bytes(range(256)) * 50)
        send(b"GET /" + b"x" * 200_000)
        # One never reads its answers, and more than there is room for never finish asking.
        send(b"GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n" * 500)
        slow = [send(b"GET /metrics HTTP/1.1\r\nHo") for _ in range(300)]
        assert watch.metrics() == whole
        with contextlib.suppress(ConnectionError):
            assert slow[0].recv(1) == b""


def test_the_metrics_say_when_nobody_reads_the_output(plain):
    plain.trace.mkdir()
    with Watch(plain.tool, plain.trace) as watch:
        watch.page()
        fcntl.fcntl(watch.process.stdout, fcntl.F_SETPIPE_SZ, 4096)
        with watch.reading:
            for _ in range(8):
                plain.run("job", "late", 200, 200, 20 * MS)
            await_true(lambda: watch.behind_seconds() > 2)
        await_true(lambda: watch.behind_seconds() < 1)


def test_one_unreadable_trace_hides_no_other(plain):
    plain.run("job", "ticks", 100)
    (plain.trace / "a-newer").mkdir()
    (plain.trace / "a-newer/metadata").write_text("cudalat_format = 99;")
    with Watch(plain.tool, plain.trace) as watch:
        watch.final_metrics(1)
    assert watch.said.count("trace format 99") == 1
    assert "trace format 99" in plain.cudalat("watch", plain.trace / "a-newer", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["watch", "missing"], "No such file"),
        (["watch", "--hang", "10ms", "."], "under 1s"),
        (["watch", "--over", "long", "."], "not a duration"),
        (["watch", "--listen", "127.0.0.1", "."], "is not such as"),
        (["watch", "--listen", "127.0.0.1:70000", "."], "is not such as"),
        (["top", "."], "needs a terminal"),
    ],
)
def test_bad_input(tracer, arguments, words):
    assert words in one_line(tracer.cudalat(*arguments, status=2).stderr)


def test_a_port_that_is_taken(tracer):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        place = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "in use" in tracer.cudalat("watch", "--listen", place, ".", status=2).stderr


@pytest.mark.alone
def test_attach_tells_of_a_stall_while_it_records(attacher):
    with attacher.start(*STEERED, **attacher.settings("off")) as job:
        expect(job, "ready")
        with attacher.attached(job.pid, "--duration", "60s") as tool:
            attacher.await_paired(300)
            order(job, "d")
            lines = iter(tool.stderr.readline, "")
            assert any(
                re.search(rf" stall +pid {job.pid}  ([2-9]\d\d\.\d m|[\d.]+ )s", it) for it in lines
            )
        assert "stalls" in tool.result.stdout


@contextlib.contextmanager
def full_pipe():
    """The end to write to. Its reader is there, but never reads."""
    ends = os.pipe()
    os.write(ends[1], bytes(fcntl.fcntl(ends[1], fcntl.F_GETPIPE_SZ)))
    with open(ends[0]), open(ends[1], "w") as pipe:
        yield pipe


def is_writing(pid, descriptor):
    """Whether it sleeps in a system call on that descriptor."""
    return Path(f"/proc/{pid}/syscall").read_text().split()[1:2] == [hex(descriptor)]


@pytest.mark.parametrize("view", ["watch", "top"])
def test_a_signal_ends_a_view_whose_output_is_stuck(plain, view):
    three_stalls(plain.trace)
    keyboard, screen = pty.openpty()
    termios.tcflow(screen, termios.TCOOFF)
    with open(keyboard), open(screen), full_pipe() as pipe:
        output = pipe if view == "watch" else screen
        files = {"stdin": screen, "stdout": output, "env": os.environ | {"TERM": "vt100"}}
        process = subprocess.Popen([plain.tool, view, plain.trace], **files)
        try:
            await_true(lambda: is_writing(process.pid, 1))
            process.terminate()
            assert process.wait(30) == -signal.SIGPIPE
        finally:
            process.kill()


def test_a_signal_ends_attach_in_order_while_its_output_is_stuck(attacher):
    with attacher.job("off", "serve", 1) as job, full_pipe() as pipe:
        command = [attacher.tool, "attach", "--no-report", "-o", attacher.trace, str(job.pid)]
        tool = subprocess.Popen(command, stderr=pipe)
        try:
            await_true(lambda: is_writing(tool.pid, 2))
            tell(job, "s", "stalled")
            tool.terminate()
            assert tool.wait(30) == 0
        finally:
            tool.kill()
        attacher.assert_intact(job)
    attacher.assert_stall_named()
