"""Runs torch.profiler twice, with launches before, between and after."""

import time

import torch

state = torch.ones(1024, device="cuda").add_(1)


def launch(count):
    for _ in range(count):
        state.add_(1)
        torch.cuda.synchronize()


def unprofiled():
    time.sleep(0.2)
    start_ns = time.monotonic_ns()
    launch(1000)
    print(f"unprofiled launches=1000 start_ns={start_ns} end_ns={time.monotonic_ns()}")


unprofiled()
for _ in range(2):
    with torch.profiler.profile() as profile:
        launch(100)
    on_gpu = (e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA)
    print(f"profiled launches=100 seen={sum('elementwise' in event.name for event in on_gpu)}")
    unprofiled()
