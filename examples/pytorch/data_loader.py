"""Now and then one item is slow to read, and the loop waits for the DataLoader."""

import time

import torch
from plan import step, steps
from torch.utils.data import DataLoader, Dataset


class Items(Dataset[int]):
    delay = 0.0

    def __len__(self) -> int:
        return 10**9

    def __getitem__(self, index: int) -> int:
        if self.delay:
            time.sleep(self.delay)  # As if from network storage.
        return index


state = torch.ones(1024, device="cuda")
items = Items()
batches = iter(DataLoader(items, batch_size=None))

for items.delay in steps("data-loader", 10_000, 50_000):
    next(batches)
    step(state)
