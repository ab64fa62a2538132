"""Calls the stand-in driver from Python 3.9 or later: script.py SCENARIO."""

import ctypes
import gc
import sys
import threading
import time
from ctypes import byref, c_int64, c_void_p

# Like PyTorch, the first lets go of the GIL for each call. The second keeps it.
cuda = ctypes.CDLL("libcuda.so.1")
cuda_with_gil = ctypes.PyDLL("libcuda.so.1")
context, module, tick = c_void_p(), c_void_p(), c_void_p()


def start_cuda():
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuModuleLoadData(byref(module), b"") == 0
    assert cuda.cuModuleGetFunction(byref(tick), module, b"_Z4tickv") == 0
    while not gc.callbacks:
        time.sleep(0.001)


def launch(call_ns=0, driver=cuda):
    kernel = (c_int64 * 6)(20_000, 0, call_ns)  # struct standin_kernel
    list_ = (c_void_p * 1)(ctypes.addressof(kernel))
    assert driver.cuLaunchKernel(tick, 1, 1, 1, 1, 1, 1, 0, None, list_, None) == 0  # the launch


def steps(count):
    for _ in range(count):
        launch()
        cuda.cuStreamSynchronize(None)


def größe_測定(driver):
    yield launch(5_000_000, driver)  # in a generator


def lines():
    start_cuda()
    sum(1 for _ in größe_測定(cuda))  # without the GIL
    next(größe_測定(cuda_with_gil))  # with the GIL


def collects():
    gc.disable()
    heap = [[] for _ in range(1_000_000)]
    start_cuda()
    steps(1000)
    start = time.monotonic_ns()
    gc.collect()
    end = time.monotonic_ns()
    steps(300)
    print(start, end, len(heap))


def collects_beside_a_blocked_main_thread():
    thread = threading.Thread(target=collects)
    thread.start()
    thread.join()


def exits_beside_daemon_threads():
    def launch_forever():
        cuda.cuCtxSetCurrent(context)
        while True:
            launch(1_000_000)

    start_cuda()
    for _ in range(4):
        threading.Thread(target=launch_forever, daemon=True).start()
    launch(20_000_000)


def exits_at_once():
    cuda.cuInit(0)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
