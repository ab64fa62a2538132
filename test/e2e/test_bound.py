"""Under a bound on its size, a trace still gives a true account of the whole run."""

import json
import os
import subprocess

import pytest
from attaching import X86_ONLY, Attacher
from mirror import changed_outliers, cost_of, generate_both, misses, record_both, report_on
from paths import BUILD, ROOT
from threads import thread_names
from tracing import MS, chunks_in, size_of, wait_until
from watching import Watch, assert_agrees_with_report, total

BOUND = 4 << 20
STEPS = 7000


def assert_exact_parts_agree(tracer, path, whole, bounded):
    span = whole["ledger"]["span_ns"]
    assert size_of(path) >= 20 * BOUND
    assert whole["thinned_ns"] == 0 and bounded["thinned_ns"] > span / 2
    assert bounded["ledger"]["span_ns"] == span == sum(bounded["ledger"].values()) / 2
    assert abs(bounded["ledger"]["busy_ns"] - whole["ledger"]["busy_ns"]) < span / 1000
    assert bounded["ledger_error"]["stall_ns"] > 0 == whole["ledger_error"]["stall_ns"]
    steps = {(row["phase"], row["start_ns"]): row["step"] for row in bounded["outliers"]}
    for row in report_on(tracer, path, "--top", 0)["outliers"]:
        assert steps.get((row["phase"], row["start_ns"]), row["step"]) == row["step"], row


@pytest.mark.alone
def test_a_real_recording_keeps_its_sums_and_worst_stalls(plain):
    """Its estimates depend on what else the machine does, so `make bench-bound` measures them."""
    path = record_both(plain, BOUND, "changing_mix", 1, STEPS, 1)
    whole, bounded = report_on(plain, path), plain.report()
    if whole["totals"]["dropped"]:
        pytest.skip("the machine was so busy that the whole trace lacks records too")
    assert_exact_parts_agree(plain, path, whole, bounded)
    assert not changed_outliers(whole, bounded, 10)
    assert any(row["samples"] for row in whole["outliers"][:10])
    subprocess.run(["babeltrace2", "-o", "dummy", plain.trace], check=True)


@pytest.mark.parametrize("seed", range(2))
def test_a_twentieth_of_the_size_gives_the_same_findings_and_worst_stalls(plain, seed):
    has_marks = seed % 2
    path = generate_both(plain, BOUND, seed, STEPS, has_marks)
    whole, bounded = report_on(plain, path), plain.report()
    assert_exact_parts_agree(plain, path, whole, bounded)
    assert [miss <= error < 0.1 for miss, error in misses(whole, bounded)] == [True] * 5
    assert not changed_outliers(whole, bounded, 20)
    assert bounded["loop"]["inferred"] != has_marks
    for part, key in [("loop", "steps"), ("loop", "total_ns"), ("totals", "gpu_idle_share")]:
        assert bounded[part][key] == pytest.approx(whole[part][key], rel=0.01)
    assert bounded["totals"]["lost_ns"] == pytest.approx(whole["totals"]["lost_ns"], rel=0.1)
    assert bounded["ledger"]["unknown_ns"] < bounded["ledger"]["span_ns"] / 100
    if seed:
        return

    answer = plain.answer()
    assert "only a sample and the worst stalls are left" in answer and "s +-" in answer
    assert "slowest*: " in answer
    plain.cudalat("report", "--html", "page.html", plain.trace)
    assert "s +-" in (plain.folder / "page.html").read_text()
    changes = json.loads(plain.cudalat("diff", "--json", path, plain.trace).stdout)
    large = [row for row in changes["findings"] if row["cause"] in ("queue-full", "slow-kernel")]
    assert {row["verdict"] for row in large if row["a_share"] > 0.02} == {"same"}
    assert changes["step_time"]["verdict"] == "same"
    causes = {row["cause"]: row["verdict"] for row in changes["causes"]}
    assert causes["slow-kernel"] == "same"

    # Each host is analysed by itself, and the results are merged.
    merged = report_on(plain, plain.trace, ROOT / "test/read/format-2/recorded")
    assert len({process["host"] for process in merged["processes"]}) == 2
    assert merged["thinned_ns"] == bounded["thinned_ns"]
    assert merged["ledger_error"] == bounded["ledger_error"]
    for finding in bounded["findings"][:3]:
        assert cost_of(merged, finding)[1] == cost_of(bounded, finding)[1]

    span = whole["ledger"]["span_ns"]
    window = ["--from", f"{span // 4}ns", "--to", f"{span // 4 * 3}ns"]
    exact, estimated = (report_on(plain, trace, *window)["ledger"] for trace in (path, plain.trace))
    assert estimated["span_ns"] == exact["span_ns"] == sum(estimated.values()) / 2
    assert estimated["busy_ns"] == pytest.approx(exact["busy_ns"], rel=0.05)


