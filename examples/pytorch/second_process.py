"""A second process multiplies matrices on the same GPU. The two then take turns in time slices."""

import multiprocessing
import os
import sys
import time

import torch
from plan import step, steps

ours, theirs = multiprocessing.Pipe()
neighbour = os.fork()
if neighbour == 0:
    ours.close()
    matrix = torch.ones(4096, 4096, device="cuda")
    (matrix @ matrix).sum().item()
    theirs.send("ready")
    while end := theirs.recv():
        while time.monotonic() < end:
            (matrix @ matrix).sum().item()
    sys.exit()

theirs.close()
state = torch.ones(1024, device="cuda")
ours.recv()
print(f"neighbour pid={neighbour}")

for stall in steps("other-process", 15_000, 40_000):
    if stall:
        end = time.monotonic() + stall
        ours.send(end)
        while time.monotonic() < end:
            step(state)
    step(state)

ours.send(None)
os.waitpid(neighbour, 0)
