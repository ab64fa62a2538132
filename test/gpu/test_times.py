"""Device times are right, and good enough to find one late launch among many."""

import random
import statistics

from gpu import jobs, verdict


def test_device_starts_lie_in_the_bracket(folder, note):
    job = jobs.Job([jobs.PROGRAMS / "bracket"], folder, jobs.traced(folder)).wait()
    brackets = job.facts("bracket")
    rows = [row for row in verdict.operations(folder / "trace") if "raise_flag" in row["name"]]
    assert len(rows) == len(brackets) > 0
    assert all(row["start_ns"] and row["enter_ns"] for row in rows)
    pairs = list(zip(rows, brackets, strict=True))
    assert all(bracket["before_ns"] <= row["enter_ns"] for row, bracket in pairs)
    margins = {
        "after the call's entry": [row["start_ns"] - row["enter_ns"] for row in rows],
        "before the flag was seen": [
            bracket["seen_ns"] - row["start_ns"] for row, bracket in pairs
        ],
    }
    for side, ns in margins.items():
        note(
            f"{len(ns)} starts, ns {side}: least {min(ns)}, median {statistics.median(ns):.0f}, "
            f"{sum(margin < 0 for margin in ns)} outside"
        )
    assert min(min(ns) for ns in margins.values()) >= 0


def test_late_launches_among_100000(folder, seed, note):
    draw = random.Random(seed).randrange
    stalls = [f"180@{draw(5_000, 50_000)}", f"5000@{draw(55_000, 100_000)}"]
    command = [jobs.EXAMPLES / "causes/gpu_busy", "-N", 100_000, *stalls]
    job = jobs.Job(command, folder, jobs.traced(folder)).wait(30)
    verdict.write_truth(folder, job, culprit="hog")
    truth, found = verdict.read_recording(folder)
    slight, long = verdict.find_stalls(truth, found)
    note(f"among 100,000 launches, {len(found['outliers'])} outliers\n  {slight}\n  {long}")
    verdict.assert_complete(found["totals"])
    for finding in slight, long:
        assert finding.outlier and finding.outlier["phase"] == "delay", str(finding)
        assert abs(finding.outlier["delay_ns"] / 1000 - finding.stall["length_us"]) < 60
    first = found["outliers"][0]
    assert long.outlier == first, verdict.describe(first)
