"""Steering frameworks/attach_target.py, and comparing its speed with that of an untouched twin."""

import contextlib
import math
import os
import random
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from gpu import jobs
from gpu.bench import compare

COMMAND = [jobs.PYTHON, "-X", "faulthandler", jobs.HERE / "frameworks/attach_target.py"]
# A virtual CPU changes speed by a quarter within tens of milliseconds, so turns are far shorter.
# Neighbouring rounds are alike, so a batch of them is one sample.
BATCHES = 40
ROUNDS_IN_A_BATCH = 40


class Loop:
    """The loop that `job`, an unshare, has started with the folder `pipes` as its argument."""

    def __init__(self, job, pipes):
        self.job, self.pipes = job, pipes
        job.await_fact("ready", timeout=40)
        self.pid = int(subprocess.check_output(["pgrep", "-P", str(job.process.pid)]))
        self.ended = 0
        for name in ("turns", "times"):
            os.mkfifo(pipes / name)

    def end_phase(self, after_s):
        time.sleep(after_s)
        self.ended += 1
        os.kill(self.pid, signal.SIGUSR2)
        return self.job.await_fact(f"phase{self.ended}", timeout=8)

    @contextlib.contextmanager
    def paused(self):
        """Yields a function that runs one turn and returns the mean time of its steps."""
        # Opened both ways, a named pipe does not wait for its other end.
        with (
            open(self.pipes / "turns", "r+b", buffering=0) as turns,
            open(self.pipes / "times", "r+b", buffering=0) as times,
        ):

            def take_turn():
                turns.write(b"\n")
                assert select.select([times], [], [], 8)[0], f"no reply from {self.job}"
                return int(times.read(100))

            os.kill(self.pid, signal.SIGRTMIN)
            take_turn()
            yield take_turn

    def tasks(self):
        return list(Path(f"/proc/{self.pid}/task").iterdir())

    def background_ns(self):
        """The CPU time of all threads but the loop's own."""
        others = (task for task in self.tasks() if task.name != str(self.pid))
        return sum(int((task / "schedstat").read_text().split()[0]) for task in others)

    def describe_threads(self):
        return "\n".join(
            " ".join(
                (task / name).read_text().strip()[:60] for name in ("comm", "wchan", "syscall")
            )
            for task in self.tasks()
        )


@dataclass
class Comparison:
    log_ratios: list  # of the loop's time to the twin's, one for each batch
    background: float  # the share of a CPU that the loop's other threads used


@contextlib.contextmanager
def on_cpus(cpus):
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, usual)


def run_batch(own_turn, twins_turn):
    totals = {own_turn: 0, twins_turn: 0}
    for _ in range(ROUNDS_IN_A_BATCH):
        for take_turn in random.sample(list(totals), 2):
            totals[take_turn] += take_turn()
    return math.log(totals[own_turn] / totals[twins_turn])


def take_turns(loop, twins_turn):
    # Sharing the loops' CPU keeps it from idling, and so from being moved by a hypervisor.
    with loop.paused() as own_turn, on_cpus(os.sched_getaffinity(loop.pid)):
        start_ns, used_ns = time.monotonic_ns(), loop.background_ns()
        log_ratios = [run_batch(own_turn, twins_turn) for _ in range(BATCHES)]
        used_ns = loop.background_ns() - used_ns
        return Comparison(log_ratios, used_ns / (time.monotonic_ns() - start_ns))


def slowdown(earlier, later):
    """How many times as long the loop takes later, and half a 95% interval.

    The twin cancels what the machine does to both, and the earlier comparison how the two differ.
    A thread left behind would slow both alike, so its time is added.
    """
    change, error = compare.difference(later.log_ratios, earlier.log_ratios)
    return math.exp(change) + max(later.background - earlier.background, 0), error
