"""Mode light against an oracle, against mode full, and beside what it must not disturb.

CUDALAT_BRACKET_SECONDS lengthens the first test, so that the clocks drift further.
"""

import contextlib
import os
import re
import signal
from collections import Counter
from dataclasses import dataclass, field
from statistics import median

import pytest

from gpu import cgroup, jobs, verdict

SECONDS = int(os.environ.get("CUDALAT_BRACKET_SECONDS", 4))
# Those that docs/causes.md has under "In the driver" and "On the host", and a host function.
CAUSES = [
    "allocation",
    "blocking_sync",
    "cold_start",
    "cpu_preempted",
    "cpu_throttled",
    "driver_lock",
    "graph_build",
    "host_code",
    "host_function",
    "implicit_sync",
    "io",
    "jit",
    "large_params",
    "launch_bound",
    "lazy_loading",
    "lock",
    "os_kernel",
    "page_faults",
    "pageable_copy",
    "queue_full",
    "slow_call",
    "stopped",
    "tracer",
]
POINTS = 5
RUNS = 7


def light(folder):
    return jobs.traced(folder, mode="light")


def test_graphs_lie_in_the_bracket(folder, note):
    command = [jobs.PROGRAMS / "graph_bracket", SECONDS]
    brackets = jobs.Job(command, folder, light(folder)).wait(SECONDS + 30).facts("bracket")
    rows = [row for row in verdict.operations(folder / "trace") if row["name"] == "graph"]
    settings = verdict.report(folder / "trace")["processes"][0]["settings"]
    (stated,) = (row["value"] for row in settings if row["name"].startswith("event times"))
    error_ns = 1000 * int(re.search(r"at most (\d+) us", stated)[1])
    pairs = list(zip(rows, brackets, strict=True))
    margins = {
        "start after the call": [row["start_ns"] - it["before_ns"] for row, it in pairs],
        "start before the first write": [it["started_ns"] - row["start_ns"] for row, it in pairs],
        "end before the synchronize": [it["ended_ns"] - row["end_ns"] for row, it in pairs],
    }
    early = [it["running_ns"] - row["end_ns"] for row, it in pairs]
    note(f"light, {len(pairs)} graphs in {SECONDS} s; stated as early by under {stated}")
    for side, ns in margins.items():
        note(f"  ns {side}: least {min(ns)}, median {median(ns):.0f}")
    note(f"  ns end before the last write: most {max(early)}, median {median(early):.0f}")
    assert min(min(ns) for ns in margins.values()) >= 0
    assert max(early) <= error_ns


@pytest.mark.parametrize("shape", ["memsets", "diamonds"])
def test_a_graph_starts_where_its_long_launch_call_hands_it_over(shape, folder, note):
    starts = jobs.Job([jobs.PROGRAMS / "graph_starts", shape], folder, light(folder)).wait()
    rows = [row for row in verdict.operations(folder / "trace") if row["name"] == "graph"]
    pairs = list(zip(rows, starts.facts("start"), strict=True))
    early = [it["written_ns"] - row["start_ns"] for row, it in pairs]
    call_ns = median(row["exit_ns"] - row["enter_ns"] for row in rows)
    late = {number: -ns for number, ns in enumerate(early) if ns < 0}
    note(f"light, {len(rows)} graphs of {shape}, in calls of {call_ns:.0f} ns")
    note(f"  ns start before the first write: median {median(early):.0f}; late, by launch: {late}")
    assert 0 <= median(early) < call_ns / 2
    assert len(late) <= len(rows) / 20


def record_example(cause, mode, folder, seed):
    """Returns the first finding's cause, and the ledger."""
    folder.mkdir()
    with cgroup.cpu_quota() if cause == "cpu_throttled" else contextlib.nullcontext([]) as prefix:
        command = [*prefix, jobs.EXAMPLES / "causes" / cause, "-s", seed, "-n", 4]
        jobs.Job(command, folder, jobs.traced(folder, mode=mode)).wait(45)
    found = verdict.report(folder / "trace")
    first = verdict.first_cause(found, cause)
    assert first, found["findings"]
    return first, found["ledger"]


