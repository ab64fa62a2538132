"""The report says what a trace lacks: children, names, the calls of a killed job."""

import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from findings import Findings
from paths import ROOT
from tracing import chunks_in, one_line, wait_until

JOB = "evidence-job"

PARENT = """
import ctypes, subprocess, sys

assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
job = [sys.argv[1], "pause", "10", "0"]
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
traced = subprocess.Popen(job, **pipes)
harmless = subprocess.Popen(["/bin/cat"], env={}, **pipes)
scrubbed = subprocess.Popen(job, env={"ASAN_OPTIONS": "detect_leaks=0"}, **pipes)
traced.stdout.readline(), scrubbed.stdout.readline()
print(scrubbed.pid, flush=True)
sys.stdin.read()
for child in traced, harmless, scrubbed:
    child.communicate()
    assert child.returncode == 0
"""


def untraced(report):
    return [(child["pid"], child["program"], child["used_gpu"]) for child in report["untraced"]]


def test_the_library_names_a_child_that_runs_without_it(tracer):
    with tracer.start(sys.executable, "-c", PARENT, tracer.standin / "job") as job:
        pid = int(job.stdout.readline())
        tracer.await_report(untraced)
        assert tracer.finish(job).stderr == ""
    report = tracer.report()
    # The stand-in has no device, so nothing shows more than that the driver was loaded.
    assert untraced(report) == [(pid, "job", False)]
    line = f"loaded CUDA's driver without cudalat and is not in the trace: job (pid {pid})"
    assert line in tracer.text() and any(line in warning for warning in report["warnings"])
    assert not any(
        "untraced" in each["name"] for p in report["processes"] for each in p["settings"]
    )


def test_looking_for_children_needs_no_call_that_a_sandbox_forbids(plain):
    """A seccomp filter against new processes usually kills on the calls that wait for them too."""
    strace = ["strace", "-f", "-qq", "--trace=%process,openat", "-E", f"LD_PRELOAD={plain.library}"]
    calls = plain.run(*strace, plain.standin / "job", "late_threads", 1, LD_PRELOAD=None).stderr
    assert "/proc/self/task" in calls and not re.search(r"\bwait(id|4)\(", calls)


def await_two_looks(tool):
    """Between two looks, the tool sleeps."""

    def sleeps():
        status = Path(f"/proc/{tool.pid}/status").read_text()
        return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1])

    before = sleeps()
    wait_until(lambda: sleeps() > before + 3, 0.02)


@pytest.mark.parametrize("sibling", [True, False], ids=["beside a traced one", "alone"])
def test_run_names_a_child_that_no_traced_process_started(plain, sibling):
    job = plain.standin / "job"
    script = f"{job} ticks 10; " * sibling + f"env -i {job} pause 10 0; true"
    command = [plain.tool, "run", "-o", plain.trace, "--", "sh", "-c", script]
    with plain.start(*command, LD_PRELOAD=None) as tool:
        plain.await_ready(tool)
        await_two_looks(tool)
        result = plain.finish(tool)
    words = "1 child process loaded CUDA's driver without cudalat"
    if sibling:
        assert words in result.stdout and words in plain.text() and result.stderr == ""
        assert [child[1:] for child in untraced(plain.report())] == [("job", False)]
        subprocess.run(["babeltrace2", "-o", "dummy", plain.trace], check=True)
    else:
        assert words in result.stderr and "did it use CUDA" not in result.stderr


def incomplete(tracer):
    """What the JSON lists, which the text must say too."""
    (process,) = tracer.report()["processes"]
    for omission in process["incomplete"]:
        assert "incomplete {what}: {reason}".format(**omission) in tracer.text()
    return [omission["what"] for omission in process["incomplete"]]


@pytest.mark.parametrize(
    "scenario, what",
    [
        ("many_names 100 10", []),
        ("many_names 20000 10", ["NVTX names"]),
        ("many_communicators 1024", []),
        ("many_communicators 1025", ["NCCL communicators"]),
        ("many_communicators 1 64", ["NCCL calls"]),
        ("many_ranges 256 1", []),
        ("many_ranges 257 1", ["steps"]),
        ("many_ranges 257 0", ["ranges"]),
    ],
)
def test_a_full_table_is_in_the_report(tracer, scenario, what):
    assert tracer.run(JOB, *scenario.split()).stderr == ""
    assert incomplete(tracer) == what


