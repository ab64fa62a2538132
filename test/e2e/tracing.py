"""Runs jobs under the library, on the stand-in driver, and reads what they leave."""

import collections
import contextlib
import csv
import functools
import io
import json
import os
import re
import subprocess
import time
from pathlib import Path

import reading

# Only a hang comes near it.
TIMEOUT = 120
US, MS, SECOND = 10**3, 10**6, 10**9
SANITIZER_RUNTIMES = {"asan": "libasan.so", "tsan": "libtsan.so"}


@functools.cache
def compiler_file(name):
    command = [os.environ.get("CC", "cc"), f"-print-file-name={name}"]
    return subprocess.check_output(command, text=True).strip()


def api_name(symbol):
    return re.sub(r"(_v\d)?(_ptsz|_ptds)?$", "", symbol)


def one_line(text):
    assert len(text.splitlines()) == 1, text
    return text.strip()


def wait_until(condition, longest_pause=0.3):
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + TIMEOUT
    pause = 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(pause)
        pause = min(2 * pause, longest_pause)
    return value


def chunks_in(trace, pattern="chunk-*"):
    """In order. It keeps out of hidden folders, which a job may be about to rename."""
    return sorted(trace.glob(f"[!.]*/{pattern}"))


def size_of(folder):
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            # A running job removes old chunks.
            with contextlib.suppress(FileNotFoundError):
                total += os.path.getsize(os.path.join(parent, name))
    return total


def resident_bytes(pid):
    """Leaves out the buffers that CUPTI fills, which are also left out of core dumps."""
    mappings = Path(f"/proc/{pid}/smaps").read_text()
    assert "/dev/shm" not in mappings
    sizes = re.findall(r"^Rss: +(\d+).*?^VmFlags:([^\n]*)", mappings, re.DOTALL | re.MULTILINE)
    return sum(int(resident) << 10 for resident, flags in sizes if " dd" not in flags)


def delays(report):
    return [row for row in report["outliers"] if row["phase"] == "delay"]


def losses(report):
    """How much of each kind the first process lost."""
    return {loss["kind"]: loss["count"] for loss in report["processes"][0]["losses"]}


def blind_spots(report):
    """The stretches in which the first process had no device times."""
    return [spot for spot in report["processes"][0]["cannot_see"] if spot["what"] == "device times"]


