"""Times Python's marks, untraced and then traced on the stand-in driver."""

import contextlib
import io
import time
import timeit

import cudalat

with contextlib.redirect_stdout(io.StringIO()):
    import marked  # noqa: F401 (it starts CUDA)


def quickest_ns(statement):
    """Short bursts with pauses between them, so that the library's ring never fills."""
    timer = timeit.Timer(statement, "time.sleep(0.01)", time.thread_time_ns, globals())
    return min(timer.repeat(100, 200)) / 200


print("traced" if cudalat._record else "untraced")
for statement in ("cudalat.step('train', 1)", "with cudalat.range('forward'): pass"):
    print(f"  {quickest_ns(statement):5.0f} ns  {statement}")
