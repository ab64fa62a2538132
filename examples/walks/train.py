"""A ResNet whose loader cannot keep up. Usage: train.py [WORKERS]"""

import io
import sys

import numpy
import torch
import torchvision
from PIL import Image
from torch.utils.data import DataLoader, Dataset


class Photos(Dataset[torch.Tensor]):
    def __init__(self) -> None:
        self.jpeg = io.BytesIO()
        Image.effect_mandelbrot((400, 400), (-2, -1, 1, 1), 99).save(self.jpeg, "JPEG")

    def __len__(self) -> int:
        return 128 * 80

    def __getitem__(self, index: int) -> torch.Tensor:
        image = Image.open(self.jpeg).convert("RGB").resize((224, 224))
        return torch.from_numpy(numpy.array(image))


workers = int(sys.argv[1]) if len(sys.argv) > 1 else 2
loader = DataLoader(Photos(), batch_size=128, num_workers=workers, pin_memory=True)
model = torchvision.models.resnet50().to("cuda", memory_format=torch.channels_last)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
labels = torch.arange(128, device="cuda")

for photos in loader:
    batch = photos.to("cuda", non_blocking=True).permute(0, 3, 1, 2) / 255
    with torch.autocast("cuda", torch.bfloat16):
        loss = torch.nn.functional.cross_entropy(model(batch), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"loss {loss.item():.2f}")
