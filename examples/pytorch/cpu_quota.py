"""Preprocessing on many OpenMP threads uses up the cgroup's CPU quota, and every thread stops.

It stalls only under a quota:

    systemd-run --user --scope -p CPUQuota=150% -p CPUQuotaPeriodSec=20ms cudalat run -- ...
"""

import time
from concurrent.futures import ThreadPoolExecutor

import torch
from plan import step, steps

state = torch.ones(1024, device="cuda")
images = torch.ones(4 << 20)


def preprocess(seconds: float) -> None:
    torch.set_num_threads(6)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        images.sin_()


with ThreadPoolExecutor(1) as loader:
    loader.submit(preprocess, 0.001).result()
    for stall in steps("cpu-throttled", 40_000, 80_000):
        if stall:
            batch = loader.submit(preprocess, stall)
            while not batch.done():
                step(state)
        step(state)
