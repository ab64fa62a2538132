"""Mode light: device times from CUDA events, on a stand-in that crashes where they would harm."""

import signal
from pathlib import Path
from statistics import median

import pytest
from attaching import tell
from tracing import MS, US, Tracer

pytestmark = pytest.mark.alone

LIGHT = {"CUDALAT_MODE": "light", "STANDIN_STRICT": 1}


def duration(row):
    return row["end_ns"] - row["start_ns"]


@pytest.mark.parametrize("program", ["every_call", "every_call_per_thread"])
def test_all_work_gets_times_and_the_job_sees_no_change(tracer, program):
    untraced = tracer.run(program, "all", 0, LD_PRELOAD=tracer.untraced)
    job = tracer.run(program, "all", 0, **LIGHT)
    assert (job.stdout, job.stderr) == (untraced.stdout, "")
    tracer.assert_complete(len(job.stdout.splitlines()))
    assert {
        (row["estimated"], row["queue_ns"], row["delay_ns"]) for row in tracer.operations()
    } == {(1, None, None)}


def test_cupti_is_never_loaded_and_the_report_says_what_that_hides(plain):
    with plain.start("job", "pause", 100, 100, **LIGHT) as job:
        plain.await_ready(job)
        assert "cupti" not in Path(f"/proc/{job.pid}/maps").read_text()
        plain.finish(job)
    assert "cannot see late starts and slow kernels" in plain.answer()
    report = plain.report()
    assert report["totals"]["estimated"] == 200
    assert {row["phase"] for row in report["outliers"]} <= {"gap", "call", "wake"}


def test_a_stall_begins_when_the_gpu_runs_dry(plain):
    plain.run("job", "runs_dry", 100, **LIGHT)
    report = plain.report()
    worst = report["outliers"][0]
    assert worst["phase"] == "gap"
    # The host slept for 300 ms, of which the GPU still worked 46.
    before = max(
        row["exit_ns"] for row in plain.operations() if row["exit_ns"] <= worst["start_ns"]
    )
    assert 40 * MS < worst["start_ns"] - before < 70 * MS
    assert report["ledger"]["busy_ns"] == pytest.approx(640 * MS, rel=0.1)


def test_kernels_are_timed_while_the_gpu_mostly_idles(plain):
    plain.run("job", "slow_host", 10_000, **LIGHT)
    rows = plain.operations()[5000:]
    for name, ns in ("small", 10 * US), ("large", 30 * US):
        usual = median(duration(row) for row in rows if row["name"] == name)
        assert usual == pytest.approx(ns, abs=8 * US)


def test_each_grid_of_a_kernel_has_its_own_time(plain):
    plain.run("job", "two_grids", 3000, **LIGHT)
    rows = plain.operations()[1500:]
    assert median(map(duration, rows[::2])) == pytest.approx(10 * US, abs=8 * US)
    assert median(map(duration, rows[1::2])) == pytest.approx(60 * US, abs=8 * US)


def test_a_large_copy_is_measured_and_found_to_hold_up_kernels(plain):
    plain.run("job", "pageable_snapshots", 100, **LIGHT)
    kernels, copies = (plain.operations()[first::2] for first in (0, 1))
    assert {row["name"] for row in copies} == {"memcpy DtoH"}
    assert median(map(duration, kernels)) == pytest.approx(MS, abs=20 * US)
    (found,) = (row for row in plain.report()["findings"] if row["cause"] == "serial-copy")
    assert found["confidence"] == "inferred" and "pinned" in found["advice"]


@pytest.mark.parametrize("drift", [0, 80, -80])
def test_each_graph_is_timed_on_the_hosts_clock(plain, drift):
    plain.run("job", "timed_graphs", 400, STANDIN_DRIFT_PPM=drift, **LIGHT)
    plain.assert_complete(400)
    rows = plain.operations()[100:]
    assert median(map(duration, rows)) == pytest.approx(2 * MS, abs=10 * US)
    # The first of each pair finds the GPU idle, and the second waits for the first.
    assert median(row["start_ns"] - row["exit_ns"] for row in rows[::2]) < 10 * US
    assert median(row["end_ns"] - row["enter_ns"] for row in rows[::2]) == pytest.approx(
        2 * MS, abs=15 * US
    )
    assert all(a["end_ns"] <= b["start_ns"] for a, b in zip(rows, rows[1:], strict=False))
    settings = {row["name"] for row in plain.report()["processes"][0]["settings"]}
    assert "event times are early by under" in settings
    assert plain.report()["tracing_cost"]["estimate"]["cupti_ns"] == 0


@pytest.mark.parametrize("sleeps_us", [(200, 0), (0, 200)], ids=["at its end", "at its beginning"])
@pytest.mark.parametrize("ahead_us", [0, 60], ids=["idle", "behind a short kernel"])
def test_a_graph_is_timed_from_where_its_call_hands_it_over(plain, sleeps_us, ahead_us):
    plain.run("job", "slow_graph_launches", *sleeps_us, ahead_us, **LIGHT)
    rows = [row for row in plain.operations() if row["name"] == "graph"][20:]
    assert median(row["exit_ns"] - row["enter_ns"] for row in rows) > 200 * US
    assert median(map(duration, rows)) == pytest.approx(2 * MS, abs=25 * US)


def test_no_event_comes_between_kernels_that_may_overlap(plain):
    plain.run("job", "overlapping", 1000, **LIGHT)
    plain.assert_complete(2500)
    assert plain.driver_counts()["cuEventRecord"] > 50


