"""Traces recorded on a GPU, against what their programs said that they had done."""

import re
import subprocess

import pytest
from gpu import verdict
from paths import ROOT

FOLDER = ROOT / "test/recorded"
NAMES = sorted(path.name.removesuffix(".tar.xz") for path in FOLDER.glob("*.tar.xz"))
HEALTHY = [name for name in NAMES if name.startswith("healthy")]
STALLED = [name for name in NAMES if name not in [*HEALTHY, "demo"]]
# No record proves these, short of tracing the neighbour too. A graph may be built by a proxy.
MAY_BE_INFERRED = {"cold-start", "graph-build", "jit", "large-params", "other-process"}


@pytest.fixture
def read(build, tmp_path):
    def unpack_and_report(name):
        subprocess.run(["tar", "-C", tmp_path, "-xf", FOLDER / f"{name}.tar.xz"], check=True)
        truth, found = verdict.read_recording(tmp_path, tool=build / "bin/cudalat")
        verdict.assert_complete(found["totals"])
        assert found["totals"]["lost_ns"] <= found["totals"]["wall_ns"]
        return truth, found

    return unpack_and_report


@pytest.mark.parametrize("name", STALLED)
def test_every_injected_stall_is_named(name, read):
    findings = verdict.find_stalls(*read(name))
    assert findings
    for finding in findings:
        assert finding.has_culprit, str(finding)
        assert finding.outlier["confidence"] == "measured" or finding.named in MAY_BE_INFERRED


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_program_gets_no_invented_cause(name, read):
    verdict.assert_healthy(*read(name))


def test_a_models_first_pass_is_warm_up_and_compiles_nothing(read):
    _, found = read("healthy_pytorch_training")
    assert not {"jit", "implicit-sync"} & {row["cause"] for row in found["outliers"]}
    assert {row["role"] for row in found["outliers"] if row["cause"] == "lazy-loading"} == {
        "warm-up"
    }


def test_the_demos_four_late_frames_come_first(read):
    _, found = read("demo")
    assert [(row["cause"], row["step"]) for row in found["outliers"][:4]] == [
        ("lazy-loading", "frame 1200"),
        ("driver-lock", "frame 1903"),
        ("gpu-busy", "frame 2700"),
        ("host-code", "frame 3400"),
    ]


def test_a_culprits_place_says_when_it_is_only_that_of_its_first_launch(read, plain):
    _, found = read("demo")
    first = {row["cause"]: row["culprit_site_of_first_launch"] for row in found["outliers"][:4]}
    assert first["gpu-busy"] and not first["driver-lock"]
    assert re.search(r"culprit +hog on stream \d+, first launched at ", plain.text())
    assert re.search(r"culprit +cuMemHostAlloc on thread \d+, from ", plain.text())


def test_a_neighbours_time_on_the_gpu_is_not_called_idle(plain):
    subprocess.run(["tar", "-C", plain.folder, "-xf", FOLDER / "late_rank.tar.xz"], check=True)
    assert "with the GPU idle or in other hands throughout" in plain.text()


def test_the_late_rank_comes_first_and_the_others_only_waited(read):
    truth, found = read("late_rank")
    assert re.search(
        rf"; rank {truth['rank']} kept the others waiting for .* through python-gc",
        found["verdict"],
    )
    worst = found["outliers"][: len(truth["injected"])]
    assert {(row["cause"], row["rank"]) for row in worst} == {("python-gc", truth["rank"])}
    waited = [row for row in found["outliers"] if row["role"] == "waited"]
    assert len(waited) == 3 * len(worst)
    assert all(row["culprit"].startswith(f"rank {truth['rank']},") for row in waited)


@pytest.mark.parametrize("name", NAMES)
def test_a_recording_holds_no_path(name):
    content = subprocess.check_output(["tar", "-xOf", FOLDER / f"{name}.tar.xz"])
    assert not re.findall(rb"/[a-z]{3,}/[a-z]{3,}", content)
