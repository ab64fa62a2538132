"""Times `cudalat report` on generated traces: bench.py TOOL MAKE_TRACE MILLIONS..."""

import json
import os
import subprocess
import sys
import tempfile
import time

RUNS = 3


def time_report(tool, trace):
    """Wall and CPU seconds, peak resident megabytes and the operations counted, in one run."""
    start = time.perf_counter()
    with subprocess.Popen(
        [tool, "report", "--json", "--top", "10", trace], stdout=subprocess.PIPE
    ) as report:
        totals = json.load(report.stdout)["totals"]
        _, status, usage = os.wait4(report.pid, 0)
    seconds = time.perf_counter() - start
    assert status == 0 and totals["paired"] == totals["operations"], totals
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, totals["operations"]


def main(tool, make_trace, *millions):
    print(f"cudalat report, with all causes: the quickest of {RUNS} runs")
    print(f"{'ranks':>5} {'operations':>12} {'million/s':>10} {'CPU ns each':>12} {'peak MB':>8}")
    for size in millions:
        for ranks in (1, 64):
            with tempfile.TemporaryDirectory() as trace:
                wanted = int(size) * 10**6
                subprocess.run([make_trace, trace, str(ranks), str(wanted)], check=True)
                seconds, cpu, megabytes, count = min(time_report(tool, trace) for _ in range(RUNS))
            assert count == wanted
            print(
                f"{ranks:5} {count:12,} {count / seconds / 1e6:10.2f} "
                f"{cpu / count * 1e9:12.0f} {megabytes:8.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
