"""How near the estimates of a thinned trace come to the truth: bench.py RUNS"""

import os
import sys
import tempfile
from pathlib import Path

from mirror import changed_outliers, generate_both, misses, record_both, report_on
from paths import BUILD
from tracing import Tracer

BOUND = 4 << 20
STEPS = 7000


def measure(name, runs, make):
    found, changed, dropped = [], 0, 0
    for seed in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            tracer = Tracer(BUILD, Path(folder))
            whole = report_on(tracer, make(tracer, seed, STEPS, seed % 2))
            bounded = tracer.report()
        found += misses(whole, bounded)
        changed += len(changed_outliers(whole, bounded, 20))
        dropped += whole["totals"]["dropped"]
    print(
        f"{name}, at a load of {os.getloadavg()[0]:.0f}: of {len(found)} findings, "
        f"{sum(miss <= 0.1 for miss, _ in found)} within 10% and "
        f"{sum(miss <= error for miss, error in found)} within their error; "
        f"largest miss {max(found)[0]:.1%}; {changed} of the worst {20 * runs} stalls changed; "
        f"{dropped} records dropped",
        flush=True,
    )


if __name__ == "__main__":
    RUNS = int(sys.argv[1])
    measure("stand-in", RUNS, lambda it, *numbers: record_both(it, BOUND, "changing_mix", *numbers))
    measure("generated", RUNS, lambda it, *numbers: generate_both(it, BOUND, *numbers))
