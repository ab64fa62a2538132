"""Reports on more ranks than there are files to open, and more collectives than memory keeps."""

import json
import os
import resource
import subprocess

import pytest
import reading

RANKS, STEPS, LAUNCHES = 96, 640, 2


@pytest.fixture
def trace(build, tmp_path):
    command = [build / "test/report/make_trace", tmp_path / "trace", RANKS]
    command += [RANKS * STEPS * LAUNCHES, LAUNCHES]
    subprocess.run(list(map(str, command)), check=True)
    return tmp_path / "trace"


def run(build, *arguments, **options):
    command = [build / "bin/cudalat", *arguments]
    return subprocess.check_output(command, timeout=reading.TIMEOUT, **options)


def one_core_and_few_files():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))


def test_every_collective_is_counted_on_any_machine(build, trace):
    text = run(build, "report", "--json", trace)
    found = json.loads(text)["stragglers"]
    assert (found["matched"], found["inferred"], found["left_out"]) == (STEPS, 0, 0)
    assert [row["matched"] for row in found["ranks"]] == [STEPS] * RANKS
    assert run(build, "report", "--json", trace, preexec_fn=one_core_and_few_files) == text


def test_an_export_reads_all_ranks_at_once_with_few_files(build, trace):
    rows = run(build, "export", "--csv", trace, preexec_fn=one_core_and_few_files)
    assert rows.count(b"\n") == 1 + RANKS * STEPS * LAUNCHES


def test_collectives_that_cannot_be_stored_are_counted(build, trace, tmp_path):
    nowhere = {**os.environ, "TMPDIR": str(tmp_path / "missing")}
    found = json.loads(run(build, "report", "--json", trace, env=nowhere))["stragglers"]
    assert found["left_out"] > 0
    assert found["left_out"] + sum(row["collectives"] for row in found["ranks"]) == RANKS * STEPS
