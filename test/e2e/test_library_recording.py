"""What the library records of a healthy job, and its settings."""

import collections
import os
import shutil
import stat
import sys

import pytest
from tracing import MS, US, one_line


@pytest.mark.parametrize("major", [12, 13])
def test_every_launch_of_every_thread_is_paired(tracer, major):
    cupti = tracer.standin / f"cupti/libcupti.so.{major}"
    # On this clock times need no converting, and so are exact.
    job = tracer.run("job", "ticks", 2000, 8, CUDALAT_CUPTI=cupti, CUDALAT_CLOCK="monotonic")
    assert job.stderr == ""
    tracer.assert_complete()
    rows = tracer.operations()
    lanes = collections.Counter((row["tid"], row["stream"]) for row in rows)
    assert list(lanes.values()) == [2000] * 8
    assert len({row["correlation"] for row in rows}) == 16000
    for row in rows:
        assert (row["pid"], row["name"], row["api"]) == (job.pid, "tick()", "cuLaunchKernel")
        assert row["end_ns"] - row["start_ns"] == 3 * US
        assert row["enter_ns"] < row["start_ns"] == row["exit_ns"] + row["queue_ns"]


def test_a_launch_that_is_written_after_later_ones_still_gets_its_work(tracer):
    tracer.run("job", "overtaken", STANDIN_DESCRIBE_NS=100 * MS)
    tracer.assert_complete(operations=12)


@pytest.mark.alone
def test_queue_is_signed(tracer):
    tracer.run("job", "early")
    (row,) = tracer.operations()
    assert row["queue_ns"] < -4 * MS and row["delay_ns"] == 0
    assert tracer.events().one("operation")["queue_ns"] == row["queue_ns"]


@pytest.mark.alone
def test_waiting_for_earlier_work_is_no_delay(tracer):
    injected = 50 * MS
    tracer.run("job", "order", injected)
    tracer.assert_complete()
    rows = [row for row in tracer.operations() if row["name"] != "tick()"]
    assert len(rows) == 6
    for row in rows:
        # The delay runs from somewhere inside the call, if nothing was awaited.
        call_ns = row["exit_ns"] - row["enter_ns"]
        assert injected - call_ns <= row["delay_ns"] <= injected + 40 * MS, row
    assert [row["name"] for row in rows if not row["wait_ns"]] == ["nothing"]


def test_contexts_and_devices_are_told_apart(tracer):
    tracer.run("job", "contexts")
    tracer.assert_complete()
    rows = tracer.operations()
    ticks = collections.Counter((r["device"], r["stream"]) for r in rows if r["name"] == "tick()")
    assert [(device, count) for (device, _), count in ticks.items()] == [(0, 20), (0, 10), (1, 30)]
    assert [row["wait_ns"] for row in rows if row["name"] == "apart"] == [0]
    devices = tracer.report()["processes"][0]["devices"]
    assert [device["name"] for device in devices] == ["Stand-in GPU 0", "Stand-in GPU 1"]
    assert "a0a0a0a0" in devices[0]["uuid"] and "a1a1a1a1" in devices[1]["uuid"]


@pytest.mark.parametrize("mode", ["full", "calls"])
def test_a_reused_handle_gets_its_new_name(tracer, mode):
    tracer.run("job", "handles", 300, CUDALAT_MODE=mode)
    events = tracer.events()
    names = {kernel["id"]: kernel["name"] for kernel in events.of("kernel")}
    launches = [call for call in events.of("call") if call["kernel"]]
    assert [names[call["kernel"]] for call in launches] == [f"k{i}" for i in range(300)]
    assert len({call["stream"] for call in launches}) == 300


@pytest.mark.parametrize(("graphs", "each"), [("whole", 1), ("nodes", 3)])
def test_graphs_give_the_same_results_and_capture_is_no_loss(tracer, graphs, each):
    assert tracer.run("job", "graphs", 50, CUDALAT_GRAPHS=graphs).stdout == "150 150\n"
    tracer.assert_complete(operations=100 * each + 1)
    assert tracer.report()["totals"]["captured"] >= 6
    apis = collections.Counter(row["api"] for row in tracer.operations())
    assert apis == {"cuGraphLaunch": 100 * each, "cuLaunchKernel": 1}


@pytest.mark.alone
def test_one_late_launch_among_100_000_is_found_in_128_bytes_each(plain):
    plain.run("job", "late", 60_000, 39_998, 175 * US)
    plain.assert_complete(operations=100_000)
    assert plain.trace_bytes() <= 128 * 100_000
    row = [row for row in plain.operations() if row["name"] == "late()"][1]
    call_ns = row["exit_ns"] - row["enter_ns"]
    assert row["queue_ns"] + call_ns >= 175 * US and row["queue_ns"] <= 180 * US
    # A call that was preempted hides the delay, and is itself the outlier.
    phase = "delay" if row["delay_ns"] > 110 * US else "call"
    outliers = plain.report()["outliers"]
    found = [each["correlation"] for each in outliers if each["phase"] == phase]
    assert row["correlation"] in found
    assert phase == "call" or len(found) == 1


def test_mode_calls_needs_no_cupti(tracer):
    job = tracer.run("job", "ticks", 500, CUDALAT_MODE="calls", CUDALAT_CUPTI="/nowhere")
    assert job.stderr == ""
    assert tracer.apis()["cuLaunchKernel"] == 500
    assert tracer.report()["totals"]["operations"] == 0
    assert "cannot see device times" in tracer.text()


def test_mode_off_leaves_nothing(tracer):
    assert tracer.run("job", "ticks", 500, CUDALAT_MODE="off").stderr == ""
    assert tracer.driver_counts()["operations"] == 500
    assert not tracer.trace.exists()


