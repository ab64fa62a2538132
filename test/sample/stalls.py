"""Stalls in Python 3.9 or later: script.py SCENARIO. Each prints its name and interval."""

import asyncio
import contextlib
import ctypes
import hashlib
import os
import queue
import socket
import sys
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "evidence"))
from script import context, cuda, launch, start_cuda, steps, tick

STALL_S = 0.08


def plant(stall):
    steps(3)
    start_ns = time.monotonic_ns()
    stall()
    print(stall.__name__, start_ns, time.monotonic_ns())
    steps(3)


def sleeps():
    time.sleep(STALL_S)  # asleep


def computes():
    total = 0
    for number in range(1_000_000):  # running, in the head
        total += number * number  # running, in the body


def computes_natively():
    hashlib.pbkdf2_hmac("sha256", b"", b"", 400_000)  # in C


def hog(may_begin):
    may_begin.wait()
    ctypes.PyDLL(None).usleep(int(STALL_S * 2e6))  # with the GIL


def awaits_gil():
    # Or it would wake every 5 ms, and on a busy machine be found waiting for a CPU.
    sys.setswitchinterval(1)
    may_begin = threading.Event()
    thread = threading.Thread(target=hog, args=(may_begin,))
    thread.start()
    may_begin.set()
    time.sleep(STALL_S)  # wakes without the GIL
    thread.join()


def awaits_queue():
    items = queue.Queue()
    threading.Timer(STALL_S, items.put, [1]).start()
    items.get()  # on a queue


def awaits_native_thread():
    worker = ctypes.CDLL("sample-worker.so")
    worker.stall_on_a_thread(int(STALL_S * 1e9), tick)  # for native code


def loop_awaits_thread():
    asyncio.run(asyncio.to_thread(sleeps))


def loop_awaits_timer():
    asyncio.run(asyncio.sleep(STALL_S))


def loop_watches_socket():
    async def watch(peer):
        asyncio.get_running_loop().add_reader(peer, print)
        await asyncio.sleep(STALL_S)

    near, far = socket.socketpair()
    with near, far:
        asyncio.run(watch(near))


def sends_with_timeout():
    near, far = socket.socketpair()
    near.settimeout(STALL_S)
    with near, far, contextlib.suppress(socket.timeout):
        near.sendall(bytes(16 << 20))


def every_stall():
    start_cuda()
    # The sampler first tries the kernel's timers.
    time.sleep(0.3)
    plant(computes)
    plant(computes_natively)
    plant(awaits_gil)
    plant(awaits_queue)
    plant(awaits_native_thread)
    plant(loop_awaits_thread)
    plant(loop_awaits_timer)
    plant(loop_watches_socket)
    plant(sends_with_timeout)

    def elsewhere():
        """In a free-threaded build, this thread has its own copy of the bytecode."""
        cuda.cuCtxSetCurrent(context)
        plant(sleeps)

    thread = threading.Thread(target=elsewhere)
    thread.start()
    thread.join()


def fibonacci(number):
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


def recurses():
    assert fibonacci(17) == 1597


def makes_code():
    """Each function, its name and its table of lines are freed at once."""
    for number in range(10):
        names = {}
        exec(f"def made_{number}():\n return sum(x for x in range(300))", names)
        assert names.pop(f"made_{number}")() == 44850


def computes_for_long():
    assert len(hashlib.pbkdf2_hmac("sha256", b"", b"", 20_000)) == 32
    assert fibonacci(23) == 28657


def starts_thread():
    def run():
        cuda.cuCtxSetCurrent(context)
        launch()
        recurses()
        time.sleep(0.0005)

    thread = threading.Thread(target=run)
    thread.start()
    thread.join()


def runs_program():
    assert os.system("") == 0


def stress():
    """Until its input ends. Threads that launch go on while Python finalizes."""

    def repeat(work):
        cuda.cuCtxSetCurrent(context)
        while True:
            launch()
            work()
            # Python itself would retry after an EINTR.
            assert libc.usleep(200) == 0

    libc = ctypes.CDLL(None)
    sys.setswitchinterval(0.0005)
    threading.excepthook = lambda failure: (print(failure, file=sys.stderr), os._exit(99))
    start_cuda()
    for work in recurses, makes_code, computes_for_long, starts_thread, runs_program:
        threading.Thread(target=repeat, args=(work,), daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


globals()[sys.argv[1]]()