class Tracer:
    """One build and one scratch folder.

    A command's first word may name a program of the stand-ins, such as "job". Keyword arguments
    in capitals are environment variables, which None removes; the others go to subprocess.
    """

    def __init__(self, build, folder):
        self.build = build
        self.folder = folder
        self.standin = build / "test/standin"
        self.library = build / "lib/libcudalat.so"
        self.tool = build / "bin/cudalat"
        self.trace = folder / "trace"
        self.counts_folder = folder / "counts"
        self.counts_folder.mkdir(exist_ok=True)
        # A sanitizer's runtime refuses to start unless it comes first.
        runtime = SANITIZER_RUNTIMES.get(build.name)
        self.untraced = compiler_file(runtime) if runtime else ""
        self.preload = f"{self.untraced} {self.library}".strip()

    def environment(self, **changes):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("CUDA", "STANDIN_", "LD_"))
        }
        ours = {
            "LD_PRELOAD": self.preload,
            "LD_LIBRARY_PATH": self.standin,
            "CUDALAT_OUTPUT": self.trace,
            "CUDALAT_SINK": "file",
            "CUDALAT_CUPTI": self.standin / "cupti/libcupti.so.13",
            "STANDIN_COUNTS": self.counts_folder,
            # Jobs leave their CUDA objects to the end of the process, as real ones do.
            "ASAN_OPTIONS": "detect_leaks=0",
            # A thread with descriptors of its own has no stderr to report on.
            "TSAN_OPTIONS": f"atexit_sleep_ms=0 log_path={self.folder}/races",
        }
        merged = inherited | ours | changes
        return {name: str(value) for name, value in merged.items() if value is not None}

    @contextlib.contextmanager
    def start(self, program, *arguments, **options):
        """A running job with pipes for its input and output. It is killed on leaving."""
        if (self.standin / program).is_file():
            program = self.standin / program
        variables = {name: options.pop(name) for name in list(options) if name.isupper()}
        defaults = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        defaults |= {"cwd": self.folder, "env": self.environment(**variables), "text": True}
        with subprocess.Popen([program, *map(str, arguments)], **defaults | options) as job:
            try:
                yield job
            finally:
                job.kill()

    def await_ready(self, job):
        assert job.stdout.readline() == "ready\n", job.stderr.read()

    def resume(self, job):
        job.stdin.write("\n")
        job.stdin.flush()

    def finish(self, job, status=0):
        """Closes a started job's input and waits for it to end with `status`."""
        stdout, stderr = job.communicate(timeout=TIMEOUT)
        races = "".join(log.read_text() for log in self.folder.glob("races.*"))
        assert not races, races
        assert job.returncode == status, f"status {job.returncode}\n{stdout}{stderr}"
        result = subprocess.CompletedProcess(job.args, job.returncode, stdout, stderr)
        result.pid = job.pid
        return result

    def run(self, *command, status=0, **options):
        with self.start(*command, **options) as job:
            return self.finish(job, status)

    def cudalat(self, *arguments, status=0):
        result = subprocess.run(
            [self.tool, *map(str, arguments)],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert status in (None, result.returncode), result.stdout + result.stderr
        return result

    def report(self, *options):
        """The JSON report, with every outlier."""
        return json.loads(self.cudalat("report", "--json", "--top", 0, *options, self.trace).stdout)

    def await_report(self, condition):
        """The first report on a running job that meets `condition`."""

        def attempt():
            result = self.cudalat("report", "--json", "--top", 0, self.trace, status=None)
            # Until the first calls are written, there is nothing to report.
            assert result.returncode in (0, 2), result.stderr
            report = None if result.returncode else json.loads(result.stdout)
            return report if report and condition(report) else None

        return wait_until(attempt)

    def await_paired(self, count):
        return self.await_report(lambda report: report["totals"]["paired"] >= count)

    def text(self, *options):
        """The detailed report, on one line so that wrapping hides no phrase."""
        return self.answer("--details", *options)

    def answer(self, *options):
        """The default report, likewise."""
        return " ".join(self.cudalat("report", *options, self.trace).stdout.split())

    def operations(self):
        """The rows of the CSV export, by entry time. Numbers are ints, and blanks None."""

        def value(text):
            return int(text) if re.fullmatch(r"-?\d+", text) else text or None

        rows = csv.DictReader(io.StringIO(self.cudalat("export", "--csv", self.trace).stdout))
        rows = [{name: value(text) for name, text in row.items()} for row in rows]
        return sorted(rows, key=lambda row: row["enter_ns"] or 0)

    def events(self):
        return reading.read(self.build, self.trace)

    def assert_complete(self, operations=None):
        """Nothing is lost or unpaired. By default, the driver says how many operations ran."""
        report = self.report()
        operations = operations or self.driver_counts()["operations"]
        expected = dict.fromkeys(["dropped", "bad_timestamps", "missing", "invalid"], 0)
        expected |= {"operations": operations, "paired": operations}
        assert operations
        assert {key: report["totals"][key] for key in expected} == expected, report["warnings"]
        assert all(process["clean_end"] for process in report["processes"])

    def apis(self):
        return {row["api"]: row["count"] for row in self.report()["apis"]}

    def driver_counts(self):
        """The driver's own count of calls and of "operations", over all jobs that exited."""
        counts = collections.Counter()
        for path in self.counts_folder.iterdir():
            for line in path.read_text().splitlines():
                symbol, count = line.split()
                counts[api_name(symbol)] += int(count)
        return counts

    def trace_bytes(self):
        return size_of(self.trace)
