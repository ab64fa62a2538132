"""`cudalat` and `python -m cudalat`: the process becomes the tool."""

import os
import signal
import sys

from . import _TOOL


def main() -> None:
    # A job inherits all this, so undo Python's start-up: it ignores two signals, and in the C
    # locale it sets LC_CTYPE.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as original:
        entries = [entry.partition(b"=") for entry in original.read().split(b"\0")]
    os.execve(_TOOL, [_TOOL, *sys.argv[1:]], {name: value for name, _, value in entries if name})


if __name__ == "__main__":
    main()
