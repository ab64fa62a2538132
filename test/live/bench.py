"""What `cudalat watch` costs, how soon it tells, and whether it stays flat: bench.py MILLIONS"""

import contextlib
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from paths import BUILD
from tracing import MS, Tracer
from watching import Watch, await_true, cpu_seconds, total

RATE = 100_000
SECONDS = 40
STALLS = 30
# In each round one process goes on, and a short one comes and goes.
LONG_LAUNCHES, SHORT_LAUNCHES = 800_000, 200_000
LINES = 10


def megabytes(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def open_files(pid):
    names = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.add(link.readlink())
    return names


@contextlib.contextmanager
def watched(*options):
    with tempfile.TemporaryDirectory() as folder:
        tracer = Tracer(BUILD, Path(folder))
        tracer.trace.mkdir()
        with Watch(tracer.tool, *options, tracer.trace) as watch:
            yield tracer, watch


def measure_cost():
    with watched() as (tracer, watch), tracer.start("job", "paced", RATE, SECONDS) as job:
        start = time.monotonic()
        while job.poll() is None:
            watch.page()
            time.sleep(1)
        seconds = time.monotonic() - start
        rate = total(watch.final_metrics(1), "cudalat_operations_total") / seconds
        share = cpu_seconds(watch.process.pid) / seconds
        peak = megabytes(watch.process.pid, "VmHWM")
    stalls = len(watch.find("stall")) / seconds
    print(f"{rate:,.0f} launches, {stalls:.0f} stalls and a scrape a second: ", end="")
    print(f"{share:.1%} of a core, {peak:.0f} MB")


def measure_delay():
    """Every other stall is the job's last work before a pause."""
    with watched("--over", "290ms") as (tracer, watch), tracer.start("job", "steered", MS) as job:
        tracer.await_ready(job)
        for i in range(STALLS):
            os.write(job.stdin.fileno(), b"xdi" if i % 2 else b"xd")
            await_true(lambda i=i: len(watch.find("stall", phase="delay")) > i)
            time.sleep(random.random())
        tracer.finish(job)
        watermarks = tracer.events().of("progress")
    print("seconds from a stall's end until its records were written, and until its line:")
    for stall in sorted(
        watch.find("stall", phase="delay"), key=lambda it: it["seen_ns"] - it["end_ns"]
    ):
        end_ns = stall["end_ns"]
        written_ns = next(it["at_ns"] for it in watermarks if it["complete_ns"] >= end_ns)
        print(f"{(written_ns - end_ns) / 1e9:6.2f} {(stall['seen_ns'] - end_ns) / 1e9:6.2f}")


def load(folder, rank, start_s, launches):
    command = [BUILD / "test/live/load", folder, *map(str, [rank, start_s, launches])]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def measure_growth(rounds):
    print(f"{'operations':>14} {'processes':>10} {'MB':>6} {'peak MB':>8} {'files':>6} CPU ns each")
    with (
        watched("--over", "1s", "--hang", "1h") as (tracer, watch),
        load(tracer.trace / "long", 0, 1, LONG_LAUNCHES) as long,
    ):
        pid, now_s, cpu_before, step = watch.process.pid, 1, 0, max(rounds // LINES, 1)
        for number in range(rounds):
            with load(tracer.trace / f"short-{number}", 1, now_s, SHORT_LAUNCHES) as short:
                short.communicate(b"\n")
            long.stdin.write(b"\n")
            now_s = int(long.stdout.readline())
            latest = tracer.trace / f"long/chunk-{number:08}"
            await_true(lambda latest=latest: latest in open_files(pid))
            (tracer.trace / f"long/chunk-{number - 1:08}").unlink(missing_ok=True)
            for event in watch.find("ended"):
                shutil.rmtree(event["path"], ignore_errors=True)
            if (number + 1) % step == 0:
                each = (cpu_seconds(pid) - cpu_before) / step * 1e3
                cpu_before = cpu_seconds(pid)
                print(
                    f"{(number + 1) * 10**6:14,} {number + 2:10} {megabytes(pid, 'VmRSS'):6.0f} "
                    f"{megabytes(pid, 'VmHWM'):8.0f} {len(open_files(pid)):6} {each:11.0f}",
                    flush=True,
                )
                watch.page()
        long.communicate()
        await_true(lambda: len(watch.find("ended")) == rounds + 1)


if __name__ == "__main__":
    print("cudalat watch --json --listen")
    measure_cost()
    measure_delay()
    measure_growth(int(sys.argv[1]))
