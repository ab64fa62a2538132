import os

import numpy
from digest import print_result

# Autotuning launches as many kernels as its timings suggest, so no two runs would count alike.
os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0 --xla_gpu_enable_triton_gemm=false"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # noqa: E402

assert jax.default_backend() == "gpu"


@jax.jit
def advance(state):
    return jax.numpy.tanh(state @ state.T / 128 + state)


state = jax.device_put(numpy.linspace(-1, 1, 128 * 128, dtype="float32").reshape(128, 128))
for _ in range(300):
    state = advance(state)
print_result(state=numpy.asarray(state))
