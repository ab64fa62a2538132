"""Python jobs with one kind of stall each. Usage: stalls.py SCENARIO"""

import gc
import os
import queue
import signal
import subprocess
import sys
import threading
import time


def torch_step():
    import torch

    state = torch.zeros(2048, 2048, device="cuda")

    def step():
        for _ in range(4):
            state.mm(state)
        torch.cuda.current_stream().synchronize()

    return step


def repeat(step, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        step()


def count_words():
    end = time.monotonic() + 0.3
    while time.monotonic() < end:
        sum(len(word) for word in ["a", "few", "words"] * 50)


def takes_turns_at_gil():
    step = torch_step()
    for _ in range(5):
        repeat(step, 0.2)
        counter = threading.Thread(target=count_words)
        counter.start()
        while counter.is_alive():
            step()
    repeat(step, 0.1)


def fills_log_pipe():
    reader = "import os, time\nwhile os.read(0, 1 << 20): time.sleep(0.1)"
    with subprocess.Popen([sys.executable, "-c", reader], stdin=subprocess.PIPE, text=True) as log:
        step = torch_step()
        for _ in range(5):
            repeat(step, 0.2)
            print("x" * 150_000, file=log.stdin, flush=True)
        repeat(step, 0.1)


def dies_collecting():
    gc.disable()
    heap = [[] for _ in range(3_000_000)]
    step = torch_step()
    repeat(step, 0.3)
    start = time.monotonic()
    gc.collect()
    seconds = time.monotonic() - start
    repeat(step, 0.3)

    class Slow:
        def __del__(self):
            time.sleep(2)

    # A finalizer draws the collection out, however fast the machine is.
    cycle = Slow()
    cycle.cycle, cycle = cycle, len(heap)
    killer = f"sleep {seconds + 1.5}; kill -{signal.SIGKILL.value} {os.getpid()}"
    with subprocess.Popen(killer, shell=True):
        repeat(step, 0.01)
        gc.collect()


def misses_collective():
    """One of three ranks. It says when it has reached the step in which rank 1 gets no batch."""
    import torch
    from torch import distributed

    rank = int(os.environ["RANK"])
    distributed.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=3)
    gradients = torch.ones(1024, device="cuda")
    for _ in range(100):
        distributed.all_reduce(gradients.mul_(0.25))
    print("stuck pid=", os.getpid(), sep="")
    if rank == 1:
        queue.Queue().get()
    distributed.all_reduce(gradients.mul_(0.25))


def recompiles_in_jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"
    import jax
    import numpy

    @jax.jit
    def advance(state):
        return jax.numpy.tanh(state @ state.T).sum()

    state = jax.device_put(numpy.ones((8192, 4096), dtype="float32"))
    advance(state).block_until_ready()
    for length in (1000, 900, 800):
        repeat(lambda: advance(state).block_until_ready(), 0.3)
        advance(numpy.ones((length, 64), dtype="float32")).block_until_ready()  # a new shape
    repeat(lambda: advance(state).block_until_ready(), 0.1)


globals()[sys.argv[1]]()
