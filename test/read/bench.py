"""Times the import of a generated PyTorch profiler trace: bench.py TOOL HTA_PYTHON MEGABYTES."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 3
LAUNCHES_PER_STEP = 500

HEAD = """{
  "schemaVersion": 1,
  "deviceProperties": [{"id": 0, "name": "GPU", "numSms": 132, "regsPerMultiprocessor": 65536,
    "maxThreadsPerMultiprocessor": 2048, "sharedMemPerMultiprocessor": 233472}],
  "distributedInfo": {"backend": "nccl", "rank": 0, "world_size": 1},
  "baseTimeNanoseconds": 1700000000000000000,
  "traceEvents": ["""
TAIL = """
  {"name": "process_name", "ph": "M", "ts": 0, "pid": 4100, "tid": 0, "args": {"name": "python"}}
  ]
}
"""
# The profiler's own layout.
SPAN = """
  {{
    "ph": "X", "cat": "{}", "name": "{}", "pid": {}, "tid": {},
    "ts": {:.3f}, "dur": {:.3f},
    "args": {{
      "External id": {}, {}
    }}
  }},"""
FLOW = """
  {{
    "ph": "{}", "id": {}, "pid": {}, "tid": {}, "ts": {:.3f},
    "cat": "ac2g", "name": "ac2g"
  }},"""
OPERATOR = """"Record function id": 0, "Ev Idx": {}, "Input Dims": [[64, 1024], [64, 1024], []],
      "Input type": ["float", "float", "Scalar"]"""
KERNEL = """"queued": 0, "device": 0, "context": 1,
      "stream": 7, "correlation": {},
      "registers per thread": 32,
      "shared memory": 0,
      "blocks per SM": 0.969697,
      "warps per SM": 3.878788,
      "grid": [128, 1, 1],
      "block": [128, 1, 1],
      "est. achieved occupancy %": 6"""
NAME = "void at::native::vectorized_elementwise_kernel<4, at::native::Functor{0}<float>, "
NAME += "std::array<char*, 3ul> >(int, at::native::Functor{0}<float>, std::array<char*, 3ul>)"
HOST, DEVICE = (4100, 4100), (0, 7)

HTA = """
import sys, time
from hta.trace_analysis import TraceAnalysis
start = time.perf_counter()
analysis = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
launches = len(analysis.get_cuda_kernel_launch_stats(visualize=False)[0])
print(time.perf_counter() - start, launches)
"""


def write_launch(file, number, at):
    """Two nested operators, their call and its kernel."""
    start = at + random.uniform(12, 14)
    name, work = NAME.format(number % 100), KERNEL.format(number)
    call = f'"cbid": 211, "correlation": {number}'
    events = [
        SPAN.format("cpu_op", "aten::add_", *HOST, at, 15, number, OPERATOR.format(2 * number)),
        SPAN.format("cpu_op", "aten::add", *HOST, at + 1, 13, number, OPERATOR.format(number)),
        SPAN.format("kernel", name, *DEVICE, start, random.uniform(2, 9), number, work),
        FLOW.format("f", number, *DEVICE, start),
        SPAN.format("cuda_runtime", "cudaLaunchKernel", *HOST, at + 5, 4.5, number, call),
        FLOW.format("s", number, *HOST, at + 5),
    ]
    file.write("".join(events))


def generate(path, size):
    """A training loop. Returns how many launches it has."""
    random.seed(1)
    at, number = 5e9, 0
    with path.open("w") as file:
        file.write(HEAD)
        while file.tell() < size:
            name, length = f"ProfilerStep#{number // LAUNCHES_PER_STEP}", LAUNCHES_PER_STEP * 20
            file.write(SPAN.format("user_annotation", name, *HOST, at, length, 0, '"Ev Idx": 0'))
            for _ in range(LAUNCHES_PER_STEP):
                number += 1
                write_launch(file, number, at)
                at += 20
            call = f'"cbid": 165, "correlation": {number + 10**9}'
            file.write(SPAN.format("cuda_runtime", "cudaDeviceSynchronize", *HOST, at, 5, 0, call))
            at += 10
        file.write(TAIL)
    return number


def measure(command):
    """Its wall time, CPU time, peak resident bytes and output."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return time.perf_counter() - start, cpu_seconds, usage.ru_maxrss * 1024, output


def show(name, size, seconds, cpu_seconds, peak):
    print(
        f"{name:24} {seconds:7.2f} {cpu_seconds:7.2f} {size / seconds / 1e6:6.0f} "
        f"{peak / 1e6:8.0f} {peak / size:9.0%}",
        flush=True,
    )


def main(tool, hta_python, megabytes):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rank-0.json")
        launches = generate(path, int(megabytes) * 10**6)
        size = path.stat().st_size
        print(f"PyTorch profiler JSON: {size / 1e6:.0f} MB, {launches:,} launches")
        print(f"{'':24} {'wall s':>7} {'CPU s':>7} {'MB/s':>6} {'peak MB':>8} {'of file':>9}")
        command = [tool, "report", "--json", "--top", "10", path]
        ours, cpu_seconds, peak, output = min(measure(command) for _ in range(RUNS))
        assert json.loads(output)["totals"]["paired"] == launches
        show(f"cudalat report, best of {RUNS}", size, ours, cpu_seconds, peak)

        # Its wall time leaves out Python's start and the imports.
        _, cpu_seconds, peak, output = measure([hta_python, "-c", HTA, folder])
        theirs, rows = map(float, output.split()[-2:])
        assert rows == launches, output
        show("HTA's launch statistics", size, theirs, cpu_seconds, peak)
    print(f"cudalat is {theirs / ours:.1f} times as fast as Holistic Trace Analysis")


if __name__ == "__main__":
    main(*sys.argv[1:])
