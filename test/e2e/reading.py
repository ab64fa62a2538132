"""What the tool's readers yield, event by event."""

import json
import subprocess

TIMEOUT = 120

# From include/cudalat/events.h.
EXPECTS_OPERATION, CAPTURED, BLOCKING, PAGEABLE, AWAITS_STREAM = 1, 2, 4, 64, 128
PAIRED, BAD_TIME, GRAPH_NODE = 1, 2, 4
LOSS_CALLS, LOSS_OUTPUT, LOSS_OVERWRITTEN, LOSS_DAMAGE = 0, 3, 4, 5
SENSE_DEVICE_TIMES, SENSE_ORDERING, SENSE_DRIVER_OVERHEAD, SENSE_THREAD_TIMES = range(4)
SPAN_CUPTI, SPAN_FUNCTION_LOAD, SPAN_QUEUE_FULL = 2, 3, 6
MARK_PUSH, MARK_POP, MARK_START, MARK_END, MARK_INSTANT, MARK_STEP = range(6)


class Events(list):
    def of(self, kind, /, **fields):
        wanted = {"event": kind, **fields}
        return Events(event for event in self if wanted.items() <= event.items())

    def one(self, kind, /, **fields):
        (event,) = self.of(kind, **fields)
        return event

    def column(self, name):
        return [event[name] for event in self]

    def sees(self, sense):
        return bool(self.of("sight", sense=sense)[-1]["seen"])


def run_reader(build, paths, **options):
    command = [build / "test/read/events", *paths]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, **options)


def read(build, *paths, **options):
    result = run_reader(build, paths, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return Events(map(json.loads, result.stdout.splitlines()))


def refusal(build, *paths, **options):
    """The one line that says why these paths cannot be read."""
    result = run_reader(build, paths, **options)
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    (line,) = result.stderr.splitlines()
    return line
