"""Nsight Systems exports, made here."""

import contextlib
import sqlite3

import reading
from reading import read, refusal

STRINGS = ["cudaLaunchKernel_v7000", "cudaEventRecord_v3020", "cudaStreamWaitEvent_v3020", "tick()"]
LAUNCH, RECORD, WAIT, TICK = range(4)


def process(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


def export(path, **tables):
    """Each table has only the columns that its rows name."""
    tables = {"StringIds": [{"id": i, "value": text} for i, text in enumerate(STRINGS)]} | tables
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        for name, rows in tables.items():
            database.execute(f"CREATE TABLE {name} ({', '.join(rows[0])})")
            places = ", ".join(f":{column}" for column in rows[0])
            database.executemany(f"INSERT INTO {name} VALUES ({places})", rows)
    return path


def call(pid, name, number):
    times = {"start": number * 100, "end": number * 100 + 10}
    return times | {"globalTid": process(pid, 9), "correlationId": number, "nameId": name}


def work(pid, number, queue_ns, **more):
    start = number * 100 + 10 + queue_ns
    where = {"globalPid": process(pid), "deviceId": 1, "contextId": 2, "streamId": 15}
    return {"start": start, "end": start + 5, "correlationId": number} | where | more


def test_processes_keep_their_own_correlations_and_gpus(build, tmp_path):
    path = export(
        tmp_path / "what? 100%.sqlite",
        CUPTI_ACTIVITY_KIND_RUNTIME=[call(pid, LAUNCH, 1) for pid in (5, 6)],
        CUPTI_ACTIVITY_KIND_KERNEL=[work(pid, 1, pid, demangledName=TICK) for pid in (6, 5)],
        CUPTI_ACTIVITY_KIND_GRAPH_TRACE=[work(5, 2, 0)],
        TARGET_INFO_GPU=[{"id": 3, "name": "Test GPU", "uuid": "abc", "smCount": 12}],
        TARGET_INFO_CUDA_DEVICE=[{"pid": 6, "gpuId": 3, "cudaId": 1}],
    )
    found = read(build, path)
    assert found.of("process").column("process_id") == [5, 6]
    assert found.of("operation", flags=reading.PAIRED).column("queue_ns") == [5, 6]
    assert found.one("operation", correlation=2)["source"] == 0
    assert found.of("device").column("uuid") == ["", "abc"]
    assert set(found.of("api").column("name")) == {"cudaLaunchKernel"}
    assert list(tmp_path.iterdir()) == [path]


def test_a_wait_finds_its_event_and_its_device_by_context(build, tmp_path):
    sync = {"globalPid": process(5), "deviceId": 0, "contextId": 2, "eventId": 4, "eventSyncId": 8}
    nvtx = {"globalTid": process(5, 9), "start": 50, "end": 250, "text": None, "textId": TICK}
    path = export(
        tmp_path / "report.sqlite",
        CUPTI_ACTIVITY_KIND_RUNTIME=[call(5, LAUNCH, 1), call(5, RECORD, 2), call(5, WAIT, 3)],
        CUPTI_ACTIVITY_KIND_KERNEL=[work(5, 1, 0)],
        CUPTI_ACTIVITY_KIND_CUDA_EVENT=[sync | {"correlationId": 2, "streamId": 15}],
        CUPTI_ACTIVITY_KIND_SYNCHRONIZATION=[sync | {"correlationId": 3, "streamId": 16}],
        NVTX_EVENTS=[nvtx | {"eventType": kind} for kind in (59, 60, 75)],
    )
    found = read(build, path)
    calls = [(call["stream"], call["value"]) for call in found.of("call")]
    assert calls == [(1, 0), (1, 4), (2, 4)]
    assert found.one("device")["id"] == 1
    marks = [reading.MARK_PUSH, reading.MARK_START, reading.MARK_POP, reading.MARK_END]
    assert found.of("mark").column("kind") == marks
    assert found.of("mark")[0]["text"] == "tick()"


def test_cut_off_export_gives_what_it_holds(build, tmp_path):
    path = export(
        tmp_path / "report.sqlite",
        CUPTI_ACTIVITY_KIND_RUNTIME=[call(5, LAUNCH, i) for i in range(1, 2001)],
        CUPTI_ACTIVITY_KIND_KERNEL=[work(5, i, 3) for i in range(1, 2001)],
    )
    path.write_bytes(path.read_bytes()[: -3 * 4096])
    found = read(build, path)
    assert len(found.of("call")) == 2000
    assert 1000 < len(found.of("operation", queue_ns=3)) == len(found.of("operation")) < 2000
    assert "CUPTI_ACTIVITY_KIND_KERNEL is cut off" in found.one("loss")["reason"]


def test_refusals(build, tmp_path):
    assert "holds no CUDA activity" in refusal(build, export(tmp_path / "cpu.sqlite"))
    other = export(tmp_path / "other.db", StringIds=[{"a": 1}])
    assert "no Nsight Systems export" in refusal(build, other)

    folder = tmp_path / "runs"
    folder.mkdir()
    report = folder / "my run.nsys-rep"
    report.write_bytes(b"NVIDIA Tegra Profiler Report")
    for path in (report, folder):
        assert refusal(build, path).endswith(f"nsys export --type sqlite '{report}'")
