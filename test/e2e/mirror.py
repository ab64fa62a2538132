"""Gives one run both a bounded trace and a whole one, so that no noise comes between the two."""

import contextlib
import statistics
from collections.abc import Iterator
from pathlib import Path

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


def largest_miss(whole: dict, bounded: dict) -> float:
    """Among the first five findings, as a share of the true cost."""
    costs = [(cost_of(whole, it)[0], cost_of(bounded, it)[0]) for it in whole["findings"][:5]]
    return max(abs(estimate / exact - 1) for exact, estimate in costs)


def assert_same_account(whole: dict, bounded: dict) -> None:
    """The first five findings near their stated error, and the worst 20 stalls unchanged."""
    span = whole["ledger"]["span_ns"]
    assert whole["thinned_ns"] == 0 and bounded["thinned_ns"] > span / 2
    assert bounded["ledger"]["span_ns"] == span == sum(bounded["ledger"].values()) / 2
    assert abs(bounded["ledger"]["busy_ns"] - whole["ledger"]["busy_ns"]) < span / 1000
    assert len(whole["findings"]) >= 5
    errors = []
    noise = sum(finding["cost_ns"] for finding in whole["findings"] if finding["cause"] in NOISE)
    for finding in whole["findings"][:5]:
        exact, (estimate, error) = cost_of(whole, finding)[0], cost_of(bounded, finding)
        print(f"{estimate / exact - 1:+.1%} +-{error / exact:.1%} {identity(finding)}")
        # A busy machine's own stalls take much of the sample, and some of the job's pass for them.
        assert abs(estimate - exact) <= max(exact / 10, 1.5 * error) + noise / 40, identity(finding)
        errors.append(error / exact)
    assert statistics.median(errors) < 1 / 3
    kept = {(row["phase"], row["start_ns"]): row for row in bounded["outliers"]}
    assert len(whole["outliers"]) >= 20
    for row in whole["outliers"][:20]:
        same = kept.get((row["phase"], row["start_ns"]), {})
        keys = ("cause", "confidence", "name", "site", "samples")
        assert [same.get(key) for key in keys] == [row[key] for key in keys], row
    assert sum(row["samples"] for row in whole["outliers"][:20]) >= 20
