"""One rank, drawn at random, collects garbage while the others wait for it in an all-reduce.

    cudalat run -- torchrun --nproc-per-node 4 late_rank.py -N 150

It uses gloo, so that the ranks can share one GPU.
"""

import gc
import random

import torch
from plan import step, steps
from torch import distributed

distributed.init_process_group("gloo")
rank, ranks = distributed.get_rank(), distributed.get_world_size()
torch.cuda.set_device(rank % torch.cuda.device_count())
gradients = torch.ones(1024, device="cuda")

drawn = torch.tensor([random.randrange(ranks)])
distributed.broadcast(drawn, 0)
distributed.all_reduce(gradients)
late = rank == drawn.item()
if late:
    print(f"late rank={rank}")

for stall in steps("python-gc", calm=not late):
    if stall:
        gc.collect()
    step(gradients)
    distributed.all_reduce(gradients)
distributed.destroy_process_group()
