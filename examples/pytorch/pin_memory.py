"""A loader thread pins a batch, holding a lock in the driver that every launch needs."""

from concurrent.futures import ThreadPoolExecutor

import torch
from plan import step, steps

BYTES_PER_SECOND = 2e9  # very roughly

state = torch.ones(1024, device="cuda")
dataset = torch.ones(64 << 20, dtype=torch.uint8)
torch.set_num_threads(1)
batches = []  # Kept, or PyTorch would reuse the pinned memory.

with ThreadPoolExecutor(1) as loader:
    loader.submit(dataset[:1].pin_memory).result()
    for stall in steps("driver-lock", 8_000, 30_000):
        if stall:
            batches.append(loader.submit(dataset[: int(stall * BYTES_PER_SECOND)].pin_memory))
            while not batches[-1].done():
                step(state)
        step(state)
