"""Runs `cudalat watch` and `cudalat top`, and reads what they say."""

import collections
import json
import os
import pty
import re
import signal
import subprocess
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

TIMEOUT = 60
# Whatever proxy the machine has, these requests are for loopback.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def await_true(condition, context=lambda: ""):
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"it never came true\n{context()}"
        time.sleep(0.1)
    return value


def cpu_seconds(pid):
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def fetch(url):
    """None until the server is ready."""
    try:
        with OPENER.open(url, timeout=TIMEOUT) as response:
            return response.read().decode()
    except urllib.error.HTTPError as error:
        assert error.code == 503, error.read()
        return None


def parse_metrics(page):
    """From a metric's name to its samples, as pairs of labels and value."""
    metrics = collections.defaultdict(list)
    for name, labels, value in re.findall(r"^(\w+)\{(.*)\} (\S+)$", page, re.M):
        metrics[name].append((dict(re.findall(r'(\w+)="((?:\\.|[^"])*)"', labels)), float(value)))
    return metrics


def total(metrics, name, **wanted):
    return sum(value for labels, value in metrics[name] if wanted.items() <= labels.items())


def assert_agrees_with_report(metrics, report):
    def seconds(**labels):
        counted = total(metrics, "cudalat_gpu_seconds_total", **labels)
        return counted - total(metrics, "cudalat_gpu_revised_seconds", **labels)

    for key, ns in report["ledger"].items():
        labels = {} if key == "span_ns" else {"account": key[:-3].replace("_", "-")}
        assert abs(seconds(**labels) - ns / 1e9) < 1e-6, (key, seconds(**labels), ns)
    for cause in report["causes"]:
        assert total(metrics, "cudalat_stalls_total", cause=cause["cause"]) >= cause["stalls"]
    queued = report["distributions"]["queue"]["count"]
    assert total(metrics, "cudalat_queue_seconds_count") == queued
    assert total(metrics, "cudalat_operations_total") == report["totals"]["operations"]
    assert total(metrics, "cudalat_dropped_total") == report["totals"]["dropped"]


class Watch:
    """`watch --json`, with metrics on a free port. Each event gains `seen_ns`, when it came."""

    def __init__(self, tool, *arguments):
        command = [tool, "watch", "--json", "--listen", "0", *arguments]
        pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen(command, text=True, **pipes)
        self.said = ""
        while not (url := re.search(r"serving (http://127\.0\.0\.1:(\d+)/metrics)", self.said)):
            line = self.process.stderr.readline()
            assert line, self.said
            self.said += line
        self.url, self.port = url[1], int(url[2])
        self.events = []
        self.reading = threading.Lock()
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.process.send_signal(signal.SIGKILL if failure else signal.SIGTERM)
        self.reader.join()
        with self.process:
            self.said += self.process.stderr.read()
        assert failure or self.process.returncode == 0, self.said

    def read(self):
        for line in self.process.stdout:
            with self.reading:
                self.events.append(json.loads(line) | {"seen_ns": time.monotonic_ns()})

    def find(self, event, least_ns=0, **wanted):
        wanted["event"] = event
        found = [it for it in self.events if wanted.items() <= it.items()]
        return [it for it in found if it.get("lost_ns", 0) >= least_ns]

    def await_event(self, event, **wanted):
        return await_true(lambda: self.find(event, **wanted), lambda: self.events[-5:])[0]

    def page(self):
        self.last_page = await_true(lambda: fetch(self.url))
        return self.last_page

    def metrics(self):
        return parse_metrics(self.page())

    def behind_seconds(self):
        return float(re.search(r"^cudalat_watch_behind_seconds (.*)", self.page(), re.M)[1])

    def final_metrics(self, processes):
        await_true(lambda: len(self.find("ended")) == processes)
        # The watcher must have caught up since then. A page is kept for a fifth of a second.
        since = time.monotonic() + 0.21
        await_true(lambda: time.monotonic() - self.behind_seconds() > since)
        return parse_metrics(self.last_page)


class Top:
    """`top` on a pseudo-terminal, where there is no tmux. `output` is all that it has drawn."""

    def __init__(self, tool, *arguments):
        self.terminal, own = pty.openpty()
        size = {"TERM": "vt100", "LINES": "40", "COLUMNS": "120"}
        files = dict.fromkeys(["stdin", "stdout", "stderr"], own)
        self.process = subprocess.Popen([tool, "top", *arguments], env=os.environ | size, **files)
        os.close(own)
        self.output = ""
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.process.kill()
        else:
            self.press("q")
        status = self.process.wait(TIMEOUT)
        self.reader.join()
        os.close(self.terminal)
        assert failure or status == 0, self.output

    def read(self):
        try:
            while data := os.read(self.terminal, 65536):
                self.output += data.decode(errors="replace")
        except OSError:
            return

    def press(self, keys):
        os.write(self.terminal, keys.encode())

    def await_text(self, text):
        await_true(lambda: text in self.output, lambda: self.output[-3000:])
