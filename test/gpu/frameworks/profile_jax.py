"""Runs JAX's profiler once, with launches before and after."""

import os
import tempfile
import time
from pathlib import Path

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # noqa: E402

increment = jax.jit(lambda values: values + 1)
state = increment(jax.numpy.ones(1024))


def launch(count):
    for _ in range(count):
        increment(state).block_until_ready()


launch(1000)
with tempfile.TemporaryDirectory() as folder:
    with jax.profiler.trace(folder):
        launch(100)
    profile = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
seen = sum(
    len(list(line.events))
    for plane in profile.planes
    if plane.name.startswith("/device:GPU")
    for line in plane.lines
    if line.name.startswith("Stream")
)
print(f"profiled launches=100 seen={seen}")
time.sleep(0.2)
start_ns = time.monotonic_ns()
launch(1000)
print(f"unprofiled launches=1000 start_ns={start_ns} end_ns={time.monotonic_ns()}")
