"""Another thread parses a large request. That keeps the GIL, which the loop needs to go on."""

import json
import threading

import torch
from plan import step, steps

state = torch.ones(1024, device="cuda")
request = json.dumps([0.123456789] * 400_000)


def parse_request() -> None:
    json.loads(request)


for stall in steps("python-gil"):
    if stall:
        parser = threading.Thread(target=parse_request)
        parser.start()
        while parser.is_alive():
            step(state)
    step(state)
