"""A scoring loop whose reader gets stuck, so that it waits for ever."""

import queue
import threading
import time

import torch

batches: queue.Queue[torch.Tensor] = queue.Queue(4)


def read() -> None:
    for _ in range(300):
        batches.put(torch.ones(256, 4096))
    time.sleep(3600)  # As if on a network share that has gone away.


model = torch.nn.Linear(4096, 32768, device="cuda")
threading.Thread(target=read, daemon=True).start()

with torch.no_grad():
    while True:
        batch = batches.get()
        model(batch.cuda()).max().item()
