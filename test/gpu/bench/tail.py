"""What befell the slowest launches, from the notes that the workers took."""

import math
from collections import Counter
from statistics import median, quantiles

# A call that woke another thread counts there, even if it then lost its CPU.
EVENTS = ["woke", "slept", "preempted", "none"]


def read_notes(workers, name):
    return [word for worker in workers for word in (worker.folder / name).read_text().split()]


def print_profile(workers_by_name, turns_each):
    heads = "".join(f"{event:>10}" for event in EVENTS)
    print(f"\n{'% of the slowest':16}{heads}{'wakes a turn':>16}{'median us':>11}{'p90 us':>8}")
    for name, workers in workers_by_name.items():
        counts = Counter(read_notes(workers, "slowest"))
        shares = "".join(f"{100 * counts[event] / counts.total():10.1f}" for event in EVENTS)
        wakes = [float(us) for us in read_notes(workers, "wakes")]
        usual, high = (median(wakes), quantiles(wakes, n=10)[-1]) if wakes[1:] else [math.nan] * 2
        rate = len(wakes) / len(workers) / turns_each
        print(f"{name:16}{shares}{rate:16.1f}{usual:11.1f}{high:8.1f}")
