"""With cudnn.benchmark, a batch of a new size makes cuDNN time all its ways to convolve it."""

import torch
from plan import steps

torch.backends.cudnn.benchmark = True
torch.set_grad_enabled(False)
convolve = torch.nn.Conv2d(16, 16, 3).cuda()
images = torch.ones(16, 16, 32, 32, device="cuda")
short_batch = len(images)

for stall in steps("jit"):
    short_batch -= bool(stall)
    convolve(images[:short_batch] if stall else images)
    torch.cuda.current_stream().synchronize()
