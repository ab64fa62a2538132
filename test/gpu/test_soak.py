"""25 million launches and 37.5 million graph nodes under a 64 MB bound.

CUDALAT_SOAK_ROUNDS shortens or lengthens it; a round is 1,000 launches and 1,500 nodes.
"""

import contextlib
import os
import time
from statistics import median

from gpu import jobs, verdict

ROUNDS = int(os.environ.get("CUDALAT_SOAK_ROUNDS", 25_000))
TIMEOUT = 20 + ROUNDS * 0.012
MB = 1 << 20


def disk_bytes(trace):
    total = 0
    for path in trace.glob("*/*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def first_and_last_minute(samples):
    """The span, and the median round of each. A run under two minutes is cut in halves."""
    start, end = samples[0]["at_ns"], samples[-1]["at_ns"]
    span = min(60e9, (end - start) / 2)
    return (
        span,
        median(s["round_ns"] for s in samples if s["at_ns"] <= start + span),
        median(s["round_ns"] for s in samples if s["at_ns"] >= end - span),
    )


def test_soak(folder, note):
    environment = jobs.traced(folder, max_size="64M", graphs="nodes")
    most_disk = 0
    with jobs.Job([jobs.PROGRAMS / "soak", ROUNDS], folder, environment) as job:
        while job.process.poll() is None and time.monotonic() < job.started + TIMEOUT:
            most_disk = max(most_disk, disk_bytes(folder / "trace"))
            time.sleep(0.2)
        job.wait(TIMEOUT)
    expected, samples = job.fact("expected"), job.facts("sample")
    # By a fifth of the way, buffers have reached their working size.
    settled, last = samples[len(samples) // 5], samples[-1]
    host, gpu = ((last[key] - settled[key]) / MB for key in ("host_bytes", "gpu_bytes"))
    span, early, late = first_and_last_minute(samples)
    note(
        f"soak: {expected} in {job.seconds:.0f} s, at most {most_disk / MB:.1f} MB of disk\n"
        f"  host memory {host:+.1f} to {last['host_bytes'] / MB:.0f} MB, GPU memory {gpu:+.1f} MB\n"
        f"  a round took {early / 1e6:.2f} ms at first and {late / 1e6:.2f} ms at last,"
        f" over {span / 1e9:.0f} s each"
    )
    verdict.write_truth(folder, job, culprit="hog")
    truth, found = verdict.read_recording(folder)
    (stall,) = verdict.find_stalls(truth, found)
    note(f"  {found['totals']}\n  {stall}")
    verdict.assert_complete(found["totals"])
    assert found["totals"]["operations"] == sum(expected.values())
    assert stall.has_culprit, str(stall)
    assert most_disk <= 64 * MB
    assert host < 16 and gpu < 8
    assert late < 1.1 * early