@dataclass
class Runs:
    firsts: Counter = field(default_factory=Counter)
    ledgers: list = field(default_factory=list)

    def add(self, first, ledger):
        self.firsts[first] += 1
        self.ledgers.append(ledger)

    def ms(self, name):
        return median(ledger[f"{name}_ns"] for ledger in self.ledgers) / 1e6

    def share(self, name):
        return median(verdict.share(ledger, name) for ledger in self.ledgers)

    def __str__(self):
        return f"{dict(self.firsts)}, busy {self.ms('busy'):.1f} of {self.ms('span'):.1f} ms"


@pytest.mark.parametrize("cause", CAUSES)
def test_the_first_finding_and_the_ledger_are_those_of_full(cause, folder, seed, note):
    """Two runs in full can be 15 points apart, or swap level findings, so the modes take turns."""
    full, estimated = Runs(), Runs()
    for number in range(RUNS):
        full.add(*record_example(cause, "full", folder / f"full{number}", seed))
        estimated.add(*record_example(cause, "light", folder / f"light{number}", seed))
    points, account = max(
        (abs(estimated.share(it) - full.share(it)), it) for it in verdict.ACCOUNTS
    )
    note(f"{cause}: full {full}; light {estimated}; {account} is {points:.1f} points apart")
    ((commonest, _),) = estimated.firsts.most_common(1)
    assert commonest in full.firsts
    slack_ms = full.ms("span") * POINTS / 100
    is_busy_right = abs(full.ms("busy") - estimated.ms("busy")) <= slack_ms
    if points > POINTS and is_busy_right and full.ms("span") - estimated.ms("span") > slack_ms:
        pytest.xfail("busy time agrees, but CUPTI itself makes the run longer")
    assert points <= POINTS, account


@pytest.mark.parametrize("program", ["counts", "counts-static", "counts-per-thread"])
def test_counts(program, folder):
    untraced = jobs.Job([jobs.PROGRAMS / program], folder, name="untraced").wait()
    traced = jobs.Job([jobs.PROGRAMS / program], folder, light(folder)).wait()
    assert traced.fact("result") == untraced.fact("result") and "cudalat:" not in traced.output()
    verdict.assert_complete(verdict.report(folder / "trace")["totals"])
    assert verdict.count_by_kind(verdict.operations(folder / "trace")) == untraced.fact("expected")


@pytest.mark.parametrize("scenario", ["launching", "long-kernel", "reset", "fault", "graphs"])
def test_the_job_ends_as_it_would_untraced(scenario, folder):
    command = [jobs.PROGRAMS / "life", scenario]
    untraced = jobs.Job(command, folder, name="untraced").wait(status=None)
    traced = jobs.Job(command, folder, light(folder)).wait(status=None)
    assert traced.process.returncode in (7, untraced.process.returncode), str(traced)
    assert traced.facts("result") == untraced.facts("result")
    assert verdict.report(folder / "trace")["totals"]["estimated"] > 100


@pytest.mark.usefixtures("pytorch")
def test_beside_torch_profiler(folder):
    command = [jobs.PYTHON, jobs.HERE / "frameworks/profile_torch.py"]
    job = jobs.Job(command, folder, light(folder)).wait(90)
    assert [window["seen"] for window in job.facts("profiled")] == [100, 100]
    assert verdict.report(folder / "trace")["totals"]["estimated"] >= 3200


def test_beside_nsys(folder):
    if not jobs.nsys(""):
        pytest.skip("nsys is not installed")
    command = [*jobs.nsys("beside"), jobs.EXAMPLES / "causes/host_code", "-N", 20_000]
    with jobs.Job(command, folder, light(folder)) as job:
        job.wait(45, status=None).fact("loop")
    assert verdict.report(folder / "trace")["totals"]["estimated"] == 20_002


def test_attach_brings_cupti_for_a_while(folder):
    with jobs.Job([jobs.PROGRAMS / "life", "replay-and-launch"], folder, light(folder)) as job:
        job.await_fact("running")
        command = [verdict.TOOL, "attach", job.process.pid, "--duration", "100ms", "--no-report"]
        for number in range(2):
            jobs.Job([*command, "-o", folder / "attached"], folder, name=f"attach{number}").wait()
        job.process.send_signal(signal.SIGTERM)
        assert job.wait(40).fact("result")["intact"]
    rows = verdict.operations(folder / "trace")
    assert (rows[0]["estimated"], rows[-1]["estimated"]) == ("1", "1")
    assert any(row["queue_ns"] for row in verdict.operations(folder / "attached"))