def test_a_full_table_is_still_reported_once_its_chunk_has_given_way(plain):
    plain.run(JOB, "many_names", 20_000, 60_000, CUDALAT_MAX_SIZE="4M")
    for chunk in plain.trace.glob("*/chunk-00000000"):
        chunk.unlink()
    assert incomplete(plain) == ["NVTX names"]


def load_modules(tracer, count, **settings):
    for number in range(count):
        shutil.copy(tracer.standin / "plugin-256.so", tracer.folder / f"{number}.so")
    return tracer.run(JOB, "many_modules", count, **settings)


def test_a_full_table_of_modules_is_in_the_report(plain):
    load_modules(plain, 770)
    assert incomplete(plain) == ["libraries"]


def test_the_signals_that_our_unwinder_blocks_are_not_blamed_on_the_job(plain):
    preload = f"{plain.standin}/slow-loader.so {plain.preload}"
    assert "held" in load_modules(plain, 3, LD_PRELOAD=preload).stdout
    assert incomplete(plain) == []


def test_a_full_table_of_stacks_is_in_the_report(plain):
    plain.run(JOB, "many_stacks", 7000)
    assert "incomplete stacks: the job has more different stacks" in plain.text()
    (process,) = plain.report()["processes"]
    assert any("more different stacks" in spot["reason"] for spot in process["cannot_see"])


def test_calls_that_returned_errors_are_named(tracer):
    tracer.run("job", "manners")
    report, findings = tracer.report(), Findings(tracer)
    names = {api.id: api.name for api in findings.all("api")}
    failed = [(names[c.api], c.result) for c in findings.all("call") if c.result not in (0, 600)]
    errors = report["errors"]
    assert sorted((e["api"], e["code"]) for e in errors for _ in range(e["count"])) == sorted(
        failed
    )
    assert ("cuStreamCreate", "invalid value") in {(e["api"], e["meaning"]) for e in errors}
    text = tracer.text()
    assert "errors {api} returned {code} ({meaning}) in {count} call".format(**errors[0]) in text
    assert f"errors {sum(error['count'] for error in errors[3:])} other failed call" in text
    reference = (ROOT / "docs/reference.md").read_text()
    assert all(f"`{key}`" in reference for key in errors[0])


def test_errors_say_when_they_cover_only_the_kept_chunks(plain):
    script = """import ctypes, time
cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuInit(0)
for _ in range(200):
    time.sleep(0.002)
    assert all(cuda.cuCtxSynchronize() for _ in range(1000))
"""
    plain.run(sys.executable, "-c", script, CUDALAT_MAX_SIZE="4M")
    totals = plain.report()["totals"]
    assert 0 < totals["failed"] < totals["calls"]
    assert "errors these cover only the chunks that were kept" in plain.text()


@pytest.mark.parametrize("left", ["a description", "an empty chunk", "no chunk"])
def test_an_empty_trace_of_a_killed_job_says_so(plain, left):
    script = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0); input()"
    with plain.start(sys.executable, "-c", script):
        wait_until(lambda: [c for c in chunks_in(plain.trace) if c.stat().st_size], 0.02)
    (chunk,) = chunks_in(plain.trace)
    if left == "no chunk":
        chunk.unlink()
    elif left == "an empty chunk":
        chunk.write_bytes(b"")
    for verb in ["report"], ["report", "--json"], ["export", "--csv"]:
        line = one_line(plain.cudalat(*verb, plain.trace, status=2).stderr)
        assert "the job was killed" in line and "no CUDA activity" not in line


def test_a_job_that_left_by_exec_is_not_just_called_killed(plain):
    script = "import ctypes, os; ctypes.CDLL('libcuda.so.1').cuInit(0); os.execlp('true', 'true')"
    plain.run(sys.executable, "-c", script)
    assert "_exit or exec" in plain.cudalat("report", plain.trace, status=2).stderr


def test_run_says_that_a_job_without_a_trace_was_killed(plain):
    command = [plain.tool, "run", "--", "sh", "-c", "kill -KILL $$"]
    result = plain.run(*command, status=128 + signal.SIGKILL, LD_PRELOAD=None)
    assert "sh was killed by signal 9" in one_line(result.stderr)
