"""Real traces of other profilers, against answers that other tools give."""

import collections
import csv
import io
import json
import subprocess

import pytest
import reading
from reading import read, refusal


def cudalat(build, *arguments):
    command = [build / "bin/cudalat", *arguments]
    return subprocess.check_output(command, text=True, timeout=reading.TIMEOUT)


def report(build, path):
    return json.loads(cudalat(build, "report", "--json", "--top", "0", path))


def operations(build, path):
    return list(csv.DictReader(io.StringIO(cudalat(build, "export", "--csv", path))))


@pytest.mark.parametrize("name", ["alexnet", "event-wait", "graphs-deep-queue"])
def test_every_launch_agrees_with_holistic_trace_analysis(build, shared_traces, name):
    rows = {row["correlation"]: row for row in operations(build, shared_traces / f"{name}.json.gz")}
    with open(shared_traces / f"{name}.hta.csv") as file:
        answers = list(csv.DictReader(file))
    assert answers
    for answer in answers:
        row = rows[answer["correlation"]]
        assert [
            int(row["exit_ns"]) - int(row["enter_ns"]),
            int(row["end_ns"]) - int(row["start_ns"]),
            max(0, int(row["queue_ns"])),
        ] == [float(answer[key]) * 1000 for key in ("cpu_duration", "gpu_duration", "launch_delay")]


def test_queue_is_signed_and_awaited_work_is_no_delay(build, shared_traces):
    rows = {row["correlation"]: row for row in operations(build, shared_traces / "alexnet.json.gz")}
    assert len(rows) == 98 and len({row["stream"] for row in rows.values()}) == 2
    assert rows["132"]["queue_ns"] == "-24364000"
    assert rows["5629"]["delay_ns"] == "2000"
    assert "HtoD" in rows["132"]["name"]
    outliers = report(build, shared_traces / "alexnet.json.gz")["outliers"]
    assert 5629 not in [row["correlation"] for row in outliers]
    found = read(build, shared_traces / "event-wait.json.gz")
    streams = found.of("operation").column("device_stream")
    assert (len(streams), len(set(streams))) == (6, 3)
    assert found.one("operation", correlation=27)["queue_ns"] == -1000


def test_graph_launches_and_work_from_before_the_trace(build, shared_traces):
    found = read(build, shared_traces / "graphs-deep-queue.json.gz")
    nodes = found.of("operation", flags=reading.PAIRED | reading.GRAPH_NODE)
    assert len(set(nodes.column("correlation"))) == 70
    assert len(found.of("operation", flags=0)) == 872
    waits = found.of("call", api=found.one("api", name="cudaStreamWaitEvent")["id"])
    assert len(waits) == len(waits.of("call", stream=0, value=0)) == 425


def test_delay_after_an_unrecorded_wait_is_no_stall(build, shared_traces):
    path = shared_traces / "graphs-deep-queue.json.gz"
    found = read(build, path)
    wait = found.one("api", name="cudaStreamWaitEvent")["id"]
    # No stream has run anything since the last wait, so each one's next operation is in doubt.
    in_doubt, trusted = set(), set()
    for call in found.of("call"):
        if call["api"] == wait:
            trusted.clear()
        elif call["flags"] & reading.EXPECTS_OPERATION and call["stream"] not in trusted:
            in_doubt.add(call["correlation"])
            trusted.add(call["stream"])
    assert len(in_doubt) > 100
    rows = [row for row in operations(build, path) if row["correlation"]]
    assert {row["delay_ns"] for row in rows if int(row["correlation"]) in in_doubt} == {""}
    outliers = report(build, path)["outliers"]
    assert not in_doubt & {row["correlation"] for row in outliers if row["phase"] == "delay"}


def test_collectives_of_two_ranks_are_matched_by_their_ends(build, shared_traces):
    stragglers = report(build, shared_traces / "two-ranks")["stragglers"]
    assert [row["collectives"] for row in stragglers["ranks"]] == [10, 10]
    assert (stragglers["matched"], stragglers["inferred"], stragglers["unmatched"]) == (5, 5, 10)
    first = min(stragglers["late"], key=lambda late: late["start_ns"])
    assert first["rank"] == 1
    assert abs(first["late_ns"] - 4_859_000) <= 5000
    # It names no host, and has only sends.
    assert stragglers["clock_error_ns"] is None


@pytest.mark.parametrize(
    "name",
    ["alexnet.json.gz", "event-wait.json.gz", "graphs-deep-queue.json.gz", "two-ranks"],
)
def test_time_lost_stays_within_wall_time(build, shared_traces, name):
    totals = report(build, shared_traces / name)["totals"]
    assert 0 <= totals["lost_ns"] <= totals["wall_ns"] > 0


def test_ranks_without_synchronize_calls_have_no_delays(build, shared_traces):
    folder = shared_traces / "two-ranks"
    assert read(build, folder).of("process").column("rank") == [0, 1]
    assert {row["delay_ns"] for row in operations(build, folder)} == {""}


def test_nsight_systems_export(build, shared_traces):
    path = shared_traces / "two-gpus.sqlite"
    found = read(build, path)
    for device, largest in enumerate([438_826_023, 438_814_626]):
        kernels = found.of("operation", device=device, kind=0, flags=reading.PAIRED)
        assert (len(kernels), max(kernels.column("queue_ns"))) == (816, largest)
    assert len(found.of("span", kind=reading.SPAN_QUEUE_FULL)) == 198
    assert collections.Counter(found.of("device").column("id")) == {0: 1, 1: 1}
    assert max(int(row["delay_ns"] or 0) for row in operations(build, path)) <= 12_000
    causes = {cause["cause"]: cause for cause in report(build, path)["causes"]}
    assert causes["queue-full"]["count"] > 100 and causes["queue-full"]["lost_ns"] == 0
    assert sum(cause["lost_ns"] for cause in causes.values()) < 10_000_000


def test_traces_without_cuda_say_so(build, shared_traces):
    assert "holds no CUDA activity" in refusal(build, shared_traces / "cpu-only.json.gz")
    assert "AMD GPU" in refusal(build, shared_traces / "rocm.json.gz")
