"""Live worker processes, each under one tracer."""

import argparse
import os
import select
from pathlib import Path

from gpu import jobs, verdict

STANDARD = [
    "untraced",
    "control",
    "off",
    "calls",
    "light",
    "full",
    "cupti",
    "nsys",
    "torch.profiler",
]
# A tracer that failed to load would look free, so each must show in the worker's memory map.
MUST_MAP = {
    "off": "libcudalat",
    "calls": "libcudalat",
    "light": "libcudalat",
    "full": "libcupti",
    "cupti": "libbare_cupti",
    "nsys": "libToolsInjection",
}


def parse_extra(text):
    try:
        name, settings = text.split("=", 1)
        return name, dict(setting.split("=", 1) for setting in settings.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} does not have that form") from None


def add_extras(parser):
    parser.add_argument(
        "extras",
        nargs="*",
        type=parse_extra,
        metavar="NAME=VARIABLE=VALUE,...",
        help="one more contender: full, or the one that LIKE names, with these variables set",
    )


def environment_of(name, extras, folder):
    if name in extras:
        settings = dict(extras[name])
        return environment_of(settings.pop("LIKE", "full"), {}, folder) | settings
    if name in ("off", "calls", "light", "full"):
        return jobs.traced(folder, mode=name)
    if name == "cupti":
        return jobs.bare_cupti()
    return {"BENCH_TORCH_PROFILER": "1"} if name == "torch.profiler" else {}


class WorkerError(Exception):
    pass


class Worker:
    def __init__(self, name, command, extras, folder):
        self.name, self.folder, self.pid = name, folder, None
        folder.mkdir()
        # Named pipes, because nsys stands between us and the worker's standard streams.
        pipes = [folder / "commands", folder / "replies"]
        for pipe in pipes:
            os.mkfifo(pipe)
        self.commands, self.replies = (os.open(pipe, os.O_RDWR) for pipe in pipes)
        prefix = jobs.nsys(folder / "profile") if name == "nsys" else []
        environment = {"OMP_NUM_THREADS": "1", **environment_of(name, extras, folder)}
        self.job = jobs.Job([*prefix, *command, *pipes], folder, environment)

    def read_reply(self, timeout):
        for _ in range(timeout * 10):
            if select.select([self.replies], [], [], 0.1)[0]:
                return os.read(self.replies, 100)
            if self.job.process.poll() is not None:
                break
        raise WorkerError(f"no reply from {self.job}")

    def await_start(self):
        self.pid = int(self.read_reply(120))
        library = MUST_MAP.get(self.name, "")
        if library not in Path(f"/proc/{self.pid}/maps").read_text():
            raise WorkerError(f"{library} is not loaded in {self.job}")

    def run(self, workload):
        os.write(self.commands, workload.encode() + b"\n")
        return float(self.read_reply(15))

    def pin(self, main_cpu, other_cpus):
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            tid = int(task.name)
            try:
                os.sched_setaffinity(tid, {main_cpu} if tid == self.pid else other_cpus)
            except ProcessLookupError:
                continue

    def forget_notes(self):
        """Those that the workloads with a profile write."""
        for name in ("samples", "calls", "beside", "turns"):
            (self.folder / name).unlink(missing_ok=True)

    def dismiss(self):
        os.close(self.commands)

    def totals(self):
        """What cudalat recorded here, if anything: dropping events would be cheap too."""
        if not any(self.folder.glob("trace/*/chunk-*")):
            return None
        return verdict.report(self.folder / "trace", "--threshold", "1000ms")["totals"]


def choose_cpus():
    """One CPU to measure on, and the rest, less any that shares its core."""
    allowed = os.sched_getaffinity(0)
    main_cpu = sorted(allowed)[len(allowed) // 2]

    def core(cpu):
        path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        return path.read_text() if path.exists() else cpu

    return main_cpu, {cpu for cpu in allowed if core(cpu) != core(main_cpu)} or allowed
