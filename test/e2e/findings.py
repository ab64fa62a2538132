"""Looks at the evidence in a trace."""

import json
import subprocess
from types import SimpleNamespace

# As in include/cudalat/events.h.
SENSE = SimpleNamespace(thread_times=3, cpu_quota=4, stacks=5, python=6, neighbours=7, marks=9)
SPAN = SimpleNamespace(tracer=0, tracer_flush=1, python_gc=7)
MARK = SimpleNamespace(push=0, pop=1, start=2, end=3, instant=4, step=5)


def line_with(path, words):
    (number,) = [n for n, line in enumerate(path.read_text().splitlines(), 1) if words in line]
    return number


def window_of(job):
    """The interval of the stall, which the job printed."""
    return tuple(map(int, job.stdout.split()[:2]))


def overlaps(event, window):
    return event.start_ns < window[1] and event.end_ns > window[0]


def off_cpu_ns(time):
    """What a thread spent neither running nor waiting for a CPU."""
    return time.end_ns - time.start_ns - time.running_ns - max(time.runnable_ns, 0)


def outlier_in(tracer, window):
    """The report's costliest outlier that overlaps the window."""
    outliers = [SimpleNamespace(**row) for row in tracer.report()["outliers"]]
    return max((row for row in outliers if overlaps(row, window)), key=lambda row: row.lost_ns)


def decoded(value):
    return value.encode("latin-1").decode(errors="replace") if isinstance(value, str) else value


class Findings:
    def __init__(self, tracer):
        output = subprocess.check_output([tracer.build / "test/read/events", tracer.trace])
        self.events = [
            SimpleNamespace(**{name: decoded(value) for name, value in json.loads(line).items()})
            for line in output.splitlines()
        ]

    def all(self, event, **fields):
        wanted = {"event": event, **fields}.items()
        return [found for found in self.events if wanted <= vars(found).items()]

    def obstacle(self, sense):
        """Why the sense was blind in the end, or None."""
        last = max(self.all("sight", sense=sense), key=lambda sight: sight.at_ns)
        return None if last.seen else last.reason

    def was_held_up(self, window):
        """Whether the machine took so much of a planted stall that it may rightly get the blame."""
        times = [time for time in self.all("thread_time") if overlaps(time, window)]
        stops = [stop for stop in self.all("stop") if overlaps(stop, window)]
        waited_ns = sum(time.runnable_ns for time in times)
        stolen_ns = sum(off_cpu_ns(time) for time in times if not time.sleeps)
        stopped_ns = sum(stop.end_ns - stop.start_ns for stop in stops)
        return waited_ns + stolen_ns + stopped_ns > (window[1] - window[0]) / 4

    def frames(self, stack, event="frame"):
        by_depth = {frame.depth: frame for frame in self.all(event, stack=stack)}
        return [by_depth[depth] for depth in range(len(by_depth))]

    def module(self, frame):
        return self.all("module", id=frame.module)[0]

    def launch_stacks(self, at_least_ns):
        """The stack of each launch that took so long, or 0."""
        sites = {(site.tid, site.enter_ns): site.stack for site in self.all("site")}
        return [
            sites.get((call.tid, call.enter_ns), 0)
            for call in self.all("call")
            if call.kernel and call.exit_ns - call.enter_ns >= at_least_ns
        ]
