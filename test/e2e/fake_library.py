"""Passes for a job with the library, and answers a request with the file named by its argument."""

import ctypes
import os
import select
import sys
from pathlib import Path

PR_SET_NAME = 15

ctypes.CDLL("libcuda.so.1")
ctypes.CDLL(None).prctl(PR_SET_NAME, b"cudalat-control")
request, keeper = os.pipe()
unused, reply = os.pipe()
os.close(unused)
os.fchmod(reply, 0o1400)
os.fchmod(request, 0o1200)
print("ready", flush=True)

select.select([request], [], [])
os.close(keeper)
# The request ends with a header of kind 0, version 2 and 88 bytes.
received = b""
while received[-100:-88] != b"\0\0\0\0\2\0\0\0X\0\0\0":
    received += os.read(request, 1 << 20)
with open(reply, "wb") as pipe:
    pipe.write(Path(sys.argv[1]).read_bytes())
