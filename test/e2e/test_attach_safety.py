"""Attach and detach harm neither the job nor its profiler. The stand-ins crash where they would."""

import contextlib
import signal
import time

import pytest
from attaching import BRIEFLY, X86_ONLY, await_true, expect, is_dormant, tell
from tracing import blind_spots

pytestmark = X86_ONLY

KINDS = ["injected", "off"]
LEFT_ON = "CUPTI stays in it, because "
CALLS_ONLY = "recording calls only, without device times: "


@contextlib.contextmanager
def obedient(attacher, kind, *numbers, **settings):
    """Its profiler does not subscribe, as newer PyTorch's, unless the settings say otherwise."""
    folders = [attacher.standin, attacher.standin / "cupti"]
    usual = {
        "PROFILER": attacher.standin / "profiler_linked.so",
        "PROFILER_CUPTI": attacher.standin / "cupti/libcupti.so.13",
        "PROFILER_HABITS": "clock",
        "LD_LIBRARY_PATH": ":".join(map(str, folders)),
    }
    with attacher.job(kind, "obedient", *numbers, **usual | settings) as job:
        yield job
        order(job, "xg")
        attacher.assert_intact(job)


def order(job, orders):
    for each in orders:
        tell(job, each, "done")


def end_profile(job, callbacks=0):
    tell(job, "e", f"100 kernels, {callbacks} callbacks")
    expect(job, "done")


def record(attacher, job, orders, *options):
    """Returns what the tool said beyond its first and last line."""
    with attacher.start_tool(job.pid, "--no-report", *options) as tool:
        said = ""
        while "cudalat: recording 1" not in (line := tool.stderr.readline()):
            assert line, said
            said += line
        order(job, orders)
        tool.send_signal(signal.SIGINT)
        assert tool.wait() == 0
        return said + "".join(tool.stderr.readlines()[:-1])


def assert_does_less(attacher, job, kind, reason):
    """With hooks it still has the calls. Without, it has nothing."""
    if kind == "injected":
        assert reason in attacher.refusal(job.pid, *BRIEFLY)
    else:
        said = record(attacher, job, "x")
        assert CALLS_ONLY in said and reason in said
        assert attacher.apis()["cuLaunchKernel"] == 100
        assert reason in blind_spots(attacher.report())[0]["reason"]


