"""Finding the library's traces, and reading them as babeltrace2 does."""

import os
import re
import shutil
import subprocess

import reading
from reading import read, refusal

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


def pids(build, *paths, **options):
    return list(dict.fromkeys(read(build, *paths, **options).of("process").column("process_id")))


def test_babeltrace2_agrees_event_for_event(tracer):
    tracer.run("job", "ticks", 4000, 3, CUDALAT_MAX_SIZE="8M")
    ours = read(tracer.build, tracer.trace)
    assert len(list(tracer.trace.glob("*/chunk-*"))) > 1
    assert len(ours.of("operation")) == 12000 and not ours.of("loss")
    theirs = list(babeltrace(tracer.trace))
    assert len(theirs) == len(ours)
    for their, our in zip(theirs, ours, strict=True):
        # For an empty string, babeltrace 2.0 may print that of an earlier event.
        assert their | {name: "" for name in our if our[name] == ""} == our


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
