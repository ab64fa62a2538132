"""Looks at the samples in a trace."""

import collections
import functools
import subprocess
from types import SimpleNamespace

import pytest
from findings import Findings


def numbered(names, first=0):
    return SimpleNamespace(**{name: first + index for index, name in enumerate(names.split())})


# As in include/cudalat/events.h.
SENSE = numbered("samples running_stacks gil", 11)
ROLE = numbered("stalled gil_holder lock_owner python_caller bystander")
STATE = numbered("unknown running sleeping uninterruptible stopped")
WAIT = numbered(
    "none other time gil mutex futex thread child file file_lock pipe socket terminal gpu"
)
FLAG = SimpleNamespace(in_call=1, timed=2, holds_gil=4, cut=8, searched=16, in_kernel=32, early=128)
# The first sample after a pause of the machine stands for all of it, and must not outvote the rest.
LONGEST_WEIGHT_NS = 10_000_000


@functools.cache
def functions_in(path):
    """The start, size and name of each function of a program."""
    listing = subprocess.check_output(["nm", "-S", "--defined-only", path], text=True)
    rows = (line.split() for line in listing.splitlines())
    return [(int(row[0], 16), int(row[1], 16), row[3]) for row in rows if len(row) == 4]


def windows(output):
    """The name and interval of each stall, which the job printed."""
    rows = (line.split() for line in output.splitlines())
    return [(row[0], (int(row[1]), int(row[2]))) for row in rows if len(row) == 3]


def usual(samples, key):
    """The value that the samples have for the longest time."""
    times = collections.Counter()
    for sample in samples:
        times[key(sample)] += min(sample.at_ns - sample.start_ns, LONGEST_WEIGHT_NS)
    return times.most_common(1)[0][0]


def needs_signal(found):
    if reason := found.obstacle(SENSE.running_stacks):
        assert "kernel" in reason or "seccomp" in reason
        pytest.skip(reason)


class Samples(Findings):
    def __init__(self, tracer):
        super().__init__(tracer)
        self.samples = self.all("sample")
        self.paths = {module.id: module.path for module in self.all("module")}
        self.stacks = collections.defaultdict(dict)
        for frame in self.all("frame") + self.all("python_frame"):
            self.stacks[frame.event, frame.stack][frame.depth] = frame

    def during(self, window, role=ROLE.stalled):
        """Those of stalls. An early one may be of the code that leads up to a stall."""
        late = (s for s in self.samples if not s.flags & FLAG.early)
        return [s for s in late if s.role == role and window[0] < s.at_ns < window[1]]

    def native(self, sample):
        """The job's own functions, innermost first."""
        names = []
        for frame in self.stacks["frame", sample.stack].values():
            path = self.paths.get(frame.module, "")
            for start, size, name in functions_in(path) if "/sample-" in path else []:
                if start <= frame.address - 1 < start + size:
                    names.append(name.split(".")[0])
        return tuple(names)

    def python(self, sample):
        frames = self.stacks["python_frame", sample.stack].values()
        return tuple((frame.function, frame.line) for frame in frames)

    def assert_placed(self, stalls):
        """Some sample of each stall has the function of that name."""
        needs_signal(self)
        for name, window in stalls.items():
            assert any(name in self.native(sample) for sample in self.during(window)), name
