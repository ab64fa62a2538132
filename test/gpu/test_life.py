"""Exit, fork, graphs, hangs and death: the job behaves as untraced, and its trace can be read."""

import time

import pytest

from gpu import jobs, verdict

LIFE = jobs.PROGRAMS / "life"
# Every scenario begins with these.
OPENING_LAUNCHES = 102


def run_to_exit(scenario, folder, environment, name):
    """Returns the job, and the seconds from its call of exit() to its end."""
    job = jobs.Job([LIFE, scenario], folder, environment, name).wait(status=None)
    return job, time.monotonic() - job.fact("leaving")["at_ns"] / 1e9


@pytest.mark.parametrize("scenario", ["launching", "long-kernel", "reset", "fault"])
def test_exit(scenario, folder, note):
    untraced, usual = run_to_exit(scenario, folder, {}, "untraced")
    traced, taken = run_to_exit(scenario, folder, jobs.traced(folder), "traced")
    note(f"exit, {scenario}: {usual:.2f} s untraced, {taken:.2f} s traced")
    print(untraced, traced, sep="\n")
    # Threads that launch during exit() can crash an untraced program too.
    assert traced.process.returncode in (7, untraced.process.returncode)
    assert traced.facts("result") == untraced.facts("result")
    assert taken < usual + 2
    found = verdict.report(folder / "trace")
    assert verdict.launch_calls(found) > OPENING_LAUNCHES
    if scenario == "reset":
        assert found["totals"]["operations"] == 2 * OPENING_LAUNCHES
        verdict.assert_complete(found["totals"])


def test_threads_that_launch_seldom_crash_an_exit(folder, note):
    """Untraced, the runtime's own race crashes from none to half of them, by the machine."""
    runs = [run_to_exit("launching", folder, jobs.traced(folder), f"run{n}") for n in range(16)]
    crashes = sum(job.process.returncode != 7 for job, _ in runs)
    note(f"{crashes} of {len(runs)} exits crashed while threads launched")
    assert crashes <= 1


def test_fork(folder):
    jobs.Job([LIFE, "forks"], folder, jobs.traced(folder)).wait(30)
    found = verdict.report(folder / "trace")
    assert found["totals"]["processes"] == 1
    assert found["totals"]["operations"] == verdict.launch_calls(found)
    verdict.assert_complete(found["totals"])


@pytest.mark.usefixtures("pytorch")
def test_data_loader_workers(folder):
    command = [jobs.PYTHON, jobs.HERE / "frameworks/data_loader.py"]
    untraced = jobs.Job(command, folder, name="untraced")
    with untraced, jobs.Job(command, folder, jobs.traced(folder)) as traced:
        assert traced.wait(45).fact("result") == untraced.wait(45).fact("result")
    totals = verdict.report(folder / "trace")["totals"]
    assert totals["processes"] == 1
    verdict.assert_complete(totals)


@pytest.mark.parametrize("records_per_replay", [1, 5], ids=["whole", "nodes"])
def test_graphs(records_per_replay, folder):
    settings = {"graphs": "nodes"} if records_per_replay > 1 else {}
    untraced = jobs.Job([LIFE, "graphs"], folder, name="untraced")
    with untraced, jobs.Job([LIFE, "graphs"], folder, jobs.traced(folder, **settings)) as traced:
        assert traced.wait().fact("result") == untraced.wait().fact("result")
    expected = {"kernels": OPENING_LAUNCHES, "graphs": 500 * records_per_replay}
    counted = verdict.count_by_kind(verdict.operations(folder / "trace"))
    assert counted == {**expected, "sets": 1, "copies": 1}
    verdict.assert_complete(verdict.report(folder / "trace")["totals"])


@pytest.mark.parametrize("threads", [4, 16])
def test_a_slow_thread_is_paired_beside_threads_that_launch_flat_out(threads, folder, note):
    jobs.Job([LIFE, f"flood-of-{threads}"], folder, jobs.traced(folder)).wait(30)
    found = verdict.report(folder / "trace")
    totals = found["totals"]
    note(f"flood of {threads}: {totals}")
    assert totals["operations"] == verdict.launch_calls(found) > 1_600_000
    assert totals["missing"] == 0
    verdict.assert_complete(totals)


@pytest.mark.parametrize("scenario", ["long-steps", "one-ahead"])
def test_a_job_that_always_has_work_in_flight_loses_no_record(scenario, folder, note):
    with jobs.Job([jobs.PROGRAMS / "busy", scenario], folder, jobs.traced(folder)) as job:
        job.await_fact("running")
        withheld = []
        while job.process.poll() is None and len(withheld) < 20:
            time.sleep(0.5)
            found = verdict.report(folder / "trace")
            withheld.append(verdict.launch_calls(found) - found["totals"]["operations"])
        job.wait(30)
    # Not asserted: a CUPTI may withhold them or not, and both must work.
    note(f"{scenario}: launches without records, every half second: {withheld}")
    assert "cudalat:" not in job.output()
    verdict.write_truth(folder, job, culprit="hog")
    truth, found = verdict.read_recording(folder)
    assert found["totals"]["operations"] == verdict.launch_calls(found)
    verdict.assert_complete(found["totals"])
    (stall,) = verdict.find_stalls(truth, found)
    assert stall.has_culprit, str(stall)


def test_kill_loses_at_most_the_last_second(folder, note):
    with jobs.Job([LIFE, "await-kill"], folder, jobs.traced(folder)) as job:
        job.await_fact("running")
        time.sleep(1.6)
        killed_ns = time.monotonic_ns()
    recorded = verdict.launch_calls(verdict.report(folder / "trace")) - OPENING_LAUNCHES
    missing = [done for done in job.facts("done") if done["steps"] > recorded]
    lost_ns = killed_ns - missing[0]["at_ns"] if missing else 0
    note(f"SIGKILL: the trace lacks the last {lost_ns / 1e6:.0f} ms of calls")
    assert recorded > 0 and lost_ns < 1e9


def test_hung_job_is_shown_while_it_hangs_and_after_its_death(folder):
    with jobs.Job([LIFE, "hang"], folder, jobs.traced(folder)) as job:
        job.await_fact("hanging")
        time.sleep(2.5)
        while_hanging = verdict.report(folder / "trace")
        assert job.process.poll() is None
    for found in while_hanging, verdict.report(folder / "trace"):
        assert verdict.launch_calls(found) == OPENING_LAUNCHES + 1
        unfinished = found["processes"][0]["unfinished"]
        calls = [entry for entry in unfinished if not entry["returned"]]
        assert ["StreamSynchronize" in call["api"] for call in calls] == [True], unfinished
        assert calls[0]["age_ns"] > 1e9
        assert any(entry["returned"] for entry in unfinished)
