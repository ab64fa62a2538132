"""The benchmark's workload on ResNet-50, fed by a DataLoader that keeps up."""

import torch
import torchvision
from bench_turns import microseconds, serve

# With half as many, a slow CPU cannot keep the GPU busy.
BATCH = 256


class Batches(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            yield torch.zeros(BATCH, 224, 224, 3, dtype=torch.uint8)


loader = iter(torch.utils.data.DataLoader(Batches(), None, num_workers=2, pin_memory=True))
model = torchvision.models.resnet50().to("cuda", memory_format=torch.channels_last)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
labels = torch.arange(BATCH, device="cuda")


def step(size=BATCH):
    images = next(loader)[:size].to("cuda", non_blocking=True).permute(0, 3, 1, 2) / 255
    with torch.autocast("cuda", torch.bfloat16):
        loss = torch.nn.functional.cross_entropy(model(images), labels[:size])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def train():
    result = microseconds(step, 2)
    # The GPU cannot hold the activations of all the workers at once.
    torch.cuda.empty_cache()
    return result


step(2)
torch.cuda.empty_cache()
serve({"resnet": train})
