"""What the library finds out about threads, quotas, stacks, neighbours and marks."""

import os
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
from findings import (
    MARK,
    SENSE,
    SPAN,
    Findings,
    line_with,
    off_cpu_ns,
    outlier_in,
    overlaps,
    window_of,
)
from gpu.cgroup import cpu_quota
from paths import ROOT

JOB = "evidence-job"
MS = 1_000_000


def stall(tracer, scenario):
    """Runs it, and gives the findings, the stall's interval and the thread's time around it."""
    window = window_of(tracer.run(JOB, scenario))
    findings = Findings(tracer)
    (time,) = [
        time
        for time in findings.all("thread_time")
        if time.start_ns <= window[0] and time.end_ns >= window[1]
    ]
    return findings, window, time


@pytest.mark.alone
def test_sleep(tracer):
    findings, window, time = stall(tracer, "sleeps")
    assert time.sleeps >= 1 and off_cpu_ns(time) >= 50 * MS
    assert findings.obstacle(SENSE.thread_times) is None
    assert outlier_in(tracer, window).cause == "host-code" or findings.was_held_up(window)


@pytest.mark.alone
def test_computing(tracer):
    findings, window, time = stall(tracer, "computes")
    assert time.running_ns >= 59 * MS
    assert outlier_in(tracer, window).cause == "host-code" or findings.was_held_up(window)


@pytest.mark.alone
def test_page_faults(tracer):
    findings, window, time = stall(tracer, "faults")
    assert time.minor_faults >= 30_000
    assert outlier_in(tracer, window).cause == "page-faults" or findings.was_held_up(window)


@pytest.mark.alone
def test_preemption(tracer):
    findings, window, time = stall(tracer, "preempted")
    assert time.preemptions >= 1
    if time.runnable_ns < 0:
        pytest.skip("this kernel has no schedstat")
    assert time.runnable_ns >= 50 * MS
    assert findings.all("thread", tid=time.tid)[-1].affinity == str(time.cpu)
    if time.runnable_ns > 2 * time.running_ns:
        assert outlier_in(tracer, window).cause == "cpu-preempted"


def test_cpu_quota(tracer):
    with cpu_quota() as limited:
        # So tight that it runs out even when the machine is loaded.
        cgroup = limited[-1].parent
        if (cgroup / "cpu.max").exists():
            (cgroup / "cpu.max").write_text("5000 100000")
        else:
            (cgroup / "cpu.cfs_period_us").write_text("100000")
            (cgroup / "cpu.cfs_quota_us").write_text("5000")
        window = window_of(tracer.run(*limited, tracer.standin / JOB, "throttled"))
    throttles = Findings(tracer).all("throttle", quota_us=5_000, period_us=100_000)
    assert sum(throttle.periods for throttle in throttles if overlaps(throttle, window)) >= 2
    assert "cudalat-test" in throttles[0].cgroup
    outlier = outlier_in(tracer, window)
    assert outlier.cause == "cpu-throttled" and "cudalat-test" in outlier.culprit


def test_process_and_settings_and_no_other_environment(tracer):
    secrets = {"CUDA_TOKEN": "hunter2", "PASSWORD": "hunter2"}
    job = tracer.run(JOB, "slow_calls", 1, "0hunter2", RANK=3, CUDA_LAUNCH_BLOCKING=0, **secrets)
    findings = Findings(tracer)
    process = findings.all("process")[0]
    assert (process.process_id, process.rank, process.program) == (job.pid, 3, JOB)
    assert process.host == os.uname().nodename
    assert process.born_ns <= process.began_ns
    assert findings.all("setting", name="CUDA_LAUNCH_BLOCKING", value="0")
    for path in tracer.trace.rglob("*"):
        assert path.is_dir() or b"hunter2" not in path.read_bytes()


def places(findings, stack):
    """Function, file and line of each frame, according to binutils."""
    result = []
    for frame in findings.frames(stack):
        command = ["addr2line", "-fse", findings.module(frame).path, hex(frame.address - 1)]
        result.append(tuple(subprocess.check_output(command, text=True).split()[:2]))
    return result


@pytest.mark.parametrize(("size", "least", "most"), [(1 << 20, 0, 20), (64 << 20, 32, 90)])
@pytest.mark.alone
def test_some_large_copies_get_a_stack(tracer, size, least, most):
    tracer.run(JOB, "quick_copies", size)
    findings = Findings(tracer)
    copies = {call.enter_ns for call in findings.all("call") if call.correlation}
    assert len(copies) == 256
    assert least <= sum(site.enter_ns in copies for site in findings.all("site")) <= most


