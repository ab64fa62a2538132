"""A full garbage collection walks every object in the process, and no launch is made meanwhile."""

import gc

import torch
from plan import step, steps

state = torch.ones(1024, device="cuda")
requests: list[dict[str, list[int]]] = []

for stall in steps("python-gc"):
    requests.append({"tokens": []})
    if stall:
        gc.collect()  # In a real server, Python decides when.
    step(state)
