"""A job does not notice that it is sampled. Each of these ends badly if it does."""

import pytest
from containers import public_folder
from paths import BUILD
from samples import SENSE, STATE, WAIT, Samples, needs_signal
from tracing import Tracer, wait_until


def sampled(tracer, *command, **settings):
    assert tracer.run("sample-job", *command, CUDALAT_MODE="calls", **settings).stderr == ""
    return Samples(tracer)


def signalled(found):
    """The samples that took a signal."""
    return [s for s in found.all("sample", state=STATE.running) if found.stacks["frame", s.stack]]


@pytest.mark.parametrize(
    "command",
    [
        "takes_every_signal",
        "ignores_signals",
        "is_flooded_with_an_ignored_signal",
        "waits_with_a_mask",
        "profiles_itself",
        "has_a_broken_alternate_stack",
        "runs_on_a_tiny_stack",
        "reads_zeros_and_sleeps",
        "changes_group",
    ],
)
@pytest.mark.alone
def test_the_signal_goes_unnoticed(plain, command):
    found = sampled(plain, command)
    needs_signal(found)
    assert signalled(found)


def test_a_job_that_execs_while_a_timer_is_set(plain):
    sampled(plain, "execs_while_running", 12)
    assert len(list(plain.trace.iterdir())) == 13


@pytest.mark.alone
def test_a_thread_that_blocks_all_signals_gets_none(plain):
    found = sampled(plain, "blocks_all_signals")
    needs_signal(found)
    assert found.all("sample", wait=WAIT.time) and not signalled(found)
    assert "incomplete running threads' stacks: a thread blocks all signals" in plain.text()


@pytest.mark.alone
@pytest.mark.parametrize("command", ["fills_a_small_stack", "fills_a_coroutines_stack"])
def test_a_thread_with_a_small_stack_gets_none(plain, command):
    found = sampled(plain, command)
    assert found.all("sample", state=STATE.running) and not signalled(found)


@pytest.mark.parametrize("when", range(4), ids=["first", "inherited", "one thread", "all threads"])
@pytest.mark.alone
def test_a_seccomp_filter_that_kills_for_timers(plain, when):
    found = sampled(plain, "forbids_timers", when)
    assert found.all("sample", wait=WAIT.time)
    assert when == 2 or "seccomp" in found.obstacle(SENSE.running_stacks)


@pytest.mark.alone
def test_a_kernel_whose_timers_fire_inside_system_calls(plain):
    preload = f"{plain.standin}/eager-timers.so {plain.preload}"
    found = sampled(plain, "reads_zeros_and_sleeps", LD_PRELOAD=preload)
    assert found.all("sample", wait=WAIT.time) and not signalled(found)
    needs_signal(sampled(plain, "reads_zeros_and_sleeps"))
    assert "could interrupt" in found.obstacle(SENSE.running_stacks)


def test_a_job_that_may_no_longer_read_its_own_threads():
    with public_folder() as folder:
        tracer = Tracer(BUILD, folder)
        with tracer.start("sample-job", "stops_being_dumpable", CUDALAT_MODE="calls") as job:
            tracer.await_ready(job)
            assert "change of user" in wait_until(lambda: Samples(tracer).obstacle(SENSE.samples))
        assert Samples(tracer).samples


@pytest.mark.parametrize(("setting", "has_samples"), [("no-signal", True), ("off", False)])
def test_the_setting(plain, setting, has_samples):
    found = sampled(plain, "reads_zeros_and_sleeps", CUDALAT_SAMPLING=setting)
    assert bool(found.samples) == has_samples and not signalled(found)
    assert found.obstacle(SENSE.running_stacks) == f"CUDALAT_SAMPLING is {setting}"
