"""Who came late to the collectives, from a folder of PyTorch profiler traces."""

import json
import subprocess

import profiles
import pytest
import reading
from profiles import START, event, launch

STEPS, STEP, WORK = 4, 20_000, 80


def rank_events(longer, began, pause):
    yield event("cuda_runtime", "cudaEventRecord", START + began, 1, correlation=1)
    for i in range(STEPS):
        at = START + i * STEP + (0 if i else began) + pause + 10
        end = START + (i + 1) * STEP
        ready = at + 8 + WORK + longer
        yield from launch(10 + 2 * i, at, WORK + longer, name="gemm")
        yield from launch(11 + 2 * i, at + 10, end - ready, "ncclKernel_AllReduce", start=ready)


def report(build, folder, *options, longer=(), began=(), pause=()):
    """Each keyword maps ranks to microseconds."""
    for rank in range(4):
        events = rank_events(*(dict(by).get(rank, 0) for by in (longer, began, pause)))
        profiles.save(folder / f"{rank}.json", events, rank)
    command = [build / "bin/cudalat", "report", *options, folder]
    return subprocess.check_output(command, text=True, timeout=reading.TIMEOUT)


def stragglers(build, folder, **more):
    return json.loads(report(build, folder, "--json", **more))["stragglers"]


def column(found, key):
    return [row[key] for row in found["ranks"]]


@pytest.mark.parametrize("late", [[3], [2, 3], [0, 1, 3]])
def test_ranks_that_are_late_together_are_all_late(build, tmp_path, late):
    found = stragglers(build, tmp_path, pause=dict.fromkeys(late, 5000))
    assert column(found, "times_late") == [STEPS * (rank in late) for rank in range(4)]
    assert {row["late_ns"] for row in found["late"]} == {5_000_000}
    assert {row["longer_ns"] for row in found["late"]} == {0}
    assert {row["how"] for row in found["late"]} == {"launched-late"}
    assert [member["rank"] for member in found["group"]["members"]] == late
    waited = (4 - len(late)) * STEPS * 5_000_000
    assert sum(column(found, "waited_ns")) == waited
    assert sum(column(found, "cost_ns")) == pytest.approx(waited, abs=10)


def test_a_little_lateness_within_a_group_does_not_hide_it(build, tmp_path):
    found = stragglers(build, tmp_path, pause={2: 5000, 3: 5400})
    assert column(found, "late_ns") == [0, 0, STEPS * 5_000_000, STEPS * 5_400_000]
    text = " ".join(report(build, tmp_path, pause={2: 5000, 3: 5400}).split())
    assert "rank 2 and rank 3 came last to 4 of 4" in text


def test_a_late_rank_whose_kernel_ran_longer(build, tmp_path):
    found = stragglers(build, tmp_path, longer={1: 5000})
    assert column(found, "how") == [None, "computed-slowly", None, None]
    assert column(found, "cause") == [None, "longer-kernels", None, None]
    assert {(row["kernel"], row["longer_ns"]) for row in found["late"]} == {("gemm", 5_000_000)}
    text = " ".join(report(build, tmp_path, longer={1: 5000}).split())
    assert "kernel gemm ran 5.00 ms longer" in text


def test_a_trace_that_began_later_makes_no_rank_late(build, tmp_path):
    found = stragglers(build, tmp_path, began={3: 7000})
    assert (found["matched"], found["began_late"], found["late"]) == (STEPS, 1, [])
    text = " ".join(report(build, tmp_path, began={3: 7000}).split())
    assert "1 collective left out, since the trace of rank 3 began 7.00 ms later" in text
    found = stragglers(build, tmp_path, began={3: 7000}, longer={3: 2000})
    assert column(found, "times_late") == [0, 0, 0, STEPS - 1]
