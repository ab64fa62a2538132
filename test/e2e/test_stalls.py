"""What the report makes of real samples. A loaded machine adds stalls, so none need come first."""

import sys

import pytest
from findings import line_with
from paths import ROOT
from samples import SENSE, Samples
from tracing import MS

pytestmark = pytest.mark.alone

SCRIPT = ROOT / "test/sample/jobs.py"
SPAN_FORK = 9


def at(words):
    return f"jobs.py:{line_with(SCRIPT, words)}"


def findings(report, cause):
    return [row for row in report["findings"] if row["cause"] == cause]


def record(tracer, scenario):
    tracer.run(sys.executable, SCRIPT, scenario)
    return tracer.report()


@pytest.mark.parametrize(
    ("scenario", "cause", "place", "culprit"),
    [
        ("parses_elsewhere", "python-gil", at("# holds the GIL"), at("# holds the GIL")),
        ("computes_elsewhere", "python-gil", "count", "in computes_elsewhere.count()"),
        ("locks", "lock", at("# wants the lock"), at("# under the lock")),
        ("recurses_in_a_library", "host-code", at("# far below"), at("# far below")),
        ("logs", "io", at("# to a full pipe"), "write on a pipe"),
    ],
)
def test_the_stalls_are_one_finding_with_its_line(plain, scenario, cause, place, culprit):
    first = findings(record(plain, scenario), cause)[0]
    assert (first["kind"], first["confidence"]) == ("stall", "measured")
    assert first["count"] >= 2
    assert place in first["place"]
    assert culprit in first["culprit"]


def test_two_faults_in_one_gap_are_two_findings(tracer):
    report = record(tracer, "has_two_faults")
    for place in "checksum()", at("# as if reading"):
        assert sum(row["cost_ns"] for row in report["findings"] if place in row["place"]) > 90 * MS


@pytest.mark.parametrize(
    ("command", "places"),
    [
        ((sys.executable, SCRIPT, "has_short_gaps"), ("spin()", at("# the smaller part"))),
        (("sample-job", "short_gaps"), ("spin()", "pause_for()")),
    ],
    ids=["python", "native"],
)
def test_gaps_under_a_millisecond_are_divided_among_their_lines(plain, command, places):
    plain.run(*command)
    if reason := Samples(plain).obstacle(SENSE.running_stacks):
        pytest.skip(reason)
    rows = findings(plain.report(), "host-code")
    whole = sum(row["cost_ns"] for row in rows)
    costs = [sum(row["cost_ns"] for row in rows if place in row["place"]) for place in places]
    assert min(costs) > 0
    assert sum(costs) > 0.7 * whole


def test_explain_shows_the_samples(plain):
    worst = findings(record(plain, "locks"), "lock")[0]["worst"]
    text = plain.cudalat("explain", worst, plain.trace).stdout
    tree = text[text.index("where the thread was") :]
    assert tree.index("loop()") < tree.index(at("# wants the lock")) < tree.index("[a lock")


def test_a_server_waits_at_its_queue(plain):
    report = record(plain, "serves")
    rows = [row for row in report["findings"] if at("# for a request") in row["place"]]
    assert any(row["kind"] == "waiting" and "socket" in row["evidence"] for row in rows)


@pytest.mark.parametrize(
    ("scenario", "cause", "words"),
    [
        ("hangs", "lock", at("# for good")),
        ("hangs_collecting", "python-gc", "garbage collection"),
    ],
)
def test_a_job_that_is_killed_in_a_stall(plain, scenario, cause, words):
    with plain.start(sys.executable, SCRIPT, scenario):
        plain.await_report(lambda report: report["hang"])
    report = plain.report()
    assert words in report["verdict"]
    assert report["findings"][0]["cause"] == cause
    assert "hung" in plain.cudalat("report", "--fail-over", "900ms", plain.trace, status=1).stderr
    assert "the hang is not counted" in plain.text() and "Not counted as lost" in plain.text()


def test_a_slow_host_function_is_named(tracer):
    tracer.run("sample-job", "slow_host_function")
    first = findings(tracer.report(), "host-function")[0]
    assert "the host function reports_progress()" in first["culprit"]
    assert "stalls.c:" in first["place"]


def test_a_long_system_call_and_another_threads_fork_are_in_the_trace(plain):
    job = plain.run("sample-job", "large_buffers", CUDALAT_MODE="calls")
    found = Samples(plain)
    assert {span.tid for span in found.all("span", kind=SPAN_FORK)} - {job.pid}
    if reason := found.obstacle(SENSE.running_stacks):
        pytest.skip(reason)
    assert any("unmaps" in found.native(sample) for sample in found.samples)
