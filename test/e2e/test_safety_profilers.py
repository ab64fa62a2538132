"""Another CUPTI client sees all its kernels, and cudalat keeps what it can."""

import collections

import pytest
from tracing import MS, blind_spots, delays, one_line

COUNT = 300
# Three more launches in each window are captured into a graph.
CAPTURED = 3
PROFILERS = {
    "torch.profiler": ("linked", "clock"),
    "older torch.profiler": ("linked", "subscribes clock"),
    "torch.profiler with teardown": ("linked", "subscribes clock finalizes"),
    "jax": ("dlopen", "subscribes leaves"),
    "newer jax": ("dlopen", "subscribes v2 leaves finalizes"),
    "jax on CUPTI 12": ("dlopen", "subscribes per-thread leaves"),
}


def profile(tracer, profiler, first=0, **settings):
    binding, habits = PROFILERS[profiler]
    settings = {
        "PROFILER": tracer.standin / f"profiler_{binding}.so",
        "PROFILER_HABITS": habits,
        "PROFILER_CUPTI": tracer.standin / "cupti/libcupti.so.13",
        "LD_LIBRARY_PATH": f"{tracer.standin}:{tracer.standin}/cupti",
        "STANDIN_CUPTI_KEEP_CLOCK": 1,
    } | settings
    job = tracer.run("job", "profiled", COUNT, first, **settings)
    callbacks = COUNT + CAPTURED if "subscribes" in settings["PROFILER_HABITS"] else 0
    assert job.stdout.splitlines() == 2 * [f"{COUNT} kernels, {callbacks} callbacks"]
    assert tracer.apis()["cuLaunchKernel"] == (5 - first) * COUNT + 2 * CAPTURED
    return job


@pytest.mark.parametrize("profiler", PROFILERS)
def test_both_see_their_share_and_pairing_resumes_on_the_right_clock(tracer, profiler):
    assert profile(tracer, profiler).stderr == ""
    tracer.assert_complete(operations=3 * COUNT + CAPTURED)
    rows = tracer.operations()
    assert collections.Counter(row["name"] for row in rows)["outside"] == 3 * COUNT
    assert all(row["enter_ns"] < row["start_ns"] < row["exit_ns"] + 5 * MS for row in rows)
    spots = blind_spots(tracer.report())
    assert [spot["reason"] for spot in spots] == 2 * ["another profiler was using CUPTI"]
    assert "cannot see device times for" in tracer.text()


def assert_calls_only(tracer, job, words):
    assert words in one_line(job.stderr)
    assert words in blind_spots(tracer.report())[-1]["reason"]
    assert tracer.report()["totals"]["missing"] == 0


@pytest.mark.parametrize("profiler", ["torch.profiler", "jax"])
def test_a_profiler_that_came_first_keeps_cupti(tracer, profiler):
    assert_calls_only(tracer, profile(tracer, profiler, first=1), "another profiler")


def test_a_profiler_that_first_asks_for_the_time_gets_that_of_its_records(tracer):
    profile(tracer, "jax", CUDALAT_CLOCK="monotonic")


@pytest.mark.parametrize("version", [130202, 130301, 130501])
@pytest.mark.parametrize(
    "habits",
    [
        "subscribes v2 second",
        "subscribes v2 second leaves",
        "thread-ids clock",
        "subscribes leaves",
    ],
)
def test_either_of_cuptis_interfaces_is_shared(plain, version, habits):
    job = profile(plain, "jax", STANDIN_CUPTI_VERSION=version, PROFILER_HABITS=habits)
    assert job.stderr == ""
    plain.assert_complete(operations=3 * COUNT + CAPTURED)


def test_a_profiler_may_mix_the_interfaces_where_cupti_allows(plain):
    assert profile(plain, "newer jax", STANDIN_CUPTI_VERSION=130202).stderr == ""


@pytest.mark.parametrize(("version", "windows"), [(130301, 1), (130501, 3)])
def test_after_user_defined_records_pairing_resumes_where_cupti_allows(tracer, version, windows):
    habits = "subscribes v2 second defines leaves" + " clock" * (version > 130400)
    settings = {"STANDIN_CUPTI_VERSION": version, "STANDIN_CUPTI_KEEP_CLOCK": None}
    profile(tracer, "jax", PROFILER_HABITS=habits, **settings)
    tracer.assert_complete(operations=windows * COUNT + CAPTURED * (windows == 3))


