"""The cause injected against the cause named, for stalls of random length and position."""

import contextlib
from collections import Counter
from dataclasses import dataclass

import pytest
from paths import ROOT

from gpu import cgroup, jobs, verdict

NEIGHBOUR = "the neighbour's pid"


@dataclass
class Example:
    culprit: str | None = None  # text that the culprit must contain
    draws: int = 5
    threshold: str | None = None
    needs_quota: bool = False
    not_counted: str | None = None  # why a GPU may be unable to produce this stall


EXAMPLES = {
    "causes/gpu_busy": Example("hog"),
    "causes/copy_engine_busy": Example(),
    "causes/shared_channel": Example("stream"),
    "causes/other_process": Example(),
    "causes/lazy_loading": Example("rare"),
    "causes/queue_full": Example("hog"),
    "causes/driver_lock": Example("HostAlloc"),
    "causes/implicit_sync": Example("hog"),
    "causes/pageable_copy": Example(),
    "causes/large_params": Example(threshold="5us", not_counted="no stall on Hopper"),
    "causes/cpu_preempted": Example("CPU"),
    "causes/cpu_throttled": Example("cudalat-test", needs_quota=True),
    "causes/page_faults": Example(),
    "causes/jit": Example("generated"),
    "causes/cold_start": Example(threshold="20us"),
    "causes/blocking_sync": Example(threshold="20us"),
    "causes/slow_kernel": Example("work"),
    "causes/host_function": Example("report_progress"),
    "causes/default_stream": Example("hog"),
    "causes/allocation": Example("cuMem"),
    "causes/graph_build": Example("Graph"),
    "causes/slow_call": Example("cuDeviceGetAttribute"),
    "causes/io": Example("write on a pipe"),
    "causes/lock": Example("sleep_for"),
    "causes/os_kernel": Example("munmap", draws=3),
    "causes/stopped": Example("signal"),
    "causes/host_code": Example("_for() example.h"),
    "causes/tracer": Example(),
    "questions/straggler": Example("hog", draws=2),
    "questions/realtime_spikes": Example("HostAlloc", draws=2),
    "questions/two_frames": Example("CPU", draws=2),
}
PYTORCH_EXAMPLES = {
    "python_gc": Example("2"),
    "python_gil": Example("parse_request", draws=3),
    "data_loader": Example("DataLoader", draws=3),
    "cudnn_benchmark": Example("cuDNN", draws=3, not_counted="its time is spread over causes"),
    "pin_memory": Example("HostAlloc", draws=3),
    "triton_compile": Example("halve", draws=3),
    "cpu_quota": Example("cudalat-test", draws=3, needs_quota=True),
    "second_process": Example(NEIGHBOUR, draws=3),
}


@pytest.fixture(scope="module")
def table(note):
    """The findings of each example that has run."""
    rows = {}
    yield rows
    note(f"{'example':28}{'injected':18}{'right':7}named")
    for name, (example, findings) in rows.items():
        named = Counter(finding.named for finding in findings)
        right = f"{sum(finding.right for finding in findings)}/{len(findings)}"
        note(
            f"{name:28}{findings[0].stall['cause']:18}{right:7}"
            + ", ".join(f"{count} {cause}" for cause, count in named.most_common())
            + (f" (not counted: {example.not_counted})" if example.not_counted else "")
        )


def inject(command, example, folder, seed):
    with cgroup.cpu_quota() if example.needs_quota else contextlib.nullcontext([]) as prefix:
        command = [*prefix, *command, "-s", seed, "-n", example.draws]
        job = jobs.Job(command, folder, jobs.traced(folder)).wait(45)
    culprit = str(job.fact("neighbour")["pid"]) if example.culprit == NEIGHBOUR else example.culprit
    options = ["--threshold", example.threshold] if example.threshold else []
    verdict.write_truth(folder, job, culprit=culprit, options=options)
    findings = verdict.find_stalls(*verdict.read_recording(folder))
    print(*findings, sep="\n")
    assert len(findings) == example.draws, str(job)
    return findings


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, table, folder, seed):
    example = EXAMPLES[name]
    findings = inject([jobs.EXAMPLES / name], example, folder, seed)
    table[name] = example, findings
    assert not any(finding.confidently_wrong for finding in findings)
    assert example.not_counted or any(finding.has_culprit for finding in findings)


@pytest.mark.usefixtures("pytorch")
@pytest.mark.parametrize("name", PYTORCH_EXAMPLES)
def test_pytorch(name, table, folder, seed):
    example = PYTORCH_EXAMPLES[name]
    findings = inject([jobs.PYTHON, ROOT / f"examples/pytorch/{name}.py"], example, folder, seed)
    table[f"pytorch/{name}"] = example, findings
    assert all(finding.has_culprit for finding in findings)


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
def test_eager_loading_is_advised_only_where_it_is_not_set(loading, folder):
    environment = {**jobs.traced(folder), "CUDA_MODULE_LOADING": loading}
    jobs.Job([jobs.EXAMPLES / "causes/lazy_loading", "-n", 5], folder, environment).wait(45)
    advice = [row["advice"] or "" for row in verdict.report(folder / "trace")["findings"]]
    assert any("EAGER" in words for words in advice) == (loading == "LAZY")


def test_launch_bound(folder):
    jobs.Job([jobs.EXAMPLES / "causes/launch_bound"], folder, jobs.traced(folder)).wait(45)
    assert verdict.report(folder / "trace")["findings"][0]["cause"] == "launch-bound"


def test_serial_copy(folder):
    jobs.Job([jobs.EXAMPLES / "causes/serial_copy"], folder, jobs.traced(folder)).wait(45)
    first = verdict.report(folder / "trace")["findings"][0]
    copies = [row for row in verdict.operations(folder / "trace") if "DtoH" in row["name"]]
    assert first["cause"] == "serial-copy" and "save_results" in first["place"]
    copied_ns = sum(row["end_ns"] - row["start_ns"] for row in copies)
    assert first["cost_ns"] == pytest.approx(copied_ns, rel=0.1)


def test_95_percent_are_right(table, note):
    counted = [f for example, found in table.values() if not example.not_counted for f in found]
    if not counted:
        pytest.skip("no example was run")
    right = sum(finding.right for finding in counted)
    wrong = sum(finding.confidently_wrong for finding in counted)
    note(f"{right} of {len(counted)} stalls named rightly, {wrong} wrongly as `measured`")
    assert right >= 0.95 * len(counted)
