import torch
import triton
import triton.language as tl
from digest import print_result


@triton.jit
def scale(values, factor, BLOCK: tl.constexpr):
    at = values + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(at, tl.load(at) * factor + 1.0)


values = torch.arange(4096, dtype=torch.float32, device="cuda")
for _ in range(1000):
    scale[(16,)](values, 0.999, BLOCK=256)
print_result(values=values.cpu().numpy())
