"""An attach without a preload, beside a profiler that does not subscribe, as newer PyTorch's."""

import time

import pytest
from attaching import BRIEFLY, X86_ONLY, expect, tell

pytestmark = X86_ONLY

PROFILED = "100 kernels, 0 callbacks"


@pytest.fixture
def job(attacher):
    settings = {
        "PROFILER": attacher.standin / "profiler_linked.so",
        "PROFILER_HABITS": "clock",
        "LD_LIBRARY_PATH": f"{attacher.standin}:{attacher.standin}/cupti",
    }
    with attacher.job("injected", "obedient", **settings) as job:
        yield job
        # A detach takes effect at the next launch.
        tell(job, "x", "done")
        attacher.assert_intact(job)


def end_profile(job):
    tell(job, "e", PROFILED)
    expect(job, "done")


def test_a_profiler_that_starts_meanwhile_sees_its_kernels(attacher, job):
    with attacher.attached(job.pid):
        tell(job, "b", "done")
        end_profile(job)
    assert attacher.apis()["cuLaunchKernel"] == 200
    assert attacher.report()["totals"]["paired"] == 100


def test_a_profiler_works_after_a_detach(attacher, job):
    with attacher.attached(job.pid):
        tell(job, "x", "done")
    tell(job, "x", "done")
    tell(job, "b", "done")
    end_profile(job)
    assert "another profiler" in attacher.attach(job.pid, *BRIEFLY, status=2).stderr


def test_a_detach_does_not_wait_for_an_endless_kernel(attacher, job):
    with attacher.attached(job.pid):
        tell(job, "n", "done")
        time.sleep(1.5)
    assert attacher.apis()["cuLaunchKernel"] == 101
