"""When an example stalls, and for how long: the options and output of ../plan.h."""

import argparse
import os
import random
import time
from collections.abc import Iterator

import torch


def read_stalls(shortest_us: int, longest_us: int) -> tuple[int, dict[int, int]]:
    """The number of steps, and the microseconds of each step that stalls."""

    def stall(text: str) -> tuple[int, int]:
        length, at = text.split("@")
        return int(at), int(length)

    parser = argparse.ArgumentParser()
    parser.add_argument("-s", dest="seed", type=int, default=1)
    parser.add_argument("-n", dest="count", type=int, default=1, choices=range(1, 9))
    parser.add_argument("-N", dest="steps", type=int, default=1500)
    parser.add_argument("stalls", nargs="*", type=stall, metavar="MICROSECONDS@STEP")
    options = parser.parse_args()

    draw = random.Random(options.seed)
    calm = options.steps // 3
    stretch = (options.steps - calm) // options.count
    starts = (calm + i * stretch for i in range(options.count))
    drawn = {
        start + draw.randint(0, stretch * 3 // 4): draw.randint(shortest_us, longest_us)
        for start in starts
    }
    return options.steps, dict(options.stalls) or drawn


def steps(
    cause: str, shortest_us: int = 1, longest_us: int = 1, calm: bool = False
) -> Iterator[float]:
    """Yields how many seconds each step is to stall, nearly always 0.

    Without a range, the stall takes as long as it takes, and that is the length printed.
    A `calm` process takes as many steps, but never stalls and prints nothing.
    """
    count, stalls = read_stalls(shortest_us, longest_us)
    if calm:
        yield from [0.0] * count
        return
    lines = []
    began_ns = time.monotonic_ns()
    for number in range(1, count + 1):
        start_ns = time.monotonic_ns()
        yield stalls.get(number, 0) / 1e6
        if number in stalls:
            end_ns = time.monotonic_ns()
            length_us = stalls[number] if longest_us > 1 else (end_ns - start_ns) // 1000
            lines.append(
                f"injected cause={cause} length_us={length_us} step={number} tid={os.getpid()} "
                f"start_ns={start_ns} end_ns={end_ns}"
            )
    print(f"loop start_ns={began_ns} end_ns={time.monotonic_ns()} steps={count}", *lines, sep="\n")


def step(state: torch.Tensor) -> None:
    """One turn of a small, healthy loop."""
    state.mul_(0.5)
    torch.cuda.current_stream().synchronize()
