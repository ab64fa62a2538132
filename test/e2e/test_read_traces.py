"""Finding the library's traces, and reading them as babeltrace2 does."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import time

import pytest
import reading
from paths import ROOT
from reading import read, refusal
from tracing import chunks_in, losses

# Never to be written again: they stand for the traces that users keep.
FORMAT_1 = ROOT / "test/read/format-1"
FORMAT_2 = ROOT / "test/read/format-2"
FIELD = re.compile(r'(\w+) = (-?\d+|"(?:[^"\\]|\\.)*")')


def babeltrace(folder):
    command = ["babeltrace2", "--clock-cycles", folder]
    result = subprocess.run(command, capture_output=True, text=True, timeout=reading.TIMEOUT)
    assert (result.returncode, result.stderr) == (0, "")
    for line in result.stdout.splitlines():
        pattern = r"\[(\d+)\].*? cudalat:(\w+): (?:\{ [\w =,]* \}, )+\{ (.*) \}$"
        stamp, name, payload = re.match(pattern, line).groups()
        fields = {
            key: re.sub(r"\\(.)", r"\1", value[1:-1]) if value[0] == '"' else int(value)
            for key, value in FIELD.findall(payload)
        }
        # The compact forms, as docs/trace-format.md gives them.
        if "enter_offset_ns" in fields:
            fields["exit_ns"] = int(stamp)
            fields["enter_ns"] = int(stamp) + fields.pop("enter_offset_ns")
        if "start_offset_ns" in fields:
            fields["start_ns"] = int(stamp) + fields.pop("start_offset_ns")
            fields["end_ns"] = fields["start_ns"] + fields.pop("duration_ns")
        yield {"source": 0, "event": name, **fields}


def read_as_babeltrace2_does(build, folder):
    ours = read(build, folder)
    for their, our in zip(babeltrace(folder), ours, strict=True):
        # For an empty string, babeltrace 2.0 may print that of an earlier event.
        empty = {name: "" for name in our if our[name] == ""}
        assert dict.fromkeys(our, 0) | their | empty == our
    return ours


def pids(build, *paths, **options):
    return list(dict.fromkeys(read(build, *paths, **options).of("process").column("process_id")))


def test_babeltrace2_agrees_event_for_event(tracer):
    tracer.run("job", "ticks", 4000, 3, CUDALAT_MAX_SIZE="4M")
    ours = read_as_babeltrace2_does(tracer.build, tracer.trace)
    assert len(chunks_in(tracer.trace)) > 1
    assert len(ours.of("operation")) == 12000 and not ours.of("loss")


def test_every_event_of_format_1_still_reads_as_its_own_metadata_says(build):
    found = read_as_babeltrace2_does(build, FORMAT_1 / "constructed")
    assert (len(found), len(set(found.column("event")))) == (144, 26)


def test_every_event_of_format_2_still_reads_as_its_own_metadata_says(build):
    found = read_as_babeltrace2_does(build, FORMAT_2 / "constructed")
    assert (len(found), len(set(found.column("event")))) == (144, 26)


@pytest.mark.parametrize(
    ("sample", "events", "calls"), [(FORMAT_1, 121, 30), (FORMAT_2, 134, 29)], ids=["1", "2"]
)
def test_recording_in_each_format_still_opens_whole(build, sample, events, calls):
    assert len(read_as_babeltrace2_does(build, sample / "recorded")) == events
    command = [build / "bin/cudalat", "report", "--json", sample / "recorded"]
    report = json.loads(subprocess.check_output(command, timeout=reading.TIMEOUT))
    totals = [report["totals"][key] for key in ("calls", "operations", "paired", "dropped")]
    assert (totals, report["warnings"]) == ([calls, 22, 22, 0], [])
    (late,) = (outlier for outlier in report["outliers"] if outlier["name"] == "late()")
    assert (late["phase"], late["delay_ns"] // 10**6) == ("delay", 5)


@pytest.mark.alone
def test_a_launch_takes_at_most_64_bytes(plain):
    plain.run("job", "ticks", 100_000, 2)
    plain.assert_complete(operations=200_000)
    print(f"{plain.trace_bytes() / 200_000:.1f} bytes")
    assert plain.trace_bytes() <= 64 * 200_000


@contextlib.contextmanager
def following(tracer):
    """Yields a function that waits for the reader to end, and returns its events."""
    tracer.trace.mkdir()
    output = tracer.folder / "followed"
    command = [tracer.build / "test/read/events", "--follow", tracer.trace]
    with output.open("w") as file, subprocess.Popen(command, stdout=file) as reader:

        def finish():
            assert reader.wait(reading.TIMEOUT) == 0
            return reading.Events(map(json.loads, output.read_text().splitlines()))

        try:
            yield finish
        finally:
            reader.kill()


@pytest.mark.parametrize("killed", [False, True], ids=["ends", "is killed"])
def test_following_a_job_gives_the_whole_trace_and_ends(tracer, killed):
    with following(tracer) as finish:
        with tracer.start("job", "pause", 3000, 3000, CUDALAT_MAX_SIZE="4M") as job:
            tracer.await_ready(job)
            tracer.await_paired(3000)
            # Longer than a reader waits after a process has gone.
            time.sleep(0.7)
            if not killed:
                tracer.finish(job)
        found = finish()
    assert found == tracer.events()
    assert len(found.of("operation")) == (3000 if killed else 6000)


def test_following_a_job_under_its_bound_finds_no_damage(plain):
    with following(plain) as finish:
        plain.run("job", "ticks", 100_000, CUDALAT_MAX_SIZE="4M")
        found = finish()
    assert losses(plain.report())["overwritten"]
    assert not found.of("loss", kind=reading.LOSS_DAMAGE) and found[-1]["last"]


def test_newest_trace_is_the_default_and_a_folder_gives_each_once(tracer):
    names = [
        "cudalat-20300101-000001-1000",
        "cudalat-20300101-000001-9",
        "cudalat-20300101-000000-5",
    ]
    jobs = [tracer.run("job", "ticks", 1, CUDALAT_OUTPUT=name).pid for name in names]
    for age, name in enumerate(names):
        os.utime(tracer.folder / name, (0, [200, 100, 300][age]))
    (tracer.folder / "cudalat-20400101-000000-1.tar").touch()
    (tracer.folder / "loop").symlink_to(tracer.folder)
    assert pids(tracer.build, cwd=tracer.folder) == jobs[:1]
    found = read(tracer.build, tracer.folder / names[1], tracer.folder, tracer.folder / names[0])
    assert sorted(found.of("process").column("process_id")) == sorted(jobs)


def test_metadata_may_be_lost_but_not_newer(tracer):
    job = tracer.run("job", "ticks", 1)
    (metadata,) = tracer.trace.glob("*/metadata")
    metadata.write_text(metadata.read_text().replace("cudalat_format = 2", "cudalat_format = 3"))
    assert "trace format 3 is newer than this cudalat" in refusal(tracer.build, tracer.trace)
    metadata.unlink()
    assert pids(tracer.build, tracer.trace) == [job.pid]
    (chunk,) = chunks_in(tracer.trace)
    assert "give its folder" in refusal(tracer.build, chunk)


def test_missing_empty_and_foreign_traces(build, tmp_path):
    trace = tmp_path / "trace"
    assert "no trace in the current folder" in refusal(build, cwd=tmp_path)
    assert refusal(build, trace) == f"{trace}: No such file or directory"
    trace.mkdir()
    assert refusal(build, trace).startswith(f"{trace}: no trace in this folder")
    (trace / "metadata").write_text('/* CTF 1.8 */\nenv { tracer_name = "barectf"; };\n')
    assert refusal(build, trace) == f"{trace}: a CTF trace that holds no cudalat events"
    assert "neither PyTorch profiler JSON" in refusal(build, shutil.which("sh"))
