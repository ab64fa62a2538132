"""Where the slowest launches lie: alone, or beside another thread of the process that is at work.

All of a contender's calls are pooled here, so its p99.99 is not that of a turn.
"""

import csv
from array import array
from bisect import bisect
from collections import defaultdict
from heapq import nlargest
from itertools import chain

from gpu import verdict


def read_calls(workers):
    """The calls' microseconds, all together and by the thread that worked beside them."""
    groups = defaultdict(lambda: array("f"))
    for worker in workers:
        calls = array("f", (worker.folder / "calls").read_bytes())
        threads = (worker.folder / "beside").read_text().splitlines()
        batch = len(calls) // len(threads)
        groups["all"] += calls
        for index, thread in enumerate(threads):
            groups[thread] += calls[index * batch : (index + 1) * batch]
    return groups


def read_traced_calls(worker):
    """The same calls as cudalat timed them, which leaves out its hooks' own work."""
    edges_ns = [int(word) for word in (worker.folder / "turns").read_text().split()]
    rows = csv.reader(verdict.run_tool("export", "--csv", worker.folder / "trace").splitlines())
    enter = next(rows).index("enter_ns")
    for row in rows:
        enter_ns, exit_ns = map(int, row[enter : enter + 2])
        if bisect(edges_ns, enter_ns) % 2:
            yield (exit_ns - enter_ns) / 1e3


def print_profile(workers_by_name):
    print(f"\n{'':16}{'beside':16}{'% of calls':>12}{'% of slowest':>14}{'p99.99 us':>11}")
    for name, workers in workers_by_name.items():
        groups = read_calls(workers)
        total = len(groups["all"])
        if name == "full":
            groups["all, as traced"].extend(chain(*map(read_traced_calls, workers)))
        slowest = {group: nlargest(total // 10000 + 1, calls) for group, calls in groups.items()}
        tail = slowest["all"]
        for group, calls in sorted(groups.items(), key=lambda item: -len(item[1])):
            in_tail = sum(us >= tail[-1] for us in slowest[group])
            print(
                f"{name:16}{group:16}{100 * len(calls) / total:12.1f}"
                f"{100 * in_tail / len(tail):14.1f}{slowest[group][len(calls) // 10000]:11.1f}"
            )
