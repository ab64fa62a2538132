"""Where the slowest launches lie: alone, or beside another thread of the process that is at work.

All of a contender's calls are pooled here, so its p99.99 is not that of a turn.
"""

from collections import Counter, defaultdict


def read_batches(workers):
    """By the thread that worked beside them: how many calls, and the times of the slowest."""
    counts, slowest = Counter(), defaultdict(list)
    for worker in workers:
        for line in (worker.folder / "batches").read_text().splitlines():
            beside, calls, *times_ns = line.split("\t")
            for group in ("all", beside):
                counts[group] += int(calls)
                slowest[group] += map(int, times_ns)
    return counts, slowest


def print_profile(workers_by_name):
    print(f"\n{'':16}{'beside':16}{'% of calls':>12}{'% of slowest':>14}{'p99.99 us':>11}")
    for name, workers in workers_by_name.items():
        counts, slowest = read_batches(workers)
        tails = {
            group: sorted(times, reverse=True)[counts[group] // 10000]
            for group, times in slowest.items()
        }
        in_tail = {group: sum(ns >= tails["all"] for ns in slowest[group]) for group in slowest}
        for group, calls in counts.most_common():
            print(
                f"{name:16}{group:16}{100 * calls / counts['all']:12.1f}"
                f"{100 * in_tail[group] / in_tail['all']:14.1f}{tails[group] / 1e3:11.1f}"
            )
