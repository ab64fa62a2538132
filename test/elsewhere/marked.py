"""A job with every mark, on the stand-in driver."""

import ctypes
import time
from ctypes import byref, c_int64, c_void_p

import cudalat


class Unreadable:
    """As a tensor is after a CUDA error."""

    def __int__(self):
        raise RuntimeError

    __str__ = __int__


cuda = ctypes.CDLL("libcuda.so.1")
context, module, tick = c_void_p(), c_void_p(), c_void_p()
kernel = (c_int64 * 6)(20_000)  # struct standin_kernel
arguments = (c_void_p * 1)(ctypes.addressof(kernel))
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuModuleLoadData(byref(module), b"") == 0
assert cuda.cuModuleGetFunction(byref(tick), module, b"_Z4tickv") == 0

for number in range(100):
    if number == 10:
        cudalat.steady()
    cudalat.step("größe", number)
    if number == 50:
        with cudalat.idle():
            time.sleep(0.06)
    with cudalat.range("forward"):
        if number == 70:
            time.sleep(0.2)
        assert cuda.cuLaunchKernel(tick, 1, 1, 1, 1, 1, 1, 0, None, arguments, None) == 0
        assert cuda.cuStreamSynchronize(None) == 0

with cudalat.range("a" + "核" * 60):
    pass
cudalat.instant("not UTF-8: \udcff")
cudalat.instant(7)
for number in (None, -1, Unreadable()):
    cudalat.step("no number:", number)
try:
    with cudalat.range("fails"):
        raise KeyError
except KeyError:
    print("raised")
