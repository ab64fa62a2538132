"""Compares tracers as live processes that take turns on one CPU, in short shuffled rounds."""

import argparse
import contextlib
import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from paths import BUILD

from gpu import jobs
from gpu.bench import compare, contenders, profile, tail

# For each workload: what it measures, and for how many seconds. They run in this order, with graphs
# last: after one, bare CUPTI 13.0 to 13.3 allocates at every launch.
CUDA_C = {
    "launch": ("an empty launch", 25),
    "profile": ("an empty launch, slowed by a sampling timer", 15),
    "sync": ("launch and synchronize", 5),
    "tail": ("p99.99 of a launch call", 100),
    "threads": ("16 threads launching, wall time per launch", 6),
    "graph": ("a graph of 100 empty kernels", 5),
}
PYTORCH = {
    "add": ("PyTorch, x.add_(1)", 3),
    "forward": ("PyTorch, GPT-2 one-token forward", 25),
    "train": ("PyTorch, GPT-2 training step in fp32, 4 x 512 tokens", 50),
    "train-gpu": ("the 4 x 512 step on the GPU alone, queued in advance", 60),
    "train-host": ("the 4 x 512 step on the host alone, until it is queued", 30),
    "train-large": ("PyTorch, GPT-2 training step in fp32, 16 x 512 tokens", 90),
}
LLAMA = {
    "generate": ("transformers, a token of a 1B Llama by generate(), eager and with a cache", 170),
    "piecewise": ("one token of it as 16 graphs among eager launches", 50),
    "graph-step": ("one token of it as one graph", 45),
}
RESNET = {"resnet": ("PyTorch, a step of ResNet-50 in bf16 with a DataLoader, 256 images", 120)}
WORKLOADS = CUDA_C | PYTORCH | LLAMA | RESNET


def parse_options():
    parser = argparse.ArgumentParser(prog="bench-gpu", description=__doc__)
    add = parser.add_argument
    add("-w", "--workloads", default="launch,sync,graph", help=f"of {','.join(WORKLOADS)}")
    add("-c", "--contenders", default=",".join(contenders.STANDARD), help="default: %(default)s")
    add("-n", "--instances", type=int, help="processes for each contender: 5, or 3 of PyTorch")
    add("-s", "--seconds", type=float, help="for each workload")
    add("--shared-runtime", action="store_true", help="use the worker built with -cudart shared")
    add("--json", type=Path, help="receives the time of every turn")
    contenders.add_extras(parser)
    options = parser.parse_args()
    options.workloads = options.workloads.split(",")
    options.contenders = options.contenders.split(",")
    unknown = {*options.workloads} - {*WORKLOADS} | {*options.contenders} - {*contenders.STANDARD}
    if unknown:
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    options.extras = dict(options.extras)
    return options


def for_each(workers, action):
    """A contender that fails is reported and left out, and the others go on."""
    for worker in list(workers):
        if worker not in workers:
            continue
        try:
            action(worker)
        except contenders.WorkerError as error:
            print(f"{worker.name} is left out: {error}", file=sys.stderr)
            workers[:] = [other for other in workers if other.name != worker.name]


def measure(workload, workers, seconds, cpus):
    # The first turn starts any threads that the workload needs, and is not counted.
    for_each(workers, lambda worker: (worker.run(workload), worker.pin(*cpus)))
    for worker in workers:
        worker.forget_notes()
    turns = {worker: [] for worker in workers}
    deadline, rounds = time.monotonic() + seconds, 0
    while workers and (rounds < 3 or time.monotonic() < deadline):
        random.shuffle(workers)
        for_each(workers, lambda worker: turns[worker].append(worker.run(workload)))
        rounds += 1
    turns = {worker: series for worker, series in turns.items() if worker in workers}
    print(f"\n{WORKLOADS[workload][0]}: {rounds} rounds, 95% intervals")
    levels = compare.paired_levels(list(turns.values()))
    compare.print_table(compare.by_contender(turns, levels))
    if workload == "tail":
        print("by the mean of the turns, in which a rare bad turn counts too")
        compare.print_table(compare.by_contender(turns, map(mean, turns.values())))
        tail.print_profile(compare.by_contender(turns, turns))
    if workload == "profile":
        profile.print_shares(workers)
    return [{"contender": worker.name, "us": values} for worker, values in turns.items()]


def finish(workers):
    for worker in workers:
        worker.dismiss()
    deadline = time.monotonic() + 8
    while time.monotonic() < deadline and any(w.job.process.poll() is None for w in workers):
        time.sleep(0.05)
    for worker in workers:
        worker.job.kill()
    for name, worker in {worker.name: worker for worker in workers}.items():
        try:
            if totals := worker.totals():
                print(f"one trace of {name}: {totals}")
        except AssertionError as error:
            print(f"one trace of {name} cannot be read: {error}")


def run_group(command, workloads, names, instances, options, cpus):
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        began, started = time.monotonic(), []
        for index, name in enumerate(names * instances):
            worker = contenders.Worker(name, command, options.extras, Path(folder, str(index)))
            stack.enter_context(worker.job)
            started.append(worker)
        workers = list(started)
        for_each(workers, contenders.Worker.await_start)
        print(f"{len(workers)} processes started in {time.monotonic() - began:.1f} s")
        turns = {
            workload: measure(workload, workers, options.seconds or WORKLOADS[workload][1], cpus)
            for workload in workloads
        }
        finish(started)
        return turns, len(workers) == len(started)


def main():
    options = parse_options()
    sys.stdout.reconfigure(line_buffering=True)
    worker = BUILD / "test/gpu/bench" / ("worker" if options.shared_runtime else "worker-static")
    if not (worker.exists() and any(map(os.path.exists, ["/dev/nvidiactl", "/dev/dxg"]))):
        sys.exit("bench-gpu needs a GPU and nvcc")
    names = options.contenders + list(options.extras)
    if "nsys" in names and not jobs.nsys(""):
        print("nsys is not installed, and is left out")
        names.remove("nsys")
    cpus = contenders.choose_cpus()
    os.sched_setaffinity(0, cpus[1])
    groups = [
        (CUDA_C, [worker], [name for name in names if name != "torch.profiler"], 5),
        (PYTORCH, [jobs.PYTHON, jobs.HERE / "frameworks/bench_worker.py"], names, 3),
        (LLAMA, [jobs.PYTHON, jobs.HERE / "frameworks/bench_llama.py"], names, 3),
        (RESNET, [jobs.PYTHON, jobs.HERE / "frameworks/bench_resnet.py"], names, 3),
    ]
    turns, complete = {}, True
    for known, command, entrants, instances in groups:
        if workloads := [workload for workload in known if workload in options.workloads]:
            count = options.instances or instances
            more, all_ran = run_group(command, workloads, entrants, count, options, cpus)
            turns, complete = turns | more, complete and all_ran
    if options.json:
        options.json.write_text(json.dumps(turns))
    sys.exit(0 if complete else 1)


main()
