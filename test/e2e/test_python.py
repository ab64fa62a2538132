"""Collections and source lines, in every Python whose frames the library reads."""

import fcntl
import functools
import shutil
import subprocess
import sys

import pytest
from findings import SENSE, SPAN, Findings, line_with, outlier_in, overlaps, window_of
from paths import BUILD, ROOT
from tracing import Tracer

SCRIPT = ROOT / "test/evidence/script.py"
# A "t" marks a free-threaded build.
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.13t", "3.14t"]


@functools.cache
def installed(version):
    prefix = ROOT / f".deps/python-{version}"
    program = prefix / "bin/python"
    # A test that runs beside this one may be installing it.
    with (ROOT / ".deps/python.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists() and shutil.which("micromamba"):
            command = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge"]
            package = "python-freethreading" if version.endswith("t") else "python"
            subprocess.run([*command, f"{package}={version.rstrip('t')}"])
    return program if program.exists() else None


@pytest.fixture(params=[*VERSIONS, "system", "system-asan"])
def python(request, tmp_path):
    """A tracer, and a function that runs a scenario of the script under it."""
    tracer = Tracer(BUILD / "asan" if "asan" in request.param else BUILD, tmp_path)
    program = sys.executable if "system" in request.param else installed(request.param)
    if not program:
        pytest.skip(f"Python {request.param} needs micromamba and a way to reach conda-forge")
    return tracer, lambda scenario: tracer.run(program, SCRIPT, scenario)


@pytest.mark.alone
def test_lines(python, request):
    tracer, run = python
    if "system" in request.node.name and sys.version_info >= (3, 15):
        pytest.skip("the library does not read this Python's frames")
    run("lines")
    findings = Findings(tracer)
    without_gil, with_gil = (
        [(f.function, f.line) for f in findings.frames(stack, "python_frame")]
        for stack in findings.launch_stacks(5_000_000)
    )
    inner = [
        ("launch", line_with(SCRIPT, "# the launch")),
        ("größe_測定", line_with(SCRIPT, "# in a generator")),
    ]
    outermost = ("<module>", line_with(SCRIPT, "globals()"))
    assert with_gil == [*inner, ("lines", line_with(SCRIPT, "# with the GIL")), outermost]
    assert without_gil.pop(2)[0].endswith("<genexpr>")
    assert without_gil == [*inner, ("lines", line_with(SCRIPT, "# without the GIL")), outermost]
    assert findings.all("python_frame", function="launch")[0].file == str(SCRIPT)
    assert tracer.report()["processes"][0]["incomplete"] == []


def test_a_python_whose_lines_cannot_be_read_is_named(plain):
    disguise = f"{plain.preload} {plain.standin / 'free-threaded.so'}"
    plain.run(sys.executable, SCRIPT, "lines", LD_PRELOAD=disguise)
    assert not Findings(plain).all("python_frame")
    (omission,) = plain.report()["processes"][0]["incomplete"]
    assert omission["what"] == "Python's lines"
    assert f"incomplete Python's lines: {omission['reason']}" in plain.text()


@pytest.mark.parametrize("scenario", ["collects", "collects_beside_a_blocked_main_thread"])
@pytest.mark.alone
def test_collections(python, scenario):
    tracer, run = python
    window = window_of(run(scenario))
    findings = Findings(tracer)
    (span,) = [span for span in findings.all("span", kind=SPAN.python_gc) if overlaps(span, window)]
    assert span.detail == 2 and window[0] < span.start_ns < span.end_ns < window[1]
    assert findings.obstacle(SENSE.python) is None
    outlier = outlier_in(tracer, window)
    if not findings.was_held_up(window):
        assert outlier.cause == "python-gc" and "2" in outlier.culprit


@pytest.mark.parametrize("scenario", ["exits_beside_daemon_threads", "exits_at_once"])
def test_exit(python, scenario):
    tracer, run = python
    assert "Error" not in run(scenario).stderr
    assert Findings(tracer).all("progress", last=1)
