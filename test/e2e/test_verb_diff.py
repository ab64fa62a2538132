"""`diff`: what changed, and when there is too little to tell."""

import json
import re

import pytest
from profiles import loop, save


class Changes:
    def __init__(self, tracer, before, after, *options):
        paths = save(tracer.folder / "a.json", before), save(tracer.folder / "b.json", after)
        self.text = " ".join(tracer.cudalat("diff", *options, *paths).stdout.split())
        self.json = json.loads(tracer.cudalat("diff", "--json", *options, *paths).stdout)
        self.causes = {row["cause"]: row for row in self.json["causes"]}

    def verdicts(self, measure, name=None):
        rows = self.json["distributions"]
        (row,) = [row for row in rows if (row["measure"], row["name"]) == (measure, name)]
        return [row[percentile]["verdict"] for percentile in ("p50", "p99", "p99.9")]


def test_a_trace_is_the_same_as_itself(tracer):
    changes = Changes(tracer, loop(1000), loop(1000))
    assert changes.verdicts("queue") == ["same", "same", "too few to tell"]
    assert "0 changed, 4 the same, 0 with too few events" in changes.text
    assert "neither trace shows a stall" in changes.text


@pytest.mark.parametrize(
    "run, verdict, words", [(40, "more", "2.0x slower"), (10, "less", "2.0x faster")]
)
def test_a_kernels_run_time(tracer, run, verdict, words):
    changes = Changes(tracer, loop(), loop(run=run))
    assert changes.verdicts("run", "tick")[0] == verdict
    assert changes.verdicts("call", "cudaLaunchKernel")[0] == "same"
    assert f"run p50 20.0 us {run}.0 us {words} 400 tick" in changes.text


def test_a_change_under_a_tenth_is_none(tracer):
    assert Changes(tracer, loop(), loop(run=21)).verdicts("run", "tick")[0] == "same"


def test_a_tail_that_grows_under_the_same_median(tracer):
    changes = Changes(tracer, loop(2000), loop(2000, call=dict.fromkeys(range(20, 2000, 20), 36)))
    assert changes.verdicts("call")[:2] == ["same", "more"]
    assert "call p99 4.0 us 40.0 us 10.0x slower 4,000 cudaLaunchKernel" in changes.text


def test_a_cause_that_appears_and_goes(tracer):
    stalls = dict.fromkeys(range(100, 1000, 30), 1000)
    changes = Changes(tracer, loop(1000), loop(1000, busy=stalls))
    row = changes.causes["gpu-busy"]
    assert (row["a_stalls"], row["b_stalls"], row["a_lost_ns"]) == (0, 30, 0)
    assert row["b_lost_ns"] == changes.json["b"]["totals"]["lost_ns"] > 29_000_000
    assert (row["verdict"], changes.verdicts("run", "hog")[0]) == ("more", "only in B")
    assert "gpu-busy 0 30 0 29.97 ms more" in changes.text
    assert (
        Changes(tracer, loop(1000, busy=stalls), loop(1000)).causes["gpu-busy"]["verdict"] == "less"
    )
    assert not Changes(tracer, loop(), loop(busy=stalls), "--threshold", "2ms").causes


def test_a_longer_run_with_as_many_stalls_for_each_call_is_the_same(tracer):
    short, long = (loop(n, gap=dict.fromkeys(range(50, n + 1, 50), 500)) for n in (1000, 3000))
    assert Changes(tracer, short, long).causes["host-code"]["verdict"] == "same"


def test_too_few_events_are_no_change(tracer):
    changes = Changes(tracer, loop(5), loop(5, run=200))
    assert changes.verdicts("run", "tick") == ["too few to tell"] * 3
    assert "0 changed, 0 the same, 4 with too few events to tell" in changes.text
    once = Changes(tracer, loop(), loop(gap={100: 5000}))
    assert once.causes["host-code"]["verdict"] == "too few to tell"


@pytest.mark.parametrize("options, count", [([], 15), (["--top", 2], 2), (["--top", 0], 21)])
def test_top(tracer, options, count):
    before, after = (loop(400, name=lambda i: f"kernel_{i % 20}", run=run) for run in (20, 40))
    assert (
        Changes(tracer, before, after, *options).text.partition("By name")[2].count("x slower")
        == count
    )


def test_traces_of_different_modes_get_a_warning(plain):
    for mode in ("full", "calls"):
        plain.run("job", "ticks", 100, CUDALAT_MODE=mode, CUDALAT_OUTPUT=mode)
    assert "A is a full trace and B a calls trace" in plain.cudalat("diff", "full", "calls").stdout
    assert "Beware" not in plain.cudalat("diff", "full", "full").stdout


def starved(count=60):
    return loop(count, step="train", run=1000, gap=dict.fromkeys(range(1, count + 1), 1500))


def test_step_time_the_ledger_and_what_went_come_first(tracer):
    changes = Changes(tracer, starved(), loop(90, step="train", run=1000))
    lead = changes.text.partition("Distributions")[0]
    assert "B's steps are 2.5x faster: 1.02 ms against 2.52 ms in A." in lead
    assert re.search(r"steps a second A 60 2.52 ms .* 397 B 90 1.02 ms .* 981 Ledger", lead)
    assert re.search(r"recurring 8\d.\d+ ms 5\d.\d% 0 0%", lead)
    assert re.search(r"gone 8\d.\d+ ms [\d.]+% 0 [\d.]+% host-code in \d+ of \d+ steps", lead)
    assert changes.json["step_time"] == {"a_ns": 2_519_000, "b_ns": 1_019_000, "verdict": "less"}
    assert [(row["kind"], row["verdict"]) for row in changes.json["findings"]] == [
        ("recurring", "gone")
    ]


def test_a_finding_that_came_and_one_that_stayed(tracer):
    gaps = dict.fromkeys(range(50, 400, 50), 2000)
    before, after = (loop(400, run=500, gap=gaps, busy=busy) for busy in ({}, {125: 9000}))
    changes = Changes(tracer, before, after)
    fates = {row["cause"]: row["verdict"] for row in changes.json["findings"]}
    assert fates == {"gpu-busy": "new", "host-code": "same"}
    assert re.search(r"new 0 0% 9.0\d ms [\d.]+% gpu-busy in 1 stall", changes.text)


def test_a_loss_that_shrank_is_not_more_for_its_share_of_a_shorter_run(tracer):
    before, after = (
        loop(60, step="train", run=run, gap=dict.fromkeys(range(1, 61), gap))
        for run, gap in [(5000, 1500), (500, 1200)]
    )
    (row,) = Changes(tracer, before, after).json["findings"]
    assert row["b_share"] > 2 * row["a_share"] and row["verdict"] == "less"


def test_steps_are_not_said_to_differ_without_grounds(tracer):
    assert "take about as long" in Changes(tracer, starved(), starved(90)).text
    few = Changes(tracer, starved(5), loop(5, step="train", run=1000))
    assert "too few steps to tell" in few.text
    assert "no loop was found in B" in Changes(tracer, starved(), loop(1)).text
