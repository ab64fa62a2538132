"""Faults of CUPTI's own that the library keeps from the job."""

import pytest
from attaching import BRIEFLY, X86_ONLY, await_true
from tracing import blind_spots

LEAK = "leaks memory beside CUDA graphs"


@pytest.mark.parametrize(("version", "leaks"), [(130001, True), (130400, False)])
def test_device_times_end_when_cupti_has_leaked_enough(attacher, version, leaks):
    settings = {"CUDALAT_MAX_CUPTI_LEAK": "8K", "STANDIN_CUPTI_VERSION": version}
    with attacher.job("full", "serve", 1, **settings, CUDALAT_OUTPUT=attacher.trace) as job:

        def has_launched_enough():
            report = attacher.cudalat("report", "--json", attacher.trace, status=None)
            return not report.returncode and attacher.apis().get("cuLaunchKernel", 0) > 4000

        await_true(has_launched_enough)
        result = attacher.finish(job)
    assert result.stdout == "intact\n"
    assert result.stderr.count(LEAK) == leaks
    assert (LEAK in attacher.text()) == leaks
    assert attacher.apis()["cuLaunchKernel"] == attacher.driver_counts()["cuLaunchKernel"]


@pytest.mark.parametrize(("version", "leaks"), [(130001, True), (130400, False)])
def test_a_large_leak_is_named_once_and_device_times_go_on(plain, version, leaks):
    settings = {"CUDALAT_MAX_SIZE": "4M", "STANDIN_CUPTI_VERSION": version}
    with plain.start("job", "beside_graph", 600_000, **settings) as job:
        plain.await_ready(job)
        plain.await_report(lambda report: report["totals"]["operations"] > 550_000)
        result = plain.finish(job)
    assert result.stderr.count(LEAK) == leaks
    assert not blind_spots(plain.report())


def test_a_job_without_graphs_keeps_its_device_times(tracer):
    assert not tracer.run("job", "ticks", 20_000, CUDALAT_MAX_CUPTI_LEAK="8K").stderr
    tracer.assert_complete()


@X86_ONLY
def test_work_after_a_detach_is_not_left_unpaired_in_the_jobs_own_trace(attacher):
    """Records stay on until CUPTI is finalized; the stand-in crashes if they were disabled."""
    with attacher.job("calls", "serve", 2) as job:
        for _ in range(3):
            attacher.attach(job.pid, *BRIEFLY)
        attacher.assert_intact(job)
    attacher.trace = attacher.folder / "own"
    totals = attacher.report()["totals"]
    assert totals["paired"] > 0 and not totals["dropped"]
    # Each thread may have a batch of 20 launches and a graph under way as an attach begins.
    assert totals["operations"] - totals["paired"] <= 3 * 2 * 23