def test_a_machine_without_a_gpu_gives_the_drivers_own_error(tracer):
    job = tracer.run("job", "ticks", 1, STANDIN_DEVICES=0, status=99)
    assert one_line(job.stderr).endswith("cuInit(0) gave 100")


def test_without_cupti_it_says_so_once_and_records_the_host(tracer):
    job = tracer.run("job", "ticks", 500, 2, CUDALAT_CUPTI="/nowhere/libcupti.so.13")
    assert "CUPTI" in one_line(job.stderr)
    assert tracer.apis()["cuLaunchKernel"] == 1000
    assert tracer.report()["totals"]["missing"] == 0
    assert "cannot see device times" in tracer.text()


def cupti_version(tracer):
    settings = tracer.report()["processes"][0]["settings"]
    return next(each["value"] for each in settings if each["name"] == "CUPTI version")


@pytest.mark.parametrize(
    ("major", "folder", "version"),
    [(13, "nvidia/cu13/lib", "130001"), (12, "nvidia/cuda_cupti/lib", "26")],
)
def test_a_wheels_cupti_comes_before_the_systems(tracer, major, folder, version):
    packages = tracer.folder / "site-packages"
    system = tracer.folder / "system"
    for source, target in [
        (f"cupti/libcupti.so.{major}", packages / folder),
        (f"cupti/libcupti.so.{25 - major}", system),
        ("second_preload.so", packages / "torch/lib"),
    ]:
        target.mkdir(parents=True)
        shutil.copy(tracer.standin / source, target)
    tracer.run(
        *("job", "ticks", 100),
        CUDALAT_CUPTI=None,
        LD_LIBRARY_PATH=system,
        LD_PRELOAD=f"{tracer.preload} {packages}/torch/lib/second_preload.so",
    )
    tracer.assert_complete()
    assert cupti_version(tracer) == version


def test_a_cupti_that_pip_put_into_the_home_folder_is_found(tracer):
    wheel = tracer.folder / ".local/lib/python3.12/site-packages/nvidia/cu13/lib"
    wheel.mkdir(parents=True)
    shutil.copy(tracer.standin / "cupti/libcupti.so.13", wheel)
    tracer.run("job", "ticks", 100, CUDALAT_CUPTI=None, HOME=tracer.folder)
    tracer.assert_complete()


def test_cupti_is_found_on_the_loaders_path(tracer):
    tracer.run("job", "ticks", 100, CUDALAT_CUPTI=None, LD_LIBRARY_PATH=tracer.standin / "cupti")
    tracer.assert_complete()


def test_a_cupti_that_the_job_has_is_used(tracer):
    preload = f"{tracer.preload} {tracer.standin}/cupti/libcupti.so.12"
    tracer.run("job", "ticks", 100, CUDALAT_CUPTI=None, LD_PRELOAD=preload)
    tracer.assert_complete()
    assert cupti_version(tracer) == "26"


def test_children_join_one_private_trace(tracer):
    tracer.run("job", "family", CUDALAT_OUTPUT=None, umask=0)
    (tracer.trace,) = tracer.folder.glob("cudalat-20*")
    processes = tracer.report()["processes"]
    assert sorted(process["paired"] for process in processes) == [10, 20, 30]
    assert len({process["pid"] for process in processes}) == 3
    for path in [tracer.trace, *tracer.trace.rglob("*")]:
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), path


WORKERS = """
import ctypes, multiprocessing, sys

def work(count):
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    assert not cuda.cuInit(0) and not cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0)
    assert not cuda.cuModuleLoadData(ctypes.byref(module), b"")
    assert not cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"work")
    for _ in range(count):
        assert not cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    assert not cuda.cuCtxSynchronize()

if __name__ == "__main__":
    processes = multiprocessing.get_context(sys.argv[1])
    workers = [processes.Process(target=work, args=(count,)) for count in (10, 20)]
    for worker in workers:
        worker.start()
    work(30)
    # As a DataLoader does: workers that are forked after CUDA has started, and do not use it.
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pythons_workers_join_the_trace(plain, method):
    script = plain.folder / "workers.py"
    script.write_text(WORKERS)
    assert plain.run(sys.executable, "-W", "ignore", script, method).stderr == ""
    assert sorted(process["paired"] for process in plain.report()["processes"]) == [10, 20, 30]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CUDALAT_MODE", "fast"),
        ("CUDALAT_GRAPHS", "some"),
        ("CUDALAT_CLOCK", "sundial"),
        ("CUDALAT_MAX_SIZE", "lots"),
        ("CUDALAT_MAX_SIZE", "-5M"),
        ("CUDALAT_MAX_SIZE", "1K"),
        ("CUDALAT_MAX_SIZE", "99999999999999T"),
    ],
)
def test_a_bad_setting_is_named_and_recording_goes_on(tracer, name, value):
    job = tracer.run("job", "ticks", 100, **{name: value})
    assert f"{name}={value}" in one_line(job.stderr)
    tracer.assert_complete()


def test_an_unwritable_output_is_named_once_and_the_job_runs_on(tracer):
    tracer.trace.write_text("a file")
    job = tracer.run("job", "ticks", 30_000)
    assert str(tracer.trace) in one_line(job.stderr) and "Not a directory" in job.stderr
    assert tracer.driver_counts()["operations"] == 30_000
    assert tracer.trace.read_text() == "a file"


def test_an_output_with_spaces_and_new_parents(tracer):
    tracer.trace = tracer.folder / "my runs/größe 1"
    tracer.run(
        "job", "ticks", 100, CUDALAT_OUTPUT=os.path.relpath(tracer.trace, tracer.folder) + "/"
    )
    tracer.assert_complete()
