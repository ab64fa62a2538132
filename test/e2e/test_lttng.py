"""The library's tracepoints under Debian's LTTng daemons, and the tool on their traces."""

import json
import os
import signal
import subprocess
import sys

import pytest
import reading
from lttng_daemons import relay_daemon, session_daemon
from reading import read, refusal
from tracing import delays

LATE_NS = 50_000_000
LATE_JOB = ("job", "late", 300, 300, LATE_NS)
LATE_JOB_LAUNCHES = 602


@pytest.fixture
def host():
    with session_daemon() as host:
        yield host


def report(tracer, *arguments):
    return json.loads(tracer.cudalat("report", "--json", "--top", 0, *arguments).stdout)


def resume(job):
    job.stdin.write("\n")
    job.stdin.flush()


def test_auto_gives_the_same_events_and_report_as_the_files(tracer, host):
    host.begin()
    assert tracer.run(*LATE_JOB, CUDALAT_SINK="auto", **host.variables).stderr == ""
    host.end()
    from_lttng, from_files = read(tracer.build, host.trace), read(tracer.build, tracer.trace)
    assert len(from_lttng.of("operation", flags=reading.PAIRED)) == LATE_JOB_LAUNCHES
    assert from_lttng == from_files
    ours, theirs = report(tracer, tracer.trace), report(tracer, host.trace)
    assert any(outlier["name"] == "late()" for outlier in theirs["outliers"])
    for key in ("totals", "apis", "causes", "outliers"):
        assert theirs[key] == ours[key]
    exports = [
        tracer.cudalat("export", "--csv", path).stdout for path in (tracer.trace, host.trace)
    ]
    assert exports[0] == exports[1] and len(exports[0].splitlines()) == 1 + LATE_JOB_LAUNCHES


def test_sink_lttng_writes_no_files_and_sink_file_no_tracepoints(tracer, host):
    host.begin()
    pids = [
        tracer.run("job", "ticks", count, CUDALAT_SINK="lttng", **host.variables).pid
        for count in (10, 20)
    ]
    assert not tracer.trace.exists()
    tracer.run("job", "ticks", 40, CUDALAT_SINK="file", **host.variables)
    host.end()
    assert set(read(tracer.build, host.trace).of("process").column("process_id")) == set(pids)
    assert report(tracer, host.trace)["totals"]["paired"] == 30


