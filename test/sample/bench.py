"""What sampling costs, on the stand-in driver: bench.py ROUNDS

Live processes take turns, as in the benchmark of the hooks. All are traced in mode `calls`: "off"
and "control" without sampling, so what "control" seems to add is noise.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from gpu.bench.compare import by_contender, difference, paired_levels
from gpu.jobs import traced
from hooks.bench import print_target
from paths import BUILD

STANDIN = BUILD / "test/standin"
CONTENDERS = ("off", "control", "on")
PROCESSES = 5
# Microseconds asleep and roughly running in each step, and the most that sampling may add in %.
JOBS = {
    "no stall": (0, 0, 0.5),
    "asleep in each step": (5000, 0, 2),
    "running in each step": (0, 5000, 2),
}
BUSY_S, IDLE_S, SETTLING_S = 3, 20, 10


class Worker:
    def __init__(self, name, scratch, sleep_us, compute_us):
        self.name = name
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        variables = traced(self.folder, mode="calls", sampling="on" if name == "on" else "off")
        self.process = subprocess.Popen(
            [STANDIN / "sample-job", "steps", str(sleep_us), str(compute_us)],
            env=variables | {"LD_LIBRARY_PATH": str(STANDIN), "PATH": os.environ["PATH"]},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def turn(self):
        """Its wall time, and the CPU time of the job's thread."""
        print(file=self.process.stdin, flush=True)
        return tuple(map(int, self.process.stdout.readline().split()))

    def sampler_cpu_ns(self):
        for task in Path(f"/proc/{self.process.pid}/task").iterdir():
            if (task / "comm").read_text() == "cudalat-sample\n":
                return int((task / "schedstat").read_text().split()[0])
        raise AssertionError("it has no sampling thread")

    def trace_bytes(self):
        return sum(path.stat().st_size for path in self.folder.rglob("chunk-*"))

    def finish(self):
        self.process.communicate()
        assert self.process.returncode == 0


def added_percent(workers, series, name):
    levels = by_contender(workers, paired_levels(series))
    return [100 * ns / mean(levels["off"]) for ns in difference(levels[name], levels["off"])]


def compare(job, scratch, rounds):
    *stall, limit = JOBS[job]
    workers = [Worker(name, scratch, *stall) for name in CONTENDERS * PROCESSES]
    # Its turns are a tenth as long.
    rounds *= 1 if any(stall) else 10
    turns = {worker: [] for worker in workers}
    for worker in workers:
        worker.turn()
    for _ in range(rounds):
        for worker in random.sample(workers, len(workers)):
            turns[worker].append(worker.turn())
    for worker in workers:
        worker.finish()
    wall, cpu = ([[turn[i] for turn in turns[worker]] for worker in workers] for i in (0, 1))
    print_target(f"{job}: wall time", *added_percent(workers, wall, "on"), limit, "%")
    print("{:44}{:8.2f} +-{:<6.2f}%".format("  control", *added_percent(workers, wall, "control")))
    # Of a job that mostly sleeps, the CPU time says little.
    if not stall[0]:
        print_target("  CPU time of its thread", *added_percent(workers, cpu, "on"), limit, "%")


def sampler_share(worker, activity):
    """In % of one CPU."""
    start_ns, start_cpu_ns = time.monotonic_ns(), worker.sampler_cpu_ns()
    activity()
    return 100 * (worker.sampler_cpu_ns() - start_cpu_ns) / (time.monotonic_ns() - start_ns)


def keep_busy(worker):
    until = time.monotonic() + BUSY_S
    while time.monotonic() < until:
        worker.turn()


def measure_sampler(job, scratch):
    worker = Worker("on", scratch, *JOBS[job][:2])
    worker.turn()
    share = sampler_share(worker, lambda: keep_busy(worker))
    worker.finish()
    print(f"{'  the sampling thread uses':44}{share:8.2f}{'':9}% of a CPU", flush=True)


def measure_idle(scratch):
    sampled, plain = workers = [Worker(name, scratch, 0, 0) for name in ("on", "off")]
    for worker in workers:
        worker.turn()
    time.sleep(SETTLING_S)
    before = sampled.trace_bytes() - plain.trace_bytes()
    share = sampler_share(sampled, lambda: time.sleep(IDLE_S))
    rate = (sampled.trace_bytes() - plain.trace_bytes() - before) / IDLE_S
    for worker in workers:
        worker.finish()
    print(f"idle, from {SETTLING_S} to {SETTLING_S + IDLE_S} s: ", end="")
    print(f"{share:.3f}% of a CPU, and {rate:.0f} more bytes of trace a second")


def main(scratch, rounds):
    print(f"Sampling on the stand-in driver: {PROCESSES} processes of each kind, {rounds} rounds")
    for job in JOBS:
        compare(job, scratch, rounds)
        measure_sampler(job, scratch)
    measure_idle(scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), int(sys.argv[1]))
