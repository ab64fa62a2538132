"""Judging a trace against what the traced program says it did. Needs no GPU.

A recording is a folder that holds trace/ and truth.json.
"""

import csv
import io
import json
import subprocess
from collections import Counter
from dataclasses import dataclass

from paths import BUILD

TOOL = BUILD / "bin/cudalat"

# A machine inflicts these on any program now and then, so naming them invents nothing.
AMBIENT_CAUSES = {"cpu-preempted", "page-faults", "host-code", "tracer", "unexplained"}
# To put its thread to sleep, that example runs a kernel that really is slow.
PROVOKED_BY = {"blocking-sync": "slow-kernel"}
ACCOUNTS = ["busy", "stall", "recurring", "launch_bound", "waiting", "warm_up", "unknown"]


def run_tool(*arguments, tool=TOOL):
    command = [str(word) for word in (tool, *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, f"{' '.join(command)}: status {done.returncode}\n{done.stderr}"
    return done.stdout


def report(trace, *options, tool=TOOL):
    return json.loads(run_tool("report", "--json", "--top", "0", *options, trace, tool=tool))


def first_cause(found, example):
    """That of the first finding, leaving aside what the example needs to provoke its own."""
    means = PROVOKED_BY.get(example.replace("_", "-"))
    return next((row["cause"] for row in found["findings"] if row["cause"] != means), None)


def share(ledger, account):
    return 100 * ledger[f"{account}_ns"] / ledger["span_ns"]


def operations(trace):
    """The rows of the CSV export, in the order of their calls. Unknown times are None."""
    rows = list(csv.DictReader(io.StringIO(run_tool("export", "--csv", trace))))
    for row in rows:
        row.update({key: int(row[key]) if row[key] else None for key in row if key.endswith("_ns")})
    return sorted(rows, key=lambda row: row["enter_ns"] or 0)


def count_by_kind(rows):
    """Operations by the kind of call that started them; any other call under its own name."""
    kinds = {"GraphLaunch": "graphs", "Kernel": "kernels", "Memcpy": "copies", "Memset": "sets"}
    return Counter(
        next((kind for word, kind in kinds.items() if word in row["api"]), row["api"] or "unpaired")
        for row in rows
    )


def launch_calls(found):
    return sum(api["count"] for api in found["apis"] if "LaunchKernel" in api["api"])


def assert_complete(totals):
    assert totals["operations"] > 0, totals
    assert totals["paired"] == totals["operations"], totals
    assert (totals["dropped"], totals["bad_timestamps"]) == (0, 0), totals


def write_truth(folder, job, **more):
    truth = {"injected": job.facts("injected"), "loops": job.facts("loop"), **more}
    (folder / "truth.json").write_text(json.dumps(truth, indent=1) + "\n")
    return truth


def read_recording(folder, tool=TOOL):
    truth = json.loads((folder / "truth.json").read_text())
    return truth, report(folder / "trace", *truth.get("options", []), tool=tool)


def overlap_ns(outlier, window):
    end = min(outlier["end_ns"], window["end_ns"])
    return end - max(outlier["start_ns"], window["start_ns"])


def lies_mostly_in(outlier, window):
    return 2 * overlap_ns(outlier, window) > outlier["end_ns"] - outlier["start_ns"]


def describe(outlier):
    if not outlier:
        return "no outlier"
    return (
        f"#{outlier['id']} {outlier['cause']} ({outlier['confidence']}), {outlier['phase']} "
        f"{outlier['excess_ns'] // 1000} us in {outlier['api']}, culprit {outlier['culprit']}"
    )


@dataclass
class Finding:
    """One injected stall, and the outlier that accounts for most of it."""

    stall: dict
    outlier: dict | None
    culprit: str | None

    @property
    def named(self):
        return self.outlier["cause"] if self.outlier else "missed"

    @property
    def right(self):
        return self.named == self.stall["cause"]

    @property
    def confidently_wrong(self):
        if self.right or self.named in ("missed", "unexplained"):
            return False
        return self.outlier["confidence"] == "measured"

    @property
    def has_culprit(self):
        return self.right and (self.culprit or "") in (self.outlier["culprit"] or "")

    def __str__(self):
        return f"{self.stall['cause']} {self.stall['length_us']} us: {describe(self.outlier)}"


def find_stalls(truth, found):
    """The thread and the time choose the outlier, and not whether it has the injected cause."""
    findings = []
    for stall in truth["injected"]:
        during = [
            outlier
            for outlier in found["outliers"]
            if outlier["tid"] == stall["tid"]
            and lies_mostly_in(outlier, stall)
            and outlier["cause"] != PROVOKED_BY.get(stall["cause"])
        ]
        largest = max(during, key=lambda o: min(overlap_ns(o, stall), o["excess_ns"]), default=None)
        findings.append(Finding(stall, largest, truth.get("culprit")))
    return findings


def assert_healthy(truth, found):
    """Returns the share of the program's loop that was reported as lost."""
    (loop,) = truth["loops"]
    during = [outlier for outlier in found["outliers"] if overlap_ns(outlier, loop) > 0]
    possible = AMBIENT_CAUSES | set(truth["true_causes"])
    invented = [describe(outlier) for outlier in during if outlier["cause"] not in possible]
    assert not invented, f"{len(invented)} invented causes: {invented[:5]}"
    lost_ns = sum(min(outlier["lost_ns"] or 0, overlap_ns(outlier, loop)) for outlier in during)
    lost = lost_ns / (loop["end_ns"] - loop["start_ns"])
    assert lost < 0.01, f"{lost:.1%} lost: {[describe(outlier) for outlier in during[:5]]}"
    return lost
