"""A training loop whose reader gives up without a word, so that it waits for ever."""

import queue
import threading

import torch

batches: queue.Queue[torch.Tensor] = queue.Queue(4)


def read() -> None:
    for _ in range(300):
        batches.put(torch.ones(256, 4096).pin_memory())


model = torch.nn.Linear(4096, 32768, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
threading.Thread(target=read).start()

while True:
    batch = batches.get()
    optimizer.zero_grad()
    model(batch.to("cuda", non_blocking=True)).square().mean().backward()
    optimizer.step()
