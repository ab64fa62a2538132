"""Stalls that only samples explain: the first finding names the cause and the line to change."""

import contextlib
import signal
import time

import pytest

from gpu import jobs, verdict

SCRIPT = jobs.HERE / "frameworks/stalls.py"


def record(folder, *command, status=0):
    jobs.Job(command, folder, jobs.traced(folder)).wait(90, status)
    print(verdict.run_tool("report", folder / "trace"))
    return verdict.report(folder / "trace")


def assert_first_finding(found, cause, words):
    first = found["findings"][0]
    assert (first["kind"] in ("stall", "recurring"), first["cause"]) == (True, cause)
    assert words in f"{first['culprit']} {first['place']}"


@pytest.mark.parametrize(
    ("program", "cause", "words"),
    [
        ("fork_elsewhere", "os-kernel", "fork()"),
        ("unhooked_call", "slow-call", "choose_block_size"),
    ],
)
def test_native(program, cause, words, folder):
    assert_first_finding(record(folder, jobs.PROGRAMS / program, "-n", 5), cause, words)


@pytest.mark.parametrize(
    ("scenario", "package", "cause", "words"),
    [
        ("takes_turns_at_gil", "torch", "python-gil", "count_words"),
        ("fills_log_pipe", "torch", "io", "write on a pipe"),
        ("recompiles_in_jax", "jax", "jit", "recompiles_in_jax"),
    ],
)
def test_python(scenario, package, cause, words, folder):
    if not jobs.has_package(package):
        pytest.skip(f"{jobs.PYTHON} has no {package}")
    assert_first_finding(record(folder, jobs.PYTHON, SCRIPT, scenario), cause, words)


def test_short_stalls_get_their_place(folder, note):
    """The example computes and sleeps by turns."""
    stalls = [f"{5000 if i % 2 else 20000}@{500 + 150 * i}" for i in range(8)]
    placed = {"compute_for": 0, "sleep_for": 0}
    for run in range(10):
        (own := folder / str(run)).mkdir()
        job = jobs.Job([jobs.EXAMPLES / "causes/host_code", *stalls], own, jobs.traced(own)).wait()
        verdict.write_truth(own, job)
        for index, found in enumerate(verdict.find_stalls(*verdict.read_recording(own))):
            function = "sleep_for" if index % 2 else "compute_for"
            placed[function] += found.right and function in (found.outlier["culprit"] or "")
    note(f"of 40 stalls each, 20 ms running and 5 ms asleep, these got their place: {placed}")
    assert min(placed.values()) >= 36


@pytest.mark.usefixtures("pytorch")
def test_a_job_that_is_killed_in_a_collection(folder):
    found = record(folder, jobs.PYTHON, SCRIPT, "dies_collecting", status=-signal.SIGKILL)
    assert_first_finding(found, "python-gc", "dies_collecting")
    assert "dies_collecting" in found["verdict"]


@pytest.mark.usefixtures("pytorch")
def test_the_rank_that_does_not_reach_a_collective(folder):
    command = [jobs.PYTHON, SCRIPT, "misses_collective"]
    environment = {**jobs.traced(folder), "GLOO_SOCKET_IFNAME": "lo"}
    with contextlib.ExitStack() as stack:
        ranks = [
            stack.enter_context(jobs.Job(command, folder, {**environment, "RANK": rank}, rank))
            for rank in "012"
        ]
        for job in ranks:
            job.await_fact("stuck", 60)
        time.sleep(3)
    found = verdict.report(folder / "trace")
    assert [absent["rank"] for absent in found["hang"]["absent"]] == [1], found["verdict"]
    assert "misses_collective" in found["verdict"]
