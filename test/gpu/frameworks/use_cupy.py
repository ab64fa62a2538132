import cupy
import numpy
from digest import print_result

values = cupy.asarray(numpy.arange(4096, dtype="float32"))
total = cupy.zeros(4096, dtype="float32")
cupy.cuda.Device().synchronize()
with cupy.cuda.Stream(non_blocking=True):
    for _ in range(500):
        values = cupy.sin(values)
        total += values
    print_result(total=total.get())
