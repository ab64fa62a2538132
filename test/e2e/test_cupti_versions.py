"""Each version of CUPTI is used only in ways that it allows. The stand-in crashes on the others."""

import collections

import pytest
from reading import SPAN_FUNCTION_LOAD
from threads import thread_names
from tracing import Tracer, blind_spots, delays, one_line, wait_until

VERSIONS = {
    "12.1": 19,
    "12.4": 22,
    "12.6": 24,
    "12.9": 28,
    "13.0": 130001,
    "13.2": 130202,
    "13.3": 130301,
    "13.4": 130401,
    "13.5": 130501,
}
LEAKY = ["13.0", "13.2", "13.3"]
WHOLE = [*LEAKY, "13.4"]
ROUNDS = 50
NODES = 4


def cupti(version):
    return {"STANDIN_CUPTI_VERSION": VERSIONS[version], "STANDIN_CUPTI_MOST_LEAKED": 0}


def graph_operations(tracer):
    return [row for row in tracer.operations() if row["api"] == "cuGraphLaunch"]


def setting(tracer, name):
    settings = tracer.report()["processes"][0]["settings"]
    return {row["name"]: row["value"] for row in settings}.get(name)


@pytest.mark.parametrize("version", VERSIONS)
def test_by_default_graphs_neither_leak_nor_crash_and_all_is_timed(tracer, version):
    with tracer.start("job", "replays", 3, ROUNDS, **cupti(version)) as job:
        tracer.await_ready(job)
        # The other threads have ended, and their proxies with them.
        wait_until(lambda: thread_names(job.pid).count("cudalat-graph") == (version in LEAKY))
        assert tracer.finish(job).stderr == ""
    for_each_graph = 1 if version in WHOLE else NODES
    tracer.assert_complete(operations=3 * ROUNDS * (10 + for_each_graph))
    graphs = graph_operations(tracer)
    assert all(row["enter_ns"] < row["start_ns"] < row["end_ns"] for row in graphs)
    # Each belongs to the thread that asked for it.
    assert list(collections.Counter(row["tid"] for row in graphs).values()) == (
        3 * [ROUNDS * for_each_graph]
    )
    assert job.pid in {row["tid"] for row in graphs}
    assert setting(tracer, "graph records") == ("whole" if version in WHOLE else "nodes")
    assert setting(tracer, "CUPTI records") == ("user-defined" if version >= "13.4" else "usual")


@pytest.mark.parametrize(
    ("version", "command"),
    [
        ("13.5", "every_call all 0"),
        ("13.5", "job green 1"),
        ("13.5", "job graphs 5"),
        ("13.4", "job graphs 5"),
    ],
)
def test_user_defined_records_say_all_that_the_usual_ones_do(tracer, version, command):
    def record(form, **settings):
        (tracer.folder / form).mkdir()
        own = Tracer(tracer.build, tracer.folder / form)
        assert own.run(*command.split(), **cupti(version), **settings).stderr == ""
        assert setting(own, "CUPTI records") == form
        assert own.report()["totals"]["bad_timestamps"] == 0
        events = own.events()
        names = {kernel["id"]: kernel["name"] for kernel in events.of("kernel")}
        facts = [
            {key: value for key, value in event.items() if not key.endswith("_ns")}
            | {"kernel": names.get(event.get("kernel")), "tid": None}
            for event in events.of("operation") + events.of("span", kind=SPAN_FUNCTION_LOAD)
        ]
        return sorted(map(str, facts))

    usual = record("usual", STANDIN_CUPTI_REFUSE_FIELDS=1)
    assert usual and record("user-defined") == usual


@pytest.mark.parametrize(
    ("version", "graphs", "for_each_graph"), [("13.0", "nodes", NODES), ("13.5", "whole", 1)]
)
def test_the_user_may_choose(plain, version, graphs, for_each_graph):
    plain.run("job", "replays", 1, ROUNDS, CUDALAT_GRAPHS=graphs, **cupti(version))
    assert len(graph_operations(plain)) == ROUNDS * for_each_graph


def test_graphs_in_a_threads_own_default_stream_do_not_leak_and_stay_in_it(tracer):
    tracer.run("job", "replays_per_thread", ROUNDS, **cupti("13.0"))
    tracer.assert_complete(operations=ROUNDS * (10 + NODES))
    assert len({row["stream"] for row in tracer.operations()}) == 1