CONSTRUCTOR = """
#include <unistd.h>
extern "C" {
int cuInit(int), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuMemsetD8_v2(unsigned long, char, unsigned long), cuMemAlloc_v2(unsigned long *, size_t);
int cuCtxSynchronize();
}
struct Buffer {
    explicit Buffer(unsigned long at) { cuMemsetD8_v2(at, 0, 1); cuCtxSynchronize(); }
};
int main() {
    void *context;
    unsigned long memory;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    cuMemAlloc_v2(&memory, 64);
    for (int i = 0; i < 30; i++) {
        usleep(5000);
        Buffer buffer(memory);
    }
}
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.alone
def test_a_constructor_is_shown_with_its_caller(tracer, level):
    source, program = tracer.folder / "app.cc", tracer.folder / "app"
    source.write_text(CONSTRUCTOR)
    command = ["c++", "-g", level, source, tracer.standin / "libcuda.so.1", "-o", program]
    subprocess.run([*command, "-Wl,--allow-shlib-undefined"], check=True)
    tracer.run(program, CUDALAT_SAMPLING="off")
    inner, outer = line_with(source, "explicit Buffer"), line_with(source, "Buffer buffer")
    place = tracer.report()["findings"][0]["place"]
    assert place.endswith(f"Buffer() app.cc:{inner}, from main() app.cc:{outer}")


@pytest.mark.alone
def test_stacks_name_the_caller(tracer):
    tracer.run(JOB, "slow_calls", 4)
    findings = Findings(tracer)
    (stack,) = set(findings.launch_stacks(2 * MS))
    line = line_with(ROOT / "test/evidence/stalls.c", "the slow launch")
    assert ("launch_slowly", f"stalls.c:{line}") in places(findings, stack)[:2]
    assert ("launch_slowly", f"stalls.c:{line}") in places(
        findings, findings.all("kernel")[0].stack
    )
    module = findings.module(findings.frames(stack)[0])
    assert Path(module.path) == (tracer.standin / JOB).resolve()
    notes = subprocess.check_output(["readelf", "-n", module.path], text=True)
    assert f"Build ID: {module.build_id}\n" in notes


def record_waits(tracer, long_ones, quick_ones):
    """The findings, the long waits, and when each stack was begun, which takes a millisecond."""
    preload = f"{tracer.preload} {tracer.standin / 'slow-walk.so'}"
    job = tracer.run(JOB, "long_waits", long_ones, quick_ones, LD_PRELOAD=preload)
    findings = Findings(tracer)
    waits = [after for call, after in pairwise(findings.all("call")) if call.kernel]
    spans = findings.all("span", kind=SPAN.tracer, tid=job.pid)
    return findings, waits, {span.start_ns for span in spans if span.end_ns - span.start_ns >= MS}


@pytest.mark.parametrize("quick_ones", [0, 2])
@pytest.mark.alone
def test_a_wait_that_recurs_has_its_stack_taken_while_the_gpu_works(plain, quick_ones):
    findings, waits, begun = record_waits(plain, 1, quick_ones)
    # It takes three waits to learn the loop, and as many after the machine has disturbed it.
    assert sum(call.enter_ns in begun for call in waits) > 20
    assert len(begun) < 60

    sites = {site.enter_ns: site.stack for site in findings.all("site")}
    (stack,) = {sites[call.enter_ns] for call in waits if call.exit_ns - call.enter_ns >= MS}
    line = line_with(ROOT / "test/evidence/stalls.c", "the long wait")
    assert places(findings, stack)[0][1] == f"stalls.c:{line}"


@pytest.mark.alone
def test_waits_at_uneven_points_cost_quick_calls_no_stacks(plain):
    findings, waits, begun = record_waits(plain, 2, 1)
    quick = {call.enter_ns for call in findings.all("call")} - {call.enter_ns for call in waits}
    assert len(waits) == 80 and len(quick & begun) < 10


@pytest.fixture
def plugins(tracer):
    shutil.copy(tracer.standin / "plugin-256.so", tracer.folder / "first.so")
    shutil.copy(tracer.standin / "plugin-4096.so", tracer.folder / "second.so")


@pytest.mark.alone
def test_a_module_outlives_dlclose_and_chdir(tracer, plugins):
    tracer.run(JOB, "plugins")
    findings = Findings(tracer)
    (stack,) = findings.launch_stacks(2 * MS)
    assert "call_through_plugin" in dict(places(findings, stack))
    assert findings.all("module", path=str((tracer.folder / "first.so").resolve()))


@pytest.mark.alone
def test_a_replaced_module_is_never_taken_for_the_old_one(tracer, plugins):
    addresses = tracer.run(JOB, "plugins", 1).stdout.split()
    findings = Findings(tracer)
    first, second = findings.launch_stacks(2 * MS)
    assert first and first != second
    if addresses[0] == addresses[1]:
        assert not second and "unloaded a library" in findings.obstacle(SENSE.stacks)


@pytest.mark.alone
def test_libunwind_is_dropped_with_its_descriptors(tracer):
    tracer.run(JOB, "reuses_descriptors")
    findings = Findings(tracer)
    assert (tracer.folder / "file").read_text() == "intact"
    assert [bool(stack) for stack in findings.launch_stacks(2 * MS)] == [True, False]
    assert "closed descriptors" in findings.obstacle(SENSE.stacks)


def test_libunwind_never_takes_a_standard_descriptor(tracer):
    tracer.run("sh", "-c", 'exec "$0" slow_calls 1 <&-', tracer.standin / JOB)
    assert "standard input" in Findings(tracer).obstacle(SENSE.stacks)


@pytest.mark.alone
def test_a_child_forked_beside_stacks_can_load_libraries(tracer, plugins):
    if tracer.untraced:
        pytest.skip("ASan's own allocator can hang in the child of a threaded process")
    preload = f"{tracer.preload} {tracer.standin / 'slow-walk.so'}"
    tracer.run(JOB, "forks_beside_stacks", LD_PRELOAD=preload)
    assert any(Findings(tracer).launch_stacks(MS))


@pytest.mark.alone
def test_time_off_the_cpu_in_the_tracer_is_accounted_for(plain):
    preload = f"{plain.preload} {plain.standin / 'slow-walk.so'}"
    job = plain.run(JOB, "slow_calls", 3, LD_PRELOAD=preload)
    findings = Findings(plain)
    stack_taken = findings.all("call")[-1].exit_ns
    spans = findings.all("span", kind=SPAN.tracer, tid=job.pid)
    span = next(span for span in spans if span.end_ns >= stack_taken + 200_000)
    times = findings.all("thread_time", tid=job.pid)
    assert any(t.sleeps and span.start_ns < t.start_ns < t.end_ns < span.end_ns for t in times)


def beside_nvml(tracer, until, **variables):
    """Runs a job until the stand-in NVML has said these words."""
    path = f"{tracer.standin}:{tracer.standin / 'nvml'}"
    with tracer.start(JOB, "waits", LD_LIBRARY_PATH=path, **variables) as job:
        for word in until:
            assert f"{word}\n" in job.stdout
        tracer.finish(job)
    return Findings(tracer)


def test_neighbours(tracer):
    findings = beside_nvml(tracer, ["listed"] * 2, STANDIN_NVML_PIDS=f"0 {os.getpid()}")
    (neighbour,) = {(n.process_id, n.device, n.program) for n in findings.all("neighbour")}
    assert neighbour[:2] == (os.getpid(), 0) and neighbour[2].startswith("py")
    assert findings.obstacle(SENSE.neighbours) is None
    # Asking NVML is owned up to, since it can hold up a launch.
    asked = findings.all("neighbour")[0]
    spans = findings.all("span", kind=SPAN.tracer_flush)
    assert len([span for span in spans if span.end_ns <= asked.at_ns]) >= 2


def test_under_mig_only_the_same_instance_has_neighbours(tracer):
    lists = {"STANDIN_NVML_PIDS": f"0 1 {os.getpid()}", "STANDIN_NVML_INSTANCE_PIDS": "0 1"}
    findings = beside_nvml(tracer, ["listed"] * 2, **lists)
    assert {neighbour.process_id for neighbour in findings.all("neighbour")} == {1}
    assert findings.all("setting", name="MIG")


def test_nvml_that_cannot_list(tracer):
    findings = beside_nvml(tracer, ["listed"] * 2, STANDIN_NVML_ERROR=3)
    assert "does not list" in findings.obstacle(SENSE.neighbours)


def test_exit_while_nvml_starts(tracer):
    findings = beside_nvml(tracer, ["starting"], STANDIN_NVML_INIT_MS=300)
    assert findings.all("progress", last=1)


def test_an_exit_that_waits_in_vain_for_nvml_and_cupti_still_ends_the_trace(tracer):
    hour_ms = 3_600_000
    stuck = {"STANDIN_NVML_LIST_MS": hour_ms, "STANDIN_CUPTI_FLUSH_NS": hour_ms * MS}
    assert beside_nvml(tracer, ["listed"], **stuck).all("progress", last=1)


def test_nvtx(tracer):
    untraced = tracer.run(JOB, "nvtx", LD_PRELOAD=tracer.untraced)
    assert tracer.run(JOB, "nvtx").stdout == untraced.stdout
    findings = Findings(tracer)
    marks = findings.all("mark")
    domain, span = marks[1].id, marks[2].id
    assert domain and span
    assert [(mark.kind, mark.id, mark.text) for mark in marks] == [
        (MARK.push, 0, "outer"),
        (MARK.push, domain, "named early"),
        (MARK.start, span, "grüße"),
        (MARK.instant, 0, "here"),
        (MARK.pop, 0, ""),
        (MARK.pop, domain, ""),
        (MARK.end, span, ""),
    ]
    assert findings.obstacle(SENSE.marks) is None


@pytest.mark.parametrize("variable", ["NVTX_INJECTION64_PATH", "CUDA_INJECTION64_PATH"])
def test_nvtx_is_left_to_another_tool(tracer, variable):
    tracer.run(JOB, "nvtx", **{variable: tracer.standin / "plugin-256.so"})
    findings = Findings(tracer)
    assert not findings.all("mark")
    assert "another profiler" in findings.obstacle(SENSE.marks)


def test_nvtx_through_a_shell_with_its_own_setenv(tracer):
    tracer.run("bash", "-c", '"$0" nvtx; true', tracer.standin / JOB)
    assert Findings(tracer).all("mark", text="outer")


def test_nccl_collectives(tracer):
    tracer.run(JOB, "nccl")
    findings = Findings(tracer)
    assert [(c.name, c.communicator, c.sequence, c.ranks) for c in findings.all("collective")] == [
        ("ncclAllReduce", 111, 1, 8),
        ("ncclAllGather", 222, 1, 0),
        ("ncclReduceScatter", 111, 2, 8),
    ]
    assert len(findings.all("mark", kind=MARK.push)) == len(findings.all("mark", kind=MARK.pop))


@pytest.mark.alone
def test_marks_name_the_step(tracer):
    tracer.run(JOB, "steps", LD_PRELOAD=tracer.untraced)
    assert not tracer.trace.exists()
    tracer.run(JOB, "steps")
    findings = Findings(tracer)
    assert [m.id for m in findings.all("mark", kind=MARK.step, text="frame")] == list(range(300))
    assert len(findings.all("mark", kind=MARK.push, text="decode")) == 300
    assert findings.all("mark", kind=MARK.instant, text="done")
    late = max(
        (row for row in tracer.report()["outliers"] if row["api"] == "cuLaunchKernel"),
        key=lambda row: row["call_ns"],
    )
    explanation = tracer.cudalat("explain", late["id"], tracer.trace).stdout
    assert "frame 217" in explanation and "decode" in explanation


def test_steady_and_idle_marks_from_the_header_and_from_nvtx(tracer):
    tracer.run(JOB, "phases", LD_PRELOAD=tracer.untraced)
    tracer.run(JOB, "phases")
    assert [mark.kind for mark in Findings(tracer).all("mark")] == [6, 7, 8, 6, 7, 8, MARK.instant]


@pytest.mark.parametrize("is_set", [0, 1])
def test_notes_of_what_is_in_force_and_only_slow_attributes(tracer, is_set):
    tracer.run(JOB, "notes", is_set)
    names = {setting.name for setting in Findings(tracer).all("setting")}
    assert len(names & {"pool release threshold", "dynamic graphs"}) == 2 * is_set
    assert tracer.apis().get("cuDeviceGetAttribute", 0) == is_set


@pytest.mark.parametrize("compiler", ["cc -xc -std=c89", "c++ -xc++ -std=c++11", "clang -xc"])
def test_the_mark_header_stands_alone(tmp_path, compiler):
    source = '#include <cudalat/mark.h>\nint main(void) { cudalat_step("s", 1); return 0; }\n'
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{ROOT / 'include'}"]
    command = [*compiler.split(), *flags, "-", "-o", tmp_path / "program"]
    subprocess.run(command, input=source, text=True, check=True)
    assert subprocess.run([tmp_path / "program"]).returncode == 0
