"""Many samples of threads that are hard to sample, with no crash, hang, EINTR or changed result.

CUDALAT_TEST_SAMPLES says how many each target gets at least. pytest's -s shows the counts.
"""

import collections
import json
import os
import platform
import shutil
import subprocess
import sys
import time

import pytest
from paths import BUILD, ROOT
from samples import STATE
from tracing import Tracer

WANTED = int(os.environ.get("CUDALAT_TEST_SAMPLES", 500))
# Each round is a new process, so that exits are sampled too.
ROUND_S = min(max(WANTED / 5000, 0.7), 15)
STANDIN = BUILD / "test/standin"
TARGETS = {
    "native": ["sample-job", "stress"],
    "python": [sys.executable, ROOT / "test/sample/stalls.py", "stress"],
    "java": ["java", "-Xss512k", "-cp", STANDIN, "Stress", STANDIN / "sample-worker.so"],
    "go": ["stress-go"],
}


def count_samples(trace):
    counts, native_stacks = collections.Counter(), set()
    command = [BUILD / "test/read/events", trace]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
        for line in reader.stdout:
            if b'"frame"' in line:
                native_stacks.add(json.loads(line)["stack"])
            elif b'"sample"' in line:
                sample = json.loads(line)
                is_running = sample["state"] == STATE.running
                counts["samples"] += 1
                counts["asleep"] += not is_running
                counts["by signal"] += is_running and sample["stack"] in native_stacks
    assert reader.returncode == 0
    return counts


def run_round(tracer, command):
    preload = f"{tracer.untraced} {tracer.build}/test/hasty/libcudalat.so"
    # ThreadSanitizer cannot cope with the wider address randomization of newer kernels.
    prefix = ["setarch", platform.machine(), "-R"] if tracer.build.name == "tsan" else []
    program = tracer.standin / command[0] if (tracer.standin / command[0]).exists() else command[0]
    with tracer.start(
        *(*prefix, "env", f"LD_PRELOAD={preload}", program, *command[1:]),
        LD_PRELOAD=None,
        CUDALAT_MODE="calls",
    ) as job:
        tracer.await_ready(job)
        time.sleep(ROUND_S)
        result = tracer.finish(job)
    assert (result.stdout, result.stderr) == ("", "")
    counts = count_samples(tracer.trace)
    shutil.rmtree(tracer.trace)
    return counts


@pytest.mark.parametrize("target", [*TARGETS, "native-asan", "python-asan", "native-tsan"])
def test_stress(tmp_path, target):
    name, _, sanitizer = target.partition("-")
    tracer = Tracer(BUILD / sanitizer, tmp_path)
    counts, empty_rounds = collections.Counter(), 0
    while counts["samples"] < WANTED:
        new = run_round(tracer, TARGETS[name])
        counts += new
        empty_rounds += not new
        assert empty_rounds < 5
    print(f"\n{target}: {dict(counts)}")
    assert counts["asleep"]