def test_filter_on_queue_ns_keeps_only_the_late_launches(tracer, host):
    host.begin("cudalat:*", f"--filter=queue_ns >= {LATE_NS // 2}")
    job = tracer.run(*LATE_JOB, CUDALAT_SINK="auto", **host.variables)
    host.end()
    everything = read(tracer.build, tracer.trace).of("operation")
    late = [work for work in everything if work["queue_ns"] >= LATE_NS // 2]
    found = read(tracer.build, host.trace)
    assert 0 < len(late) < len(everything) and found.of("operation") == late
    assert found[0]["process_id"] == job.pid and not found.of("call")
    assert found.sees(reading.SENSE_DEVICE_TIMES) and not found.sees(reading.SENSE_ORDERING)
    assert report(tracer, host.trace)["totals"]["operations"] == len(late)


def test_events_that_were_not_enabled_are_unseen(tracer, host):
    host.begin("cudalat:*", "--exclude=cudalat:operation,cudalat:progress,cudalat:thread_time")
    tracer.run("job", "ticks", 3000, CUDALAT_SINK="lttng", **host.variables)
    host.end()
    found = read(tracer.build, host.trace)
    assert found.sees(reading.SENSE_ORDERING) and len(found.of("progress")) >= 3
    assert not found.sees(reading.SENSE_DEVICE_TIMES) and not found.sees(reading.SENSE_THREAD_TIMES)
    assert report(tracer, host.trace)["totals"]["calls"] == len(found.of("call")) > 3000


def test_rotated_session_is_one_process(tracer, host):
    host.begin()
    with tracer.start("job", "pause", 100, 200, CUDALAT_SINK="lttng", **host.variables) as job:
        assert job.stdout.readline() == "ready\n"
        host.lttng("rotate")
        tracer.finish(job)
    host.end()
    assert len(list(host.trace.glob("archives/*"))) == 2
    totals = report(tracer, host.trace)["totals"]
    assert (totals["processes"], totals["paired"]) == (1, 300)


def test_daemon_that_stops_midway_costs_only_events_which_are_counted(tracer, host):
    host.begin(buffers=["--subbuf-size=4096", "--num-subbuf=2"])
    with tracer.start("job", "pause", 0, 5000, CUDALAT_SINK="auto", **host.variables) as job:
        assert job.stdout.readline() == "ready\n"
        os.killpg(host.daemon.pid, signal.SIGSTOP)
        tracer.finish(job)
        os.killpg(host.daemon.pid, signal.SIGCONT)
    host.end()
    found, written = read(tracer.build, host.trace), read(tracer.build, tracer.trace)
    losses = found.of("loss", kind=reading.LOSS_OUTPUT)
    # If every watermark was discarded, the reader closes the trace with one of its own.
    added = [event for event in found.of("progress") if event not in written]
    assert not added or added == found.of("progress") == [found[-1]]
    kept = len(found) - len(losses) - len(added)
    assert kept + sum(losses.column("count")) == len(written) > len(found)
    assert report(tracer, host.trace)["totals"]["dropped"] > 5000
    tracer.assert_complete(5000)


@pytest.mark.parametrize("sink", ["auto", "lttng"])
def test_daemon_that_is_stopped_from_the_start_leaves_the_job_running(tracer, host, sink):
    host.begin()
    os.killpg(host.daemon.pid, signal.SIGSTOP)
    tracer.run("job", "ticks", 1000, CUDALAT_SINK=sink, LTTNG_HOME=host.home)
    assert tracer.driver_counts()["operations"] == 1000
    if sink == "auto":
        tracer.assert_complete(1000)


CLOSING_JOB = """
import ctypes, os, time
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
def work():
    for _ in range(2000):
        assert cuda.cuCtxSynchronize() == 0
    time.sleep(0.1)
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
work()
os.closerange(3, 65536)
files = [os.open(f"own-{i}", os.O_RDWR | os.O_CREAT) for i in range(200)]
work()
print("ready", flush=True)
input()
work()
# C's streams are flushed only after the destructors of all libraries have run.
libc = ctypes.CDLL(None)
libc.fdopen.restype = ctypes.c_void_p
for file in files:
    libc.fputs(b"mine", ctypes.c_void_p(libc.fdopen(file, b"w")))
"""


@pytest.mark.parametrize("session_ends_first", [True, False])
def test_job_that_closes_all_descriptors_keeps_its_files_clean(tracer, host, session_ends_first):
    # Small, so that they fill, which makes LTTng-UST write to a descriptor.
    host.begin(buffers=["--subbuf-size=4096", "--num-subbuf=256"])
    options = {"CUDALAT_SINK": "auto", **host.variables}
    with tracer.start(sys.executable, "-c", CLOSING_JOB, **options) as job:
        assert job.stdout.readline() == "ready\n"
        if session_ends_first:
            host.end()
        resume(job)
        tracer.finish(job)
    assert [path.read_bytes() for path in tracer.folder.glob("own-*")] == [b"mine"] * 200
    assert tracer.apis()["cuCtxSynchronize"] == 6000


def as_host(name):
    """A command's prefix that gives it a host name of its own, where namespaces are allowed."""
    prefix = ["unshare", "--uts"] + (["--map-root-user"] if os.geteuid() else [])
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        return []
    return [*prefix, "sh", "-c", f'hostname {name} && exec "$@"', "-"]


def test_three_hosts_through_a_relay_give_one_report(tracer):
    names = []
    with relay_daemon() as (url, traces):
        for rank in range(3):
            prefix = as_host(f"node{rank}")
            names.append(f"node{rank}" if prefix else os.uname().nodename)
            with session_daemon() as host:
                host.begin(create=[f"--set-url={url}"])
                job = [tracer.standin / "job", "late", 100 << rank, 0, LATE_NS * 10 * (rank == 1)]
                tracer.run(*prefix, *job, CUDALAT_SINK="lttng", RANK=rank, **host.variables)
                host.end()
        found = report(tracer, traces)
    assert sorted((row["rank"], row["host"]) for row in found["processes"]) == [*enumerate(names)]
    assert (found["totals"]["paired"], found["totals"]["dropped"]) == (706, 0)
    late = [row for row in delays(found) if row["delay_ns"] >= LATE_NS * 9]
    assert [(row["name"], row["rank"]) for row in late] == [("late()", 1)]


def test_cut_off_stream_gives_its_whole_packets(tracer, host, monkeypatch):
    host.begin(buffers=["--subbuf-size=4096", "--num-subbuf=256"])
    tracer.run("job", "ticks", 2000, CUDALAT_SINK="lttng", **host.variables)
    host.end()
    whole = read(tracer.build, host.trace)
    stream = max(host.trace.rglob("cuda_*"), key=lambda path: path.stat().st_size)
    os.truncate(stream, stream.stat().st_size - 5000)
    (scratch := tracer.folder / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    found = read(tracer.build, host.trace)
    assert f"{stream.name} is cut off" in found.one("loss", kind=reading.LOSS_DAMAGE)["reason"]
    # Two packets cannot hold more.
    assert len(whole) - 2 * 4096 // 20 < len(found) <= len(whole)
    assert all(work in whole for work in found.of("operation")[::50])
    assert f"{stream.name} is cut off" in " ".join(report(tracer, host.trace)["warnings"])
    assert not any(scratch.iterdir())


def test_fields_may_come_and_go_but_a_foreign_trace_gets_one_line(tracer, host):
    host.begin()
    tracer.run("job", "ticks", 100, CUDALAT_SINK="lttng", **host.variables)
    host.end()
    (metadata,) = host.trace.rglob("metadata")
    original, whole = metadata.read_bytes(), read(tracer.build, host.trace)
    metadata.write_bytes(original.replace(b'"cudalat:', b'"another:'))
    assert "holds no cudalat events" in refusal(tracer.build, host.trace)
    metadata.write_bytes(original.replace(b"_instance;", b"_anything;"))
    assert "lacks cudalat's field `instance`" in refusal(tracer.build, host.trace)
    # To this release, a field and an event are unknown, and another field is missing.
    changed = original.replace(b"queue_ns", b"other_ns").replace(b":context", b":unknown")
    metadata.write_bytes(changed)
    found = read(tracer.build, host.trace)
    assert found.of("operation") == [work | {"queue_ns": 0} for work in whole.of("operation")]
    assert any(whole.of("operation").column("queue_ns"))
    assert whole.of("context") and not found.of("context")
    metadata.write_bytes(original[:5000])
    assert "cut off or damaged" in refusal(tracer.build, host.trace)
