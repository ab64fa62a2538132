"""A shape that warm-up never saw makes Triton compile its kernel again, in mid-run."""

import os
import tempfile

import torch
import triton
import triton.language as tl
from plan import steps


@triton.jit
def halve(values, LENGTH: tl.constexpr):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
    at = tl.arange(0, 1024)
    tl.store(values + at, tl.load(values + at, at < LENGTH) * 0.5, at < LENGTH)


state = torch.ones(1024, device="cuda")
length = 512

# With an empty cache, or only the first run would compile.
with tempfile.TemporaryDirectory() as cache:
    os.environ["TRITON_CACHE_DIR"] = cache
    halve[(1,)](state, length)
    for stall in steps("jit"):
        if stall:
            length += 1
        halve[(1,)](state, length)
        torch.cuda.current_stream().synchronize()
