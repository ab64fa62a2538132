"""Eager operations, cuBLAS, cuDNN and a CUDA graph."""

import torch
from digest import print_result

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True

eager = torch.randn(4096).cuda()
for _ in range(200):
    eager = (eager * 1.01 + 0.5).sin()

matrix = torch.randn(256, 256, device="cuda")
product = matrix
for _ in range(50):
    product = torch.tanh(product @ matrix)
    product = (product.bfloat16() @ matrix.bfloat16()).float() / 16

convolution = torch.nn.Conv2d(16, 16, 3, padding=1).cuda()
images = torch.randn(8, 16, 32, 32).pin_memory().cuda(non_blocking=True)
assert torch.backends.cudnn.is_acceptable(images)
for _ in range(20):
    convolution(images).square().mean().backward()

replayed = torch.ones(4096, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    for _ in range(10):
        replayed.mul_(1.01).add_(eager).sin_()
for _ in range(50):
    graph.replay()

print_result(
    eager=eager.cpu().numpy(),
    cublas=product.cpu().numpy(),
    cudnn=convolution.weight.grad.cpu().numpy(),
    graph=replayed.cpu().numpy(),
)
