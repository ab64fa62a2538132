"""`watch` and `top` beside a real job that stalls once and runs on."""

import json
import subprocess

import watching
from paths import BUILD

from gpu import jobs

TOOL = BUILD / "bin/cudalat"
STALL_NS = 40_000_000
ROUNDS = 2000


def test_watch_and_top_beside_a_job(folder, note):
    trace = folder / "trace"
    trace.mkdir()
    with (
        watching.Watch(TOOL, trace) as watch,
        watching.Top(TOOL, "--over", "40ms", trace) as top,
        jobs.Job([jobs.PROGRAMS / "busy", "one-ahead"], folder, jobs.traced(folder)) as job,
    ):
        stall = watch.await_event("stall", least_ns=STALL_NS, cause="gpu-busy")
        late_s = (stall["seen_ns"] - stall["end_ns"]) / 1e9
        note(f"watch announced a stall {late_s:.2f} s after its end")
        top.await_text("gpu-busy: ")
        assert job.process.poll() is None
        top.press("\n")
        top.await_text("measured")
        job.wait()
        metrics = watch.final_metrics(1)
    assert late_s < 2
    assert not watch.find("hang")
    report = json.loads(subprocess.check_output([TOOL, "report", "--json", trace]))
    watching.assert_agrees_with_report(metrics, report)
    revised = watching.total(metrics, "cudalat_gpu_revised_seconds")
    note(f"  {revised:.6f} s of {report['ledger']['span_ns'] / 1e9:.1f} s were revised")


def test_watch_keeps_up_with_a_flood_of_launches(folder, note):
    trace = folder / "trace"
    trace.mkdir()
    with watching.Watch(TOOL, trace) as watch:
        jobs.Job([jobs.PROGRAMS / "soak", ROUNDS], folder, jobs.traced(folder)).wait(60)
        operations = watching.total(watch.final_metrics(1), "cudalat_operations_total")
        seconds = watching.cpu_seconds(watch.process.pid)
    assert operations >= ROUNDS * 1000
    note(f"watch took {seconds / operations * 1e5:.1%} of a core for 100,000 operations a second")
