"""Workers are forked anew for each epoch, from a process that already uses CUDA."""

import torch
from digest import print_result

total = torch.zeros(256, device="cuda")
samples = torch.utils.data.TensorDataset(torch.arange(512 * 256.0).reshape(512, 256))
loader = torch.utils.data.DataLoader(
    samples, batch_size=8, num_workers=4, pin_memory=True, multiprocessing_context="fork"
)
for _ in range(3):
    for (batch,) in loader:
        total += batch.cuda(non_blocking=True).sin().sum(0)
print_result(total=total.cpu().numpy())
