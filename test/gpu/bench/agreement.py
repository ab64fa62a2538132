"""Compares mode light's first finding and ledger with those of full, over shuffled rounds.

CUPTI slows the job, so two right ledgers can differ. The runs of light beside bare CUPTI are
slowed alike: what they still differ by is cudalat's own. The control is a second run in full.
"""

import argparse
import json
import random
import shlex
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

from gpu import jobs, verdict
from gpu.bench import compare, contenders

STANDARD = ["control", "light", "light+cupti"]
LONGEST_RUN_SECONDS = 120


def parse_options(arguments):
    parser = argparse.ArgumentParser(prog="bench-light", description=__doc__)
    add = parser.add_argument
    add("-w", "--workloads", type=commas, default=[], help="of the names in examples/causes")
    add("-j", "--job", type=command, action="append", default=[], help="run in an empty folder")
    add("-c", "--contenders", type=commas, default=STANDARD, help=f"of {','.join(STANDARD)}")
    add("-n", "--rounds", type=int, default=7, help="default: %(default)s")
    add("--json", type=Path, help="receives the ledger of every run")
    contenders.add_extras(parser)
    options = parser.parse_args(arguments)
    options.extras = dict(options.extras)
    if unknown := {*options.contenders} - {*STANDARD}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    if not (options.workloads or options.job) or options.rounds < 1:
        parser.error("give a workload or a job, and at least one round")
    return options


def commas(text):
    return text.split(",")


def command(text):
    if not shlex.split(text):
        raise ValueError
    return text


def environment_of(name, extras, folder):
    if name == "light+cupti":
        return jobs.traced(folder, mode="light") | jobs.bare_cupti()
    return contenders.environment_of("full" if name == "control" else name, extras, folder)


def record(words, name, extras, example):
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        with jobs.Job(words, folder, environment_of(name, extras, folder)) as job:
            job.wait(LONGEST_RUN_SECONDS)
        # A client that failed to load would put all of CUPTI's effect down to cudalat.
        if name == "light+cupti":
            assert job.facts("counts"), f"bare CUPTI is not loaded in {job}"
        found = verdict.report(folder / "trace")
    assert found["totals"]["operations"], f"{name} recorded no work on the GPU in {job}"
    return {
        "first": verdict.first_cause(found, example),
        "operations": found["totals"]["operations"],
        "ledger": found["ledger"],
    }


def take_turns(workload, options):
    """Each contender's runs. Those of one round have the same seed."""
    runs = {name: [] for name in ["full", *options.contenders, *options.extras]}
    is_example = workload in options.workloads
    for _ in range(options.rounds):
        words = (
            [jobs.EXAMPLES / "causes" / workload, "-s", random.randrange(1_000_000), "-n", 4]
            if is_example
            else shlex.split(workload)
        )
        for name in random.sample(list(runs), len(runs)):
            runs[name].append(record(words, name, options.extras, workload))
    return runs


def furthest_account(runs, full):
    """Its name, and the points by which it exceeds that of full in each round."""
    apart = {
        account: [
            verdict.share(run["ledger"], account) - verdict.share(other["ledger"], account)
            for run, other in zip(runs, full, strict=True)
        ]
        for account in verdict.ACCOUNTS
    }
    return max(apart.items(), key=lambda item: abs(median(item[1])))


def print_table(runs):
    print(
        f"{'':14}{'span ms':>10}{'busy ms':>10}{'busy us/op':>12}"
        f"  {'furthest':14}{'median':>7}{'mean':>14}  first finding"
    )
    for name, own in runs.items():
        span, busy = (median(run["ledger"][key] for run in own) for key in ("span_ns", "busy_ns"))
        each = median(run["ledger"]["busy_ns"] / run["operations"] for run in own)
        apart = ""
        if name != "full":
            account, points = furthest_account(own, runs["full"])
            interval = "{:+.1f} +-{:.1f}".format(*compare.mean_of_pairs(points))
            apart = f"{account:14}{median(points):+7.1f}{interval:>14}"
        firsts = Counter(run["first"] or "none" for run in own).most_common()
        print(
            f"{name:14}{span / 1e6:10.1f}{busy / 1e6:10.1f}{each / 1e3:12.2f}  {apart:35}  "
            + ", ".join(f"{cause} {count}" for cause, count in firsts)
        )


def main(arguments=None):
    """A workload that fails is reported and left out, and the others go on."""
    options = parse_options(arguments)
    results, status = {}, 0
    for workload in options.workloads + options.job:
        try:
            results[workload] = take_turns(workload, options)
        except (AssertionError, OSError) as error:
            print(f"{workload} is left out: {error}", file=sys.stderr)
            status = 1
            continue
        print(f"\n{workload}: {options.rounds} rounds, points over full, 95% intervals")
        print_table(results[workload])
        sys.stdout.flush()
        if options.json:
            options.json.write_text(json.dumps(results))
    return status


if __name__ == "__main__":
    sys.exit(main())