@pytest.mark.parametrize("mode", ["full", "calls"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_detach_leaves_nothing_on_and_the_next_attach_works(attacher, kind, mode):
    with obedient(attacher, kind, STANDIN_CUPTI_MOST_LEAKED=8000 * (kind == "injected")) as job:
        order(job, "g")
        for again in (False, True):
            options = ["--mode", mode, *["--force"] * (again and kind == "injected")]
            assert record(attacher, job, "gl" if mode == "full" else "g", *options) == ""
            order(job, "ggg")
    assert attacher.report()["totals"]["paired"] == (408 if mode == "full" else 0)


@pytest.mark.parametrize("endless", ["n", "w"], ids=["kernel", "stream wait"])
@pytest.mark.parametrize("kind", KINDS)
def test_endless_work_from_before_the_attach(attacher, kind, endless):
    with obedient(attacher, kind) as job:
        order(job, endless)
        assert_does_less(attacher, job, kind, "does not end within 2 s")


@pytest.mark.parametrize("endless", ["n", "w"], ids=["kernel", "stream wait"])
@pytest.mark.parametrize("kind", KINDS)
def test_endless_work_from_the_last_moment_of_the_attach(attacher, kind, endless):
    with obedient(attacher, kind) as job:
        said = record(attacher, job, "g" + endless)
        assert LEFT_ON + "some of its GPU work was not seen to end" in said and "0.5 us" in said
        assert ("leaks" in said) == (kind == "injected")
        assert LEFT_ON + "an earlier detach" in record(attacher, job, "x")
    assert attacher.report()["totals"]["paired"] >= 300


def test_force_does_not_overrule_work_that_is_seen_not_to_end(attacher):
    with obedient(attacher, "injected") as job:
        order(job, "n")
        assert "does not end" in attacher.refusal(job.pid, *BRIEFLY, "--force")


def test_a_second_injected_attach_cannot_rule_out_endless_work(attacher):
    with obedient(attacher, "injected") as job:
        record(attacher, job, "x")
        order(job, "w")
        assert "--force" in attacher.attach(job.pid, *BRIEFLY, status=2).stderr


def test_endless_work_from_an_earlier_attach_without_records(attacher):
    with obedient(attacher, "injected") as job:
        assert LEFT_ON in record(attacher, job, "n", "--mode", "calls")
        assert LEFT_ON + "an earlier detach" in record(attacher, job, "x")


def test_a_graph_whose_last_node_waits_for_ever(attacher):
    with obedient(attacher, "off") as job:
        assert LEFT_ON + "some of its GPU work" in record(attacher, job, "W")


def test_a_launch_that_is_under_way_as_the_attach_begins(attacher):
    with obedient(attacher, "off") as job:
        order(job, "s")
        assert_does_less(attacher, job, "off", "does not end within 2 s")


@pytest.mark.parametrize("kind", KINDS)
def test_a_job_that_works_between_a_graph_and_its_synchronize_is_left_clean(attacher, kind):
    with obedient(attacher, kind, STANDIN_CUPTI_GUARD_ENTRIES=1) as job:
        order(job, "r")
        assert record(attacher, job, "x") == ""


def test_a_job_that_exits_during_a_detach_ends_its_own_trace(attacher):
    with (
        attacher.job("calls", "obedient", 1) as job,
        attacher.attached(job.pid, "--no-report") as tool,
    ):
        order(job, "n")
        tool.send_signal(signal.SIGINT)
        time.sleep(0.3)
        attacher.assert_intact(job)
        tool.communicate()
    attacher.trace = attacher.folder / "own"
    assert attacher.report()["processes"][0]["clean_end"]


def test_a_job_that_exits_while_an_attach_awaits_its_capture_ends_its_own_trace(attacher):
    with attacher.job("calls", "obedient", 1) as job:
        order(job, "c")
        with attacher.start_tool(job.pid, "--no-report") as tool:
            time.sleep(0.3)
            attacher.assert_intact(job)
            tool.communicate()
    attacher.trace = attacher.folder / "own"
    assert attacher.report()["processes"][0]["clean_end"]


def test_graphs_do_not_leak_beside_a_cupti_that_was_left_on(attacher):
    with obedient(attacher, "off", STANDIN_CUPTI_MOST_LEAKED=0) as job:
        assert LEFT_ON in record(attacher, job, "n")


@pytest.mark.parametrize("kind", KINDS)
def test_a_capture_that_is_open_throughout(attacher, kind):
    with obedient(attacher, kind) as job:
        order(job, "c")
        assert record(attacher, job, "x") == ""
        order(job, "C")
    assert attacher.report()["totals"]["paired"] == 100


@pytest.mark.parametrize("kind", KINDS)
def test_an_old_driver_cannot_rule_out_endless_work(attacher, kind):
    with obedient(attacher, kind, STANDIN_OLD_DRIVER=1) as job:
        order(job, "w")
        assert_does_less(attacher, job, kind, "cannot be ruled out")
    with obedient(attacher, kind, STANDIN_OLD_DRIVER=1) as job:
        assert record(attacher, job, "x", "--force") == ""
    assert attacher.report()["totals"]["paired"] == 100


@pytest.mark.parametrize("is_running", [True, False], ids=["running", "finished"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_profiler_from_before_the_attach_is_left_alone(attacher, kind, is_running):
    with obedient(attacher, kind) as job:
        order(job, "b")
        if not is_running:
            end_profile(job)
        assert_does_less(attacher, job, kind, "another profiler")
        if is_running:
            tell(job, "e", f"{100 if kind == 'injected' else 200} kernels, 0 callbacks")
            expect(job, "done")


@pytest.mark.parametrize(
    ("binding", "habits"), [("linked", "clock"), ("dlopen", "subscribes leaves finalizes")]
)
@pytest.mark.parametrize("lazy", [0, 1], ids=["loaded before", "loaded meanwhile"])
def test_a_profiler_that_starts_meanwhile_sees_its_kernels(attacher, binding, habits, lazy):
    settings = {"PROFILER": attacher.standin / f"profiler_{binding}.so", "PROFILER_HABITS": habits}
    with obedient(attacher, "injected", lazy, **settings) as job:
        with attacher.attached(job.pid, CUDALAT_CUPTI=None) as tool:
            order(job, "b")
            end_profile(job, 100 * ("subscribes" in habits))
        assert LEFT_ON + "another profiler has used it" in tool.result.stderr
    assert attacher.apis()["cuLaunchKernel"] == 200
    assert attacher.report()["totals"]["paired"] == 100


@pytest.mark.parametrize("kind", KINDS)
def test_a_profiler_that_runs_on_past_the_detach(attacher, kind):
    with obedient(attacher, kind) as job:
        assert LEFT_ON + "another profiler" in record(attacher, job, "b")
        end_profile(job)


def test_a_profiler_works_after_a_detach(attacher):
    with obedient(attacher, "injected") as job:
        record(attacher, job, "x")
        order(job, "b")
        end_profile(job)
        assert "another profiler" in attacher.attach(job.pid, *BRIEFLY, status=2).stderr


@pytest.mark.parametrize(
    ("kind", "version", "is_left_on"),
    [
        ("off", 22, True),
        ("injected", 28, False),
        ("off", 130501, False),
        ("injected", 130501, True),
    ],
)
def test_only_a_version_that_ends_safely_is_ended(attacher, kind, version, is_left_on):
    with attacher.job(kind, "serve", 2, STANDIN_CUPTI_VERSION=version) as job:
        said = record(attacher, job, "x")
        attacher.assert_intact(job)
    assert (LEFT_ON + "this version" in said) == (LEFT_ON in said) == is_left_on
    assert attacher.report()["totals"]["paired"] > 0


def test_a_version_that_would_leak_for_good_is_not_injected(attacher):
    with obedient(attacher, "injected", STANDIN_CUPTI_VERSION=130202) as job:
        assert "13.1 to 13.3" in attacher.refusal(job.pid)


def test_an_injected_attach_ends_before_cupti_has_leaked_much(attacher):
    with obedient(attacher, "injected", STANDIN_CUPTI_MOST_LEAKED=40 << 20) as job:
        with attacher.attached(job.pid, "--no-report", "--max-size", "4M") as tool:
            order(job, "g" + 14 * "m")
            await_true(lambda: is_dormant(job.pid))
            said = attacher.finish(tool).stderr
        assert "leaks memory once a job builds CUDA graphs" in said and LEFT_ON not in said
        assert record(attacher, job, "x", "--force") == ""


@pytest.mark.parametrize("version", [28, 130001])
def test_work_after_a_detach_is_not_left_unpaired_in_the_jobs_own_trace(attacher, version):
    with attacher.job("calls", "serve", 2, STANDIN_CUPTI_VERSION=version) as job:
        for _ in range(3):
            record(attacher, job, "x")
        attacher.assert_intact(job)
    attacher.trace = attacher.folder / "own"
    totals = attacher.report()["totals"]
    assert totals["operations"] == totals["paired"] > 0 and not totals["dropped"]
