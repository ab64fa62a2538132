"""Every operation is recorded and paired, and tracing changes no result."""

import shutil
from collections import Counter

import pytest

from gpu import jobs, verdict

FRAMEWORKS = ["torch", "triton", "jax", "cupy"]


def assert_counts(folder, expected):
    totals = verdict.report(folder / "trace")["totals"]
    counted = verdict.count_by_kind(verdict.operations(folder / "trace"))
    assert counted == Counter(expected), totals
    assert totals["operations"] == sum(expected.values())
    verdict.assert_complete(totals)


@pytest.mark.parametrize("program", ["counts-static", "counts", "counts-per-thread"])
def test_cuda_c(program, folder, note):
    command = [jobs.PROGRAMS / program]
    untraced = jobs.Job(command, folder, name="untraced")
    with untraced, jobs.Job(command, folder, jobs.traced(folder)) as traced:
        expected = untraced.wait().fact("expected")
        assert traced.wait().fact("result") == untraced.fact("result")
    print(traced)
    verdict.write_truth(folder, traced, counts=expected)
    assert_counts(folder, expected)
    note(f"{program}: all paired, {expected}")


@pytest.mark.parametrize("mode", ["full", "light"])
def test_green_contexts(mode, folder):
    command = [jobs.PROGRAMS / "green"]
    untraced = jobs.Job(command, folder, name="untraced").wait()
    traced = jobs.Job(command, folder, jobs.traced(folder, mode=mode)).wait()
    assert traced.fact("result") == untraced.fact("result") and "cudalat:" not in traced.output()
    assert_counts(folder, untraced.fact("expected"))


def test_calls_mode(folder):
    job = jobs.Job([jobs.PROGRAMS / "counts-static"], folder, jobs.traced(folder, mode="calls"))
    expected = job.wait().fact("expected")
    apis = verdict.report(folder / "trace")["apis"]
    for word, kind in {"Memcpy": "copies", "Memset": "sets", "GraphLaunch": "graphs"}.items():
        assert sum(api["count"] for api in apis if word in api["api"]) == expected[kind], apis


def test_the_independent_count_is_right(folder):
    job = jobs.Job([jobs.PROGRAMS / "counts-static"], folder, jobs.bare_cupti()).wait()
    assert job.fact("counts") == {**job.fact("expected"), "dropped": 0}


def start_framework(name, folder):
    tracers = {"untraced": {}, "bare": jobs.bare_cupti(), "traced": jobs.traced(folder)}
    return {
        run: jobs.Job(
            [jobs.PYTHON, jobs.HERE / f"frameworks/use_{name}.py"],
            folder,
            # With a cache each, all three runs compile, and so do the same.
            {f"{tool}_CACHE_DIR": str(folder / f"{run}-cache") for tool in ("TRITON", "CUPY")}
            | environment,
            run,
        )
        for run, environment in tracers.items()
    }


@pytest.fixture(scope="module")
def framework_runs(request, tmp_path_factory):
    """Frameworks are slow to start, so all the selected ones run at once."""
    selected = {item.name for item in request.session.items}
    started = {
        name: start_framework(name, tmp_path_factory.mktemp(name))
        for name in FRAMEWORKS
        if f"test_framework[{name}]" in selected and jobs.has_package(name)
    }
    yield started
    for runs in started.values():
        for job in runs.values():
            job.kill()


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_framework(name, framework_runs, folder, note):
    if name not in framework_runs:
        pytest.skip(f"{jobs.PYTHON} has no {name}")
    runs = framework_runs[name]
    try:
        untraced, bare, traced = (job.wait(90) for job in runs.values())
    finally:
        shutil.copytree(runs["traced"].log.parent, folder, dirs_exist_ok=True)
    print(traced)
    expected = bare.fact("counts")
    assert expected.pop("dropped") == 0
    verdict.write_truth(folder, traced, counts=expected)
    assert traced.fact("result") == untraced.fact("result")
    assert_counts(folder, expected)
    note(f"{name}: all paired, {expected}")
