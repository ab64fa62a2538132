"""Marks for a job that cudalat may trace, and its reports.

    for number, batch in enumerate(loader):
        cudalat.step("train", number)
        with cudalat.range("forward"):
            ...

Unless the job was started with cudalat's library, the marks do nothing.
"""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any

__all__ = ["Error", "idle", "instant", "range", "report", "steady", "step"]

_TOOL = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "cudalat")
# As in <cudalat/mark.h>.
_PUSH, _POP, _INSTANT, _STEP, _STEADY, _IDLE_BEGIN, _IDLE_END = 0, 1, 4, 5, 6, 7, 8

# PyDLL keeps the GIL. To give it up could make a mark wait milliseconds for another thread.
_record = getattr(ctypes.PyDLL(None), "cudalat_record_mark", None)
if _record is not None:
    _record.argtypes = (ctypes.c_int, ctypes.c_uint64, ctypes.c_char_p)
    _record.restype = None


def _text(value: object) -> str:
    try:
        return str(value)
    except Exception:
        return type(value).__name__


def _mark(kind: int, name: object = "", number: int = 0) -> None:
    """Takes any name and number, so that a job does not fail only when it is traced."""
    # A C call would break torch.compile's graph, or fail it under fullgraph=True.
    is_compiling = getattr(sys.modules.get("torch.compiler"), "is_dynamo_compiling", None)
    if _record is None or (is_compiling is not None and is_compiling()):
        return
    text = _text(name)
    try:
        whole = int(number)
    except Exception:
        whole = -1
    if not 0 <= whole < 2**64:
        kind, text, whole = _INSTANT, f"{text} {_text(number)}", 0
    _record(kind, whole, text.encode("utf-8", "backslashreplace"))


def step(series: str, number: int) -> None:
    """Step `number` of `series` begins, and the one before it ends."""
    if _record is not None:
        _mark(_STEP, series, number)


def instant(name: str) -> None:
    """Something happened."""
    if _record is not None:
        _mark(_INSTANT, name)


def steady() -> None:
    """Warm-up ends here: what is slow from now on counts."""
    if _record is not None:
        _mark(_STEADY)


class range:
    """`with cudalat.range(name):` names what this thread does meanwhile. Ranges nest."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        if _record is not None:
            _mark(_PUSH, self._name)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if _record is not None:
            _mark(_POP)


class idle:
    """`with cudalat.idle():` says that the job has nothing to do, so an idle GPU is no fault."""

    __slots__ = ()

    def __enter__(self) -> None:
        if _record is not None:
            _mark(_IDLE_BEGIN)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if _record is not None:
            _mark(_IDLE_END)


class Error(Exception):
    """A trace gave no report. The text is the tool's message."""


def report(path: str | os.PathLike[str]) -> dict[str, Any]:
    """What `cudalat report --json PATH` prints. The tool's warnings go to standard error."""
    # Here, so that a job which only sets marks does not pay for them.
    import json
    import subprocess

    result = subprocess.run([_TOOL, "report", "--json", "--", path], capture_output=True)
    messages = result.stderr.decode(errors="replace")
    if result.returncode:
        raise Error(messages.strip() or f"cudalat ended with status {result.returncode}")
    print(messages, end="", file=sys.stderr)
    answer: dict[str, Any] = json.loads(result.stdout)
    return answer
