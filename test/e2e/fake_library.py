"""Passes for a job with the library, and answers a request with the file named by its argument.

With a second argument, it reads only the header of START, as a library of another version does.
"""

import ctypes
import os
import select
import struct
import sys
from pathlib import Path

PR_SET_NAME = 15
START = 0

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
with open(request, "rb", closefd=False, buffering=0) as pipe:
    kind = None
    while kind != START:
        kind, _, size = struct.unpack("III", pipe.read(12))
        while size and (kind != START or len(sys.argv) == 2):
            size -= len(pipe.read(size))
with open(reply, "wb") as pipe:
    pipe.write(Path(sys.argv[1]).read_bytes())
