"""Gives one run both a bounded trace and a whole one, so that no noise comes between the two."""

import contextlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tracing import chunks_in, size_of, wait_until

MOST_CHUNKS = 2000
# What a busy machine adds to a job. It strikes anywhere, so the place of its worst says nothing.
NOISE = {"cpu-preempted", "tracer"}


@contextlib.contextmanager
def mirrored(process: Path, copy: Path) -> Iterator[None]:
    """Enter while the job is paused, and leave once it has ended.

    Each chunk that the job may write gets a second name in `copy`, which retention does not know.
    """
    copy.mkdir(parents=True)
    (copy / "metadata").hardlink_to(process / "metadata")
    names = [f"chunk-{number:08}" for number in range(MOST_CHUNKS)]
    for name in names:
        (process / name).touch(0o600)
        (copy / name).hardlink_to(process / name)
    yield
    for name in names:
        if not (copy / name).stat().st_size:
            (copy / name).unlink()
            (process / name).unlink()


def identity(finding: dict) -> tuple[str, str]:
    return finding["cause"], "" if finding["cause"] in NOISE else finding["place"]


def cost_of(report: dict, like: dict) -> tuple[int, int]:
    """The cost and error of a finding. One near the limit for `recurring` may lie on both sides."""
    accuses = like["kind"] in ("stall", "recurring")
    kinds = ("stall", "recurring") if accuses else (like["kind"],)
    same = [f for f in report["findings"] if identity(f) == identity(like) and f["kind"] in kinds]
    return sum(f["cost_ns"] for f in same), sum(f["error_ns"] for f in same)


def misses(whole: dict, bounded: dict) -> list[tuple[float, float]]:
    """For the first five findings: the estimate's miss and its stated error, as shares."""
    costs = [(cost_of(whole, it)[0], *cost_of(bounded, it)) for it in whole["findings"][:5]]
    return [(abs(estimate / exact - 1), error / exact) for exact, estimate, error in costs]


def changed_outliers(whole: dict, bounded: dict, count: int) -> list[dict]:
    """Those of the worst that are gone, or explained differently."""
    keys = ("phase", "start_ns", "cause", "confidence", "name", "site", "samples")
    kept = [[row[key] for key in keys] for row in bounded["outliers"]]
    assert len(whole["outliers"]) >= count
    return [row for row in whole["outliers"][:count] if [row[key] for key in keys] not in kept]


def record_both(tracer, bound: int, *scenario, **settings) -> Path:
    """Returns the folder of the whole trace. The bounded one is the tracer's."""
    whole = tracer.folder / "whole"
    with tracer.start("job", *scenario, CUDALAT_MAX_SIZE=bound, **settings) as job:
        tracer.await_ready(job)
        process = wait_until(lambda: chunks_in(tracer.trace))[0].parent
        with mirrored(process, whole / process.name):
            tracer.resume(job)
            tracer.finish(job)
    assert size_of(tracer.trace) <= bound
    return whole


def generate_both(tracer, bound: int, *numbers: int) -> Path:
    """The same for test/bound/job.c, whose traces depend on nothing but the numbers."""
    whole = tracer.folder / "whole"
    command = [tracer.build / "test/bound/job", whole / "job", tracer.trace / "job", bound]
    subprocess.run([*map(str, [*command, *numbers])], check=True)
    assert size_of(tracer.trace) <= bound
    return whole


def report_on(tracer, trace: Path, *options) -> dict:
    return json.loads(tracer.cudalat("report", "--json", *options, trace).stdout)
