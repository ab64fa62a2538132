"""Times `cudalat report` on generated traces: bench.py TOOL MAKE_TRACE [JOB...]

A job is RANKS:OPERATIONS_OF_EACH:LAUNCHES_IN_A_STEP. Each step ends with an all-reduce.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

RUNS = int(os.environ.get("REPORT_RUNS", "3"))
JOBS = (
    "1:10000000:500",
    "8:1250000:500",
    "64:156000:500",
    "1024:40000:500",
    "1024:10000:20",
    "8192:10000:20",
)


def time_report(tool, trace, ranks, operations, steps):
    """Wall and CPU seconds, and peak resident megabytes, of one run that counts everything."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        command = [tool, "report", "--json", "--top", "10", trace]
        with subprocess.Popen(command, stdout=output) as report:
            _, status, usage = os.wait4(report.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        assert status == 0
        found = json.load(output)
    totals, stragglers = found["totals"], found["stragglers"]
    assert totals["paired"] == totals["operations"] == ranks * operations, totals
    if ranks > 1:
        assert stragglers["left_out"] == stragglers["unmatched"] == 0
        assert [row["matched"] for row in stragglers["ranks"]] == [steps] * ranks
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def time_job(tool, make_trace, ranks, operations, step):
    count, steps = ranks * operations, operations // step
    with tempfile.TemporaryDirectory() as trace:
        subprocess.run([make_trace, trace, str(ranks), str(count), str(step)], check=True)
        runs = [time_report(tool, trace, ranks, operations, steps) for _ in range(RUNS)]
    seconds, cpu, _ = min(runs)
    print(
        f"{ranks:5} {count:12,} {ranks * steps:12,} {seconds:8.2f} {count / seconds / 1e6:10.2f} "
        f"{cpu / count * 1e9:12.0f} {max(run[2] for run in runs):8.0f}",
        flush=True,
    )


def main(tool, make_trace, *jobs):
    cores = len(os.sched_getaffinity(0))
    print(f"cudalat report on {cores} cores, 8 ranks to a host: the quickest of {RUNS} runs")
    print("ranks   operations  collectives  seconds  million/s  CPU ns each  peak MB", flush=True)
    for job in jobs or JOBS:
        time_job(tool, make_trace, *map(int, job.split(":")))


if __name__ == "__main__":
    main(*sys.argv[1:])