def test_events_stay_within_their_budget(plain):
    plain.run("job", "slow_host", 10_000, **LIGHT)
    span_ns = plain.report()["ledger"]["span_ns"]
    counts = plain.driver_counts()
    assert 50 < counts["cuEventRecord"] < 20 + span_ns / MS
    assert counts["cuEventCreate"] < 100


def test_captures_and_handles_that_go_are_left_alone(tracer):
    assert tracer.run("job", "handles_go", 40, **LIGHT).stderr == ""
    totals = tracer.report()["totals"]
    assert totals["paired"] == totals["operations"] == 3 * (3 * 40 + 20) + 10
    assert tracer.operations()[-1]["end_ns"]


def test_a_capture_that_spreads_to_another_gpu_is_left_alone(tracer):
    assert tracer.run("job", "capture_spreads", **LIGHT).stderr == ""


def test_a_green_context_is_left_to_the_jobs_thread(plain):
    plain.run("job", "green_work", **LIGHT)
    counts = plain.driver_counts()
    assert (counts["cuEventRecord"], counts["cuStreamQuery"]) == (0, 0)
    assert plain.report()["totals"]["paired"] == 2


def test_nothing_is_asked_once_the_jobs_calls_go_unseen(plain):
    plain.run("job", "question_outlasts_recording", 0, **LIGHT)
    assert plain.driver_counts()["cuStreamQuery"] <= 1


def test_times_that_its_own_thread_did_not_give_are_not_put_down_to_cupti(plain):
    job = plain.run("job", "question_outlasts_recording", 20, **LIGHT)
    reason = "cudalat's thread did not read its CUDA events in time"
    assert job.stderr == f"cudalat: no device times: {reason}\n"
    assert reason in plain.text() and "CUPTI" not in plain.text()


def test_times_that_a_sudden_death_cut_off_are_not_put_down_to_cupti(plain):
    plain.run("job", "die", signal.SIGKILL.value, status=-signal.SIGKILL, **LIGHT)
    assert "1 device record had not come" in plain.text() and "CUPTI" not in plain.text()


def test_a_wait_in_an_event_counts_as_part_of_the_call_before_it(plain):
    plain.run("job", "slow_event", **LIGHT)
    (graph,) = plain.operations()
    assert graph["exit_ns"] - graph["enter_ns"] > 49 * MS


@pytest.mark.parametrize("copies", [0, 1], ids=["kernel last", "blocking copy last"])
@pytest.mark.parametrize("query", [0, 1], ids=["synchronize", "query"])
def test_work_ends_before_the_job_sees_it_done(plain, query, copies):
    plain.run("job", "late_answer", query, copies, CUDALAT_MODE="light")
    plain.assert_complete(13 + copies)
    rows = sorted(plain.operations(), key=lambda row: row["enter_ns"])
    assert rows[11]["name"] == "varying" and rows[11]["end_ns"] < rows[-1]["exit_ns"] + 20 * MS


def test_queries_of_idle_streams_cost_a_busy_one_nothing(plain):
    plain.run("job", "queries_idle_streams", 200, **LIGHT)
    plain.assert_complete(1)


def test_work_belongs_to_its_own_stream_and_gpu(plain):
    plain.run("job", "handles_mislead", STANDIN_DEVICES=2, **LIGHT)
    orphan, *_, elsewhere = plain.operations()
    assert (orphan["name"], orphan["end_ns"]) == ("orphan", None)
    assert (elsewhere["name"], elsewhere["device"]) == ("elsewhere", 1)
    assert duration(elsewhere) > 45 * MS


@pytest.mark.parametrize("per_thread", [0, 1], ids=["own stream", "per-thread stream"])
def test_work_that_never_ends_is_given_no_end(plain, per_thread):
    with plain.start("job", "never_ends", per_thread, **LIGHT) as job:
        plain.await_ready(job)
        plain.await_report(lambda report: "was not seen to end" in str(report["warnings"]))
        plain.finish(job)
    *ended, endless = plain.operations()
    assert all(row["end_ns"] for row in ended) and endless["end_ns"] is None


def test_a_profiler_has_cupti_to_itself(plain):
    profiler = {
        "PROFILER": plain.standin / "profiler_dlopen.so",
        "PROFILER_CUPTI": plain.standin / "cupti/libcupti.so.13",
        "PROFILER_HABITS": "subscribes clock",
    }
    untraced = plain.run("job", "profiled", 500, LD_PRELOAD=None, **profiler)
    job = plain.run("job", "profiled", 500, **LIGHT, **profiler)
    assert (job.stdout, job.stderr) == (untraced.stdout, "") and job.stdout
    report = plain.report()
    assert report["totals"]["estimated"] == report["totals"]["operations"] > 500


def test_an_attach_brings_cupti_for_a_while(attacher):
    own = Tracer(attacher.build, attacher.folder)
    own.trace = attacher.folder / "own"
    with attacher.job("light", "serve", 1, STANDIN_STRICT=1) as job:
        with attacher.attached(job.pid):
            tell(job, "s", "stalled")
        attacher.assert_stall_named()
        so_far = own.report()["totals"]["estimated"]
        own.await_report(lambda report: report["totals"]["estimated"] > so_far + 1000)
        attacher.assert_intact(job)
    kinds = [row["estimated"] for row in own.operations() if row["end_ns"]]
    assert [kind for kind, last in zip(kinds, [None, *kinds], strict=False) if kind != last][
        -2:
    ] == [0, 1]
    assert own.report()["totals"]["dropped"] == 0
