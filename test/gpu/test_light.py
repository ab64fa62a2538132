"""Mode light against an oracle, against mode full, and beside what it must not disturb.

CUDALAT_BRACKET_SECONDS lengthens the first test, so that the clocks drift further.
"""

import contextlib
import operator
import os
import re
import signal
import statistics
from collections import Counter
from dataclasses import dataclass, field
from statistics import median

import pytest

from gpu import cgroup, jobs, verdict

SECONDS = int(os.environ.get("CUDALAT_BRACKET_SECONDS", 4))
ACCOUNTS = ["busy", "stall", "recurring", "launch_bound", "waiting", "warm_up", "unknown"]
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
RUNS = 3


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


def record_example(cause, mode, folder, seed):
    """Returns the first finding's cause, the ledger, and its stalls' time by its own clock."""
    folder.mkdir()
    with cgroup.cpu_quota() if cause == "cpu_throttled" else contextlib.nullcontext([]) as prefix:
        command = [*prefix, jobs.EXAMPLES / "causes" / cause, "-s", seed, "-n", 4]
        job = jobs.Job(command, folder, jobs.traced(folder, mode=mode)).wait(45)
    found = verdict.report(folder / "trace")
    # One example needs a slow kernel, whose cause lies on the GPU.
    means = verdict.PROVOKED_BY.get(cause.replace("_", "-"))
    first = next(row["cause"] for row in found["findings"] if row["cause"] != means)
    return (
        first,
        found["ledger"],
        sum(it["end_ns"] - it["start_ns"] for it in job.facts("injected")),
    )


@dataclass
class Runs:
    firsts: list = field(default_factory=list)
    ledgers: list = field(default_factory=list)
    injected_ns: list = field(default_factory=list)

    def add(self, first, ledger, injected_ns):
        self.firsts.append(first)
        self.ledgers.append(ledger)
        self.injected_ns.append(injected_ns)

    def with_stalls_of(self, ns):
        """As if the injected stalls had taken that long in each run."""
        ledgers = [
            ledger | {key: ledger[key] + ns - own_ns for key in ("stall_ns", "span_ns")}
            for ledger, own_ns in zip(self.ledgers, self.injected_ns, strict=True)
        ]
        return Runs(self.firsts, ledgers)

    def shares(self):
        return [
            median(100 * ledger[f"{name}_ns"] / ledger["span_ns"] for ledger in self.ledgers)
            for name in ACCOUNTS
        ]

    def busy_and_span(self):
        return [median(it[key] for it in self.ledgers) for key in ("busy_ns", "span_ns")]

    def __str__(self):
        busy, span = self.busy_and_span()
        return f"{'/'.join(Counter(self.firsts))}, busy {busy / 1e6:.1f} of {span / 1e6:.1f} ms"


def points_apart(these, those):
    return dict(zip(ACCOUNTS, map(operator.sub, these.shares(), those.shares()), strict=True))


def furthest(points):
    return max(map(abs, points.values()))


def ties_with_first(cause, folder):
    """Findings that are closer than the ledgers need to be can come in either order."""
    found = verdict.report(folder / "trace")
    least_ns = found["findings"][0]["cost_ns"] - found["ledger"]["span_ns"] * POINTS / 100
    return any(row["cause"] == cause and row["cost_ns"] >= least_ns for row in found["findings"])


@pytest.mark.parametrize("cause", CAUSES)
def test_the_first_finding_and_the_ledger_are_those_of_full(cause, folder, seed, note):
    """Even two runs in full differ, so where one pair disagrees, the medians of three decide."""
    full, estimated = Runs(), Runs()
    for number in range(RUNS):
        full.add(*record_example(cause, "full", folder / f"full{number}", seed))
        estimated.add(*record_example(cause, "light", folder / f"light{number}", seed))
        first = statistics.mode(estimated.firsts)
        points = points_apart(estimated, full)
        agrees = first in full.firsts and furthest(points) <= POINTS
        if agrees and number == 0:
            break
    apart = {name: round(it, 1) for name, it in points.items() if round(it)}
    note(f"{cause}: full {full}; light {estimated}; points {apart}")
    if not agrees:
        # A real munmap or allocation takes up to half as long again in one run as in another.
        ns = median(full.injected_ns)
        evened = furthest(points_apart(estimated.with_stalls_of(ns), full.with_stalls_of(ns)))
        note(f"  {evened:.1f} points apart with stalls of equal length, by the job's own clock")
        agrees = first in full.firsts and evened <= POINTS
    (busy, span), (light_busy, light_span) = full.busy_and_span(), estimated.busy_and_span()
    slack_ns = span * POINTS / 100
    is_right = first in full.firsts and abs(busy - light_busy) <= slack_ns
    if not agrees and is_right and span - light_span > slack_ns:
        pytest.xfail(f"busy time agrees, but CUPTI itself makes the run longer: {apart}")
    if not agrees and furthest(points) <= POINTS and ties_with_first(first, folder / "full0"):
        pytest.xfail(f"the ledgers agree, but {first} is level with {full.firsts[0]} in full")
    assert agrees, (full.firsts, estimated.firsts, apart)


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
