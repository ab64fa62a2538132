"""`export`, as CSV and for Perfetto."""

import collections
import decimal
import itertools
import json

import pytest
from profiles import PID, START, STREAM, TID, loop, save, three_stalls

COLUMNS = (
    "pid,tid,correlation,api,name,device,stream,enter_ns,exit_ns,start_ns,end_ns,queue_ns,delay_ns"
)


def test_csv_has_the_promised_columns_and_exact_times(tracer):
    save(tracer.trace, loop(3, name='pair<int, "a">'))
    rows = tracer.operations()
    enter = (START + 49) * 1000
    times = [enter, enter + 4000, enter + 6000, enter + 26_000, 2000, 2000]
    assert len(rows) == 3
    assert ",".join(rows[1]).startswith(COLUMNS)
    assert [rows[1][column] for column in COLUMNS.split(",")] == [
        *(PID, TID, 20, "cudaLaunchKernel", 'pair<int, "a">', 0, STREAM, *times),
    ]


def test_csv_leaves_blank_what_is_unknown_and_warns(tracer):
    events = list(loop(3))
    save(tracer.trace, events[1:])
    orphan = tracer.operations()[0]
    assert [column for column in COLUMNS.split(",") if orphan[column] is None] == [
        *("tid", "api", "enter_ns", "exit_ns", "queue_ns", "delay_ns"),
    ]
    assert (
        "warning: unpaired: 1 operation" in tracer.cudalat("export", "--csv", tracer.trace).stderr
    )


def test_csv_of_a_job_has_a_row_for_each_operation(plain):
    plain.run("job", "ticks", 500, 2)
    rows = plain.operations()
    assert len({row["correlation"] for row in rows}) == len(rows) == 1000
    assert {(row["api"], row["name"]) for row in rows} == {("cuLaunchKernel", "tick()")}
    assert all(row["queue_ns"] == row["start_ns"] - row["exit_ns"] for row in rows)


def test_csv_without_device_times_is_a_header_and_a_warning(plain):
    plain.run("job", "ticks", 5, CUDALAT_MODE="calls")
    result = plain.cudalat("export", "--csv", plain.trace)
    (header,) = result.stdout.splitlines()
    assert header.startswith(COLUMNS)
    assert "cannot see: device times" in result.stderr


@pytest.mark.parametrize("form", ["--csv", "--perfetto"])
def test_a_file_gets_what_standard_output_would(tracer, form):
    three_stalls(tracer.trace)
    output = tracer.folder / "out"
    output.write_text("older and longer" * 100_000)
    assert tracer.cudalat("export", form, "-o", output, tracer.trace).stdout == ""
    assert output.read_text() == tracer.cudalat("export", form, tracer.trace).stdout


class Timeline:
    """Reads the Trace Event Format, and checks the rules by which viewers drop or bind events."""

    def __init__(self, tracer, *options):
        text = tracer.cudalat("export", "--perfetto", *options, tracer.trace).stdout
        document = json.loads(text, parse_float=decimal.Decimal)
        self.origin_ns = document["otherData"]["origin_ns"]
        self.kinds = collections.defaultdict(list)
        self.tracks = collections.defaultdict(list)
        for event in document["traceEvents"]:
            self.kinds[event["ph"]].append(event)
            if event["ph"] != "M":
                assert event["ts"] >= 0
                assert round(float(event["ts"]) * 1000) == event["ts"] * 1000
        for event in self.kinds["X"]:
            self.tracks[event["pid"], event["tid"]].append(event)
        for track in self.tracks.values():
            track.sort(key=lambda event: event["ts"])
            assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(track))

    def slice_at(self, point):
        track = self.tracks[point["pid"], point["tid"]]
        (found,) = [event for event in track if 0 < point["ts"] - event["ts"] < event["dur"]]
        return found

    def arrows(self):
        heads = {head["id"]: head for head in self.kinds["f"] if head["bp"] == "e"}
        assert len(heads) == len(self.kinds["s"]) == len(self.kinds["f"])
        return [(self.slice_at(tail), self.slice_at(heads[tail["id"]])) for tail in self.kinds["s"]]

    def names(self, kind):
        return sorted(event["args"]["name"] for event in self.kinds["M"] if event["name"] == kind)


def test_perfetto_has_an_arrow_from_each_call_to_its_kernel(tracer):
    three_stalls(tracer.trace)
    timeline = Timeline(tracer)
    arrows = timeline.arrows()
    assert len(arrows) == 302
    for call, kernel in arrows:
        assert (call["name"], kernel["cat"]) == ("cudaLaunchKernel", "operation")
        assert call["args"]["correlation"] == kernel["args"]["correlation"]
    assert timeline.origin_ns + min(call["ts"] for call, _ in arrows) * 1000 == (START + 10) * 1000
    assert timeline.names("thread_name") == ["GPU 0 stream 7", "GPU 0 stream 8"]
    assert timeline.names("process_name") == [f"pid {PID}"]


def test_perfetto_keeps_an_empty_call_out_of_the_launch_that_begins_with_it(tracer):
    launch, *others = loop(3)
    empty = launch | {"name": "cudaPeekAtLastError", "dur": 0, "args": {"correlation": 9}}
    save(tracer.trace, [empty, launch, *others])
    first, second = Timeline(tracer).tracks[1, TID][:2]
    assert (first["name"], second["name"]) == ("cudaPeekAtLastError", "cudaLaunchKernel")
    assert first["ts"] < second["ts"]


def test_perfetto_marks_each_outlier(tracer):
    three_stalls(tracer.trace)
    timeline = Timeline(tracer, "--threshold", "1ms")
    ends = {
        (end["cat"], end["id2"]["local"], end["name"]): end["ts"] for end in timeline.kinds["e"]
    }
    assert [
        (
            mark["args"]["outlier"],
            mark["name"],
            ends[mark["cat"], mark["id2"]["local"], mark["name"]] - mark["ts"],
        )
        for mark in timeline.kinds["b"]
    ] == [(1, "stall: host-code", 9013), (2, "stall: gpu-busy", 5002)]


def test_perfetto_keeps_a_jobs_threads_and_processes_apart(plain):
    for rank in (0, 1):
        plain.run("job", "ticks", 150, 2, RANK=rank)
    timeline = Timeline(plain)
    assert len(timeline.arrows()) == 600
    assert len({(call["pid"], call["tid"]) for call, _ in timeline.arrows()}) == 4
    assert [name.split(", ")[1] for name in timeline.names("process_name")] == ["rank 0", "rank 1"]
