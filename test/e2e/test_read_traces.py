"""Finding the library's traces, and reading them as babeltrace2 does."""

import json
import os
import re
import shutil
import subprocess

import reading
from paths import ROOT
from reading import read, refusal

# Never to be written again: they stand for the traces that users keep.
FORMAT_1 = ROOT / "test/read/format-1"
FIELD = re.compile(r'(\w+) = (-?\d+|"(?:[^"\\]|\\.)*")')


def babeltrace(folder):
    text = subprocess.check_output(["babeltrace2", folder], text=True, timeout=reading.TIMEOUT)
    for line in text.splitlines():
        name, payload = re.search(r" cudalat:(\w+): \{.*?\}, \{ (.*) \}$", line).groups()
        fields = {
            key: re.sub(r"\\(.)", r"\1", value[1:-1]) if value[0] == '"' else int(value)
            for key, value in FIELD.findall(payload)
        }
        yield {"source": 0, "event": name, **fields}


def read_as_babeltrace2_does(build, folder):
    ours = read(build, folder)
    for their, our in zip(babeltrace(folder), ours, strict=True):
        # For an empty string, babeltrace 2.0 may print that of an earlier event.
        assert their | {name: "" for name in our if our[name] == ""} == our
    return ours


def pids(build, *paths, **options):
    return list(dict.fromkeys(read(build, *paths, **options).of("process").column("process_id")))


def test_babeltrace2_agrees_event_for_event(tracer):
    tracer.run("job", "ticks", 4000, 3, CUDALAT_MAX_SIZE="8M")
    ours = read_as_babeltrace2_does(tracer.build, tracer.trace)
    assert len(list(tracer.trace.glob("*/chunk-*"))) > 1
    assert len(ours.of("operation")) == 12000 and not ours.of("loss")


def test_every_event_of_format_1_still_reads_as_its_own_metadata_says(build):
    found = read_as_babeltrace2_does(build, FORMAT_1 / "constructed")
    assert (len(found), len(set(found.column("event")))) == (144, 26)


def test_recording_in_format_1_still_opens_whole(build):
    assert len(read_as_babeltrace2_does(build, FORMAT_1 / "recorded")) == 121
    command = [build / "bin/cudalat", "report", "--json", FORMAT_1 / "recorded"]
    report = json.loads(subprocess.check_output(command, timeout=reading.TIMEOUT))
    totals = [report["totals"][key] for key in ("calls", "operations", "paired", "dropped")]
    assert (totals, report["warnings"]) == ([30, 22, 22, 0], [])
    first = report["outliers"][0]
    assert (first["name"], first["phase"], first["delay_ns"] // 10**6) == ("late()", "delay", 5)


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
    metadata.write_text(metadata.read_text().replace("cudalat_format = 1", "cudalat_format = 2"))
    assert "trace format 2 is newer than this cudalat" in refusal(tracer.build, tracer.trace)
    metadata.unlink()
    assert pids(tracer.build, tracer.trace) == [job.pid]
    (chunk,) = tracer.trace.glob("*/chunk-*")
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
