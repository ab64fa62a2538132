"""A server with its own client. Now and then a request is slow. Usage: serve.py [REQUESTS]"""

import queue
import random
import sys
import threading
import time

import cudalat
import torch

requests: queue.Queue[int | None] = queue.Queue()
served: list[int] = []
served_lock = threading.Lock()


def client(count: int) -> None:
    for number in range(count):
        time.sleep(random.expovariate(60))
        requests.put(number)
    requests.put(None)


def push_metrics() -> None:
    while True:
        time.sleep(1)
        with served_lock:
            time.sleep(0.08)  # As if to a slow collector.
            served.clear()


@torch.no_grad()
def answer(number: int) -> float:
    with served_lock:
        served.append(number)
    return float(model(prompt).sum())


layers = (torch.nn.Linear(4096, 4096, device="cuda", dtype=torch.bfloat16) for _ in range(24))
model = torch.nn.Sequential(*layers)
prompt = torch.ones(4096, 4096, device="cuda", dtype=torch.bfloat16)
answer(0)
cudalat.steady()
threading.Thread(target=push_metrics, daemon=True).start()
threading.Thread(target=client, args=[int(sys.argv[1]) if len(sys.argv) > 1 else 250]).start()

while True:
    with cudalat.idle():
        number = requests.get()
    if number is None:
        break
    cudalat.step("request", number)
    answer(number)