@pytest.mark.alone
@pytest.mark.parametrize(("has_marks", "mode"), [(0, "full"), (1, "full"), (1, "calls")])
def test_a_servers_waits_do_not_evict_its_one_stall(plain, has_marks, mode):
    requests = 450 if mode == "full" else 800
    path = record_both(
        plain, BOUND, "idle_server", requests, 8 * MS, 5 * MS, has_marks, CUDALAT_MODE=mode
    )
    whole, bounded = report_on(plain, path), plain.report()
    assert bounded["thinned_ns"] > bounded["ledger"]["span_ns"] / 2
    gaps = [row for row in whole["outliers"] if (row["name"], row["phase"]) == ("reduce", "gap")]
    # A busy machine adds stalls of its own there, and may preempt the planted one too.
    stall = max(
        (row for row in gaps if row["lost_ns"] > 3 * MS),
        key=lambda row: (row["cause"] == "host-code", row["lost_ns"]),
    )
    (kept,) = (row for row in bounded["outliers"] if row["start_ns"] == stall["start_ns"])
    assert kept["cause"] == stall["cause"]
    plain.cudalat("report", "--fail-over", "3ms", plain.trace, status=1)
    waits = next(finding for finding in whole["findings"] if finding["kind"] == "waiting")
    assert waits["worst_ns"] > 5 * stall["lost_ns"] or stall["lost_ns"] > 6 * MS
    estimate, error = cost_of(bounded, waits)
    assert abs(estimate - cost_of(whole, waits)[0]) < max(waits["cost_ns"] / 10, 2 * error)


@pytest.mark.alone
def test_writing_goes_on_while_thinning_is_stuck(plain):
    """The excerpts' draft is a pipe, so that opening it hangs as on a busy disk."""
    launches, stages, bound = 10_000, 50, 16 << 20

    def write_stage():
        least = size_of(plain.trace) + launches * 20
        plain.resume(job)
        plain.await_ready(job)
        wait_until(lambda: size_of(plain.trace) > least, longest_pause=0.02)

    settings = {"CUDALAT_MAX_SIZE": bound, "CUDALAT_MODE": "calls"}
    with plain.start("job", "stages", 1, launches, stages, **settings) as job:
        plain.await_ready(job)
        draft = wait_until(lambda: next(plain.trace.glob("*/chunk-*"), None)).with_name(".excerpts")
        os.mkfifo(draft)
        while "cudalat-thin" not in thread_names(job.pid):
            write_stage()
        write_stage()
        with draft.rename(plain.folder / "pipe").open("rb") as stuck:
            stuck.read()
        plain.finish(job)
    totals = plain.report()["totals"]
    assert totals["dropped"] == 0 and totals["calls"] >= launches * stages
    assert size_of(plain.trace) <= bound


@pytest.mark.alone
def test_watch_follows_a_trace_that_is_being_thinned(plain):
    """One watcher is there from the start, and one comes when the middle has already gone."""
    plain.trace.mkdir()
    with (
        Watch(plain.tool, plain.trace) as early,
        plain.start("job", "changing_mix", 0, 1500, 1, CUDALAT_MAX_SIZE=BOUND) as job,
    ):
        plain.await_ready(job)
        early.await_event("started")
        plain.resume(job)
        wait_until(lambda: chunks_in(plain.trace, "excerpts-*"), longest_pause=0.02)
        with Watch(plain.tool, plain.trace) as late:
            plain.finish(job)
            pages = [watch.final_metrics(1) for watch in (early, late)]
    report = plain.report()
    for watch, metrics in zip((early, late), pages, strict=True):
        assert watch.find("ended")[0]["clean_end"] and not watch.find("hang")
        assert total(metrics, "cudalat_operations_total") == report["totals"]["operations"]
        seconds = total(metrics, "cudalat_gpu_seconds_total")
        seconds -= total(metrics, "cudalat_gpu_revised_seconds")
        assert seconds == pytest.approx(report["ledger"]["span_ns"] / 1e9, rel=0.001)
        # What is thinned away before a slow watcher has read it is unknown, and never made up.
        busy, unknown = (
            total(metrics, "cudalat_gpu_seconds_total", account=it) for it in ("busy", "unknown")
        )
        assert busy - 0.01 < report["ledger"]["busy_ns"] / 1e9 < busy + unknown + 0.01
    with Watch(plain.tool, plain.trace) as after:
        assert_agrees_with_report(after.final_metrics(1), report)


@pytest.mark.alone
@X86_ONLY
def test_attach_thins_its_trace_too(tracer):
    attacher = Attacher(tracer.build, tracer.folder)
    with (
        Attacher(BUILD, tracer.folder).job("off", "changing_mix", 0, 1000, 0) as job,
        attacher.attached(job.pid, "--no-report", "--max-size", "4M") as tool,
    ):
        attacher.finish(job)
        attacher.finish(tool)
    report = attacher.report()
    assert size_of(attacher.trace) <= BOUND and report["thinned_ns"] > 0
    assert report["ledger"]["unknown_ns"] < report["ledger"]["span_ns"] / 10
    assert {"queue-full", "slow-kernel"} <= {row["cause"] for row in report["findings"]}