def test_an_upload_goes_into_the_callers_own_default_stream(plain):
    assert plain.run("job", "uploads_per_thread", **cupti("13.0")).stderr == ""


def test_a_graph_that_is_built_while_cupti_starts_is_traced_by_node(plain):
    plain.run("job", "graph_beside_slow_start", STANDIN_CUPTI_START_NS=3_600_000_000)
    assert setting(plain, "graph records") == "nodes"


@pytest.mark.parametrize("version", ["12.9", "13.0", "13.3", "13.4", "13.5"])
def test_another_profiler_sees_inside_graphs_and_whole_ones_resume(plain, version):
    job = plain.run(
        *("job", "profiled_graph"),
        PROFILER=plain.standin / "profiler_dlopen.so",
        PROFILER_CUPTI=plain.standin / "cupti/libcupti.so.13",
        PROFILER_HABITS="subscribes leaves finalizes per-thread"
        + " keeps-kernels" * (version < "13"),
        **cupti(version),
    )
    assert (job.stdout, job.stderr) == ("13 kernels, 10 callbacks\n", "")
    assert len(graph_operations(plain)) == 2 * (1 if version in WHOLE else 3)


def test_a_profiler_that_disables_a_whole_domain_on_cupti_12(plain):
    job = plain.run(
        *("job", "profiled_graph"),
        PROFILER=plain.standin / "profiler_dlopen.so",
        PROFILER_CUPTI=plain.standin / "cupti/libcupti.so.13",
        PROFILER_HABITS="subscribes leaves finalizes keeps-kernels clears-domain",
        **cupti("12.4"),
    )
    assert job.stdout == "13 kernels, 10 callbacks\n"
    plain.assert_complete(operations=2 * 13)


@pytest.mark.parametrize(("clock", "zeros"), [(None, 0), ("monotonic", 10)])
def test_cupti_keeps_its_own_clock_unless_the_user_asks(plain, clock, zeros):
    plain.run("job", "ticks", 1000, STANDIN_CUPTI_CLOCK_FAULT=1, CUDALAT_CLOCK=clock)
    assert plain.report()["totals"]["bad_timestamps"] == zeros


def test_under_wsl_that_clock_is_another(plain):
    plain.run("job", "steps", 200, STANDIN_WSL=1)
    plain.assert_complete()


@pytest.mark.parametrize(("version", "is_seen"), [("12.1", False), ("12.4", True)])
def test_an_old_cupti_cannot_see_the_drivers_overhead(plain, version, is_seen):
    plain.run("job", "ticks", 100, **cupti(version))
    reasons = [spot["reason"] for spot in plain.report()["processes"][0]["cannot_see"]]
    assert ("this needs CUPTI 12.4 or later" not in reasons) == is_seen


def test_under_mps_an_old_cupti_is_left_off(plain):
    job = plain.run("job", "cooperative", STANDIN_MPS=1, **cupti("12.9"))
    assert "under MPS" in one_line(job.stderr)
    assert "under MPS" in blind_spots(plain.report())[0]["reason"]
    assert plain.apis()["cuLaunchCooperativeKernel"] == 1


def test_under_mps_a_new_cupti_is_used(plain):
    assert plain.run("job", "cooperative", STANDIN_MPS=1).stderr == ""
    plain.assert_complete()
    assert setting(plain, "MPS") == "on"


@pytest.mark.parametrize(("same", "cause"), [(1, "gpu-busy"), (0, "unexplained")])
@pytest.mark.alone
def test_a_kernel_that_fills_a_green_context_delays_only_work_in_it(tracer, same, cause):
    tracer.run("job", "green", same)
    (late,) = [row for row in delays(tracer.report()) if row["excess_ns"] > 40_000_000]
    assert late["cause"] == cause
    assert not same or "filled their green context" in late["evidence"]
    assert not same or "room for 32" in late["evidence"]


def test_a_wait_of_a_whole_context_is_no_delay(tracer):
    tracer.run("job", "context_wait")
    tracer.assert_complete()
    assert tracer.report()["distributions"]["queue"]["max_ns"] > 10_000_000
    assert not delays(tracer.report())