@pytest.mark.parametrize(
    "habits", ["clock", "subscribes v2 second", "subscribes v2 second defines"]
)
def test_our_user_defined_records_end_between_other_threads_launches(tracer, habits):
    job = tracer.run(
        *("job", "profiled_in_a_flood", 3),
        PROFILER=tracer.standin / "profiler_dlopen.so",
        PROFILER_CUPTI=tracer.standin / "cupti/libcupti.so.13",
        PROFILER_HABITS=habits,
        STANDIN_CUPTI_VERSION=130501,
        STANDIN_CUPTI_RECORD_NS=2 * MS,
    )
    assert int(job.stdout.split()[0]) >= 10 and job.stderr == ""


def test_a_profiler_with_a_cupti_of_its_own(tracer):
    own = tracer.standin / "cupti/libcupti.so.12"
    job = profile(tracer, "jax", PROFILER_CUPTI=own, STANDIN_CUPTI_VERSION=130001)
    assert_calls_only(tracer, job, "a CUPTI of its own")


def test_a_tool_that_the_driver_injects_as_nsys(tracer):
    job = tracer.run(
        *("job", "ticks", COUNT),
        CUDA_INJECTION64_PATH=tracer.standin / "profiler_dlopen.so",
        PROFILER_CUPTI=tracer.standin / "cupti/libcupti.so.13",
        PROFILER_HABITS="subscribes",
    )
    assert job.stdout == f"{COUNT} kernels, {COUNT} callbacks\n"
    assert tracer.apis()["cuLaunchKernel"] == COUNT
    assert_calls_only(tracer, job, "CUDA_INJECTION64_PATH")


def test_records_that_stop_coming_are_noticed_while_the_job_runs(plain):
    with plain.start("job", "busy", 1, 5 * MS, STANDIN_CUPTI_SILENT_AFTER=500) as job:
        report = plain.await_report(blind_spots)
        assert "stopped giving records" in one_line(plain.finish(job, 7).stderr)
    assert report["totals"]["paired"] == 500
    assert "stopped giving records" in plain.text()


@pytest.mark.parametrize("how", [0, 1, 2], ids=["event", "event query", "blocking copy"])
def test_records_that_stop_coming_are_no_hang_in_a_job_that_awaits_its_work(plain, how):
    with plain.start("job", "awaits", how, STANDIN_CUPTI_SILENT_AFTER=100):
        report = plain.await_report(blind_spots)
    assert "stopped giving records" in blind_spots(report)[0]["reason"]
    assert not [work for work in report["processes"][0]["unfinished"] if work["returned"]]
    assert report["totals"]["missing"] > 0 == report["processes"][0]["awaited"]


def test_records_that_stop_coming_are_noticed_in_a_job_that_never_waits(plain):
    with plain.start("job", "heedless", STANDIN_CUPTI_SILENT_AFTER=100):
        report = plain.await_report(blind_spots)
    assert "stopped giving records" in blind_spots(report)[0]["reason"]


def test_records_that_a_long_kernel_holds_back_are_neither_lost_nor_silence(plain):
    # With a slow flush, the library always looks between the kernel's end and its record.
    with plain.start("job", "held_back", STANDIN_CUPTI_FLUSH_NS=700 * MS) as job:
        plain.await_report(lambda report: report["totals"]["operations"] == 202)
        assert plain.finish(job).stderr == ""
    plain.assert_complete(operations=202)
    assert any(row["excess_ns"] > 45 * MS for row in delays(plain.report()))


def test_records_held_back_by_work_always_in_flight_are_neither_lost_nor_silence(plain):
    assert plain.run("job", "long_steps", 20, 400 * MS, 0).stderr == ""
    plain.assert_complete(operations=200)
    assert any(row["excess_ns"] > 45 * MS for row in delays(plain.report()))


def test_records_that_stop_coming_are_noticed_between_long_steps(plain):
    with plain.start("job", "long_steps", 1000, 2100 * MS, 700 * MS, STANDIN_CUPTI_SILENT_AFTER=10):
        report = plain.await_report(blind_spots)
    assert "stopped giving records" in blind_spots(report)[0]["reason"]


def test_records_that_stop_just_before_the_exit_are_counted(tracer):
    tracer.run("job", "ticks", 1000, STANDIN_CUPTI_SILENT_AFTER=500)
    assert "500 device records never came" in tracer.text()


def test_a_flush_that_outlasts_the_exit_is_not_put_down_to_a_profiler(plain):
    job = plain.run("job", "ticks", 100, STANDIN_CUPTI_FLUSH_NS=3_600_000 * MS)
    reason = "the last flush of CUPTI's records did not end in time"
    assert job.stderr == f"cudalat: no device times: {reason}\n"
    assert [spot["reason"] for spot in blind_spots(plain.report())] == [reason]
