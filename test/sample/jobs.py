"""Python jobs on the stand-in driver, each with one fault: jobs.py SCENARIO."""

import gc
import json
import queue
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "evidence"))
from script import start_cuda, steps

STALL_S = 0.06


def loop(stall):
    for _ in range(3):
        steps(300)
        stall()
    steps(100)


def beside(work):
    thread = threading.Thread(target=work)
    thread.start()
    while thread.is_alive():
        steps(1)


def parses_elsewhere():
    request = json.dumps([0.123456789] * 500_000)

    def parse():
        json.loads(request)  # holds the GIL

    loop(lambda: beside(parse))


def computes_elsewhere():
    def count():
        end = time.monotonic() + STALL_S
        while time.monotonic() < end:
            sum(number for number in range(200))

    loop(lambda: beside(count))


def locks():
    lock = threading.Lock()

    def push(begun):
        with lock:
            begun.set()
            time.sleep(STALL_S)  # under the lock

    def update():
        begun = threading.Event()
        threading.Thread(target=push, args=(begun,)).start()
        begun.wait()
        with lock:  # wants the lock
            pass

    loop(update)


def logs():
    reader = f"import os, time\nwhile os.read(0, 1 << 20): time.sleep({STALL_S})"
    with subprocess.Popen([sys.executable, "-c", reader], stdin=subprocess.PIPE, text=True) as log:
        loop(lambda: print("x" * 140_000, file=log.stdin, flush=True))  # to a full pipe


def has_two_faults():
    def checksum():
        end = time.thread_time() + STALL_S
        while time.thread_time() < end:
            sum(range(1000))

    def both():
        checksum()
        time.sleep(STALL_S)  # as if reading

    loop(both)


def has_short_gaps():
    def spin(seconds):
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            pass

    for _ in range(2500):
        steps(1)
        spin(0.0005)  # the larger part
        time.sleep(0.0001)  # the smaller part


def recurses_in_a_library():
    names = {"time": time, "STALL_S": STALL_S}
    source = "def descend(n): descend(n - 1) if n else time.sleep(STALL_S)"
    exec(compile(source, "/site-packages/deep.py", "exec"), names)
    loop(lambda: names["descend"](300))  # far below


def serves():
    requests = queue.Queue()
    near, far = socket.socketpair()

    def listen():
        while request := near.recv(1):
            requests.put(request)
        requests.put(None)

    client = "for n in 2 9 1 5 3 8; do sleep 0.0$n; printf x; done"
    with far, subprocess.Popen(client, shell=True, stdout=far):
        far.close()
        threading.Thread(target=listen).start()
        steps(100)
        while requests.get():  # for a request
            steps(100)


def hangs():
    steps(300)
    queue.Queue().get()  # for good


def hangs_collecting():
    class Slow:
        def __del__(self):
            time.sleep(600)

    gc.disable()
    cycle = Slow()
    cycle.cycle, cycle = cycle, None
    steps(300)
    gc.collect()


start_cuda()
time.sleep(0.1)  # The sampler tries the kernel's timers.
globals()[sys.argv[1]]()
