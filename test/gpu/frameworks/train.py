"""A healthy training loop, bound by the GPU."""

import time

import torch
from gpt2 import GPT2, random_tokens

model, batch = GPT2(), random_tokens(8, 1024)
for _ in range(2):
    model.train_step(batch)
torch.cuda.synchronize()

start_ns = time.monotonic_ns()
for _ in range(10):
    model.train_step(batch)
torch.cuda.synchronize()
print(f"loop start_ns={start_ns} end_ns={time.monotonic_ns()}")
