"""Skips everything without a GPU, keeps recordings on request, and prints what was measured.

CUDALAT_TEST_KEEP names a folder that receives each test's trace, logs and truth.json.
CUDALAT_TEST_SEED repeats the random draws of an earlier run.
"""

import ctypes
import os
import random
import re
import shutil
from pathlib import Path

import pytest

from gpu import jobs

SEED = int(os.environ.get("CUDALAT_TEST_SEED", random.randrange(1_000_000)))
LARGEST_KEPT_BYTES = 24 << 20
NOTES = []


@pytest.fixture(scope="session", autouse=True)
def gpu():
    try:
        status = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        pytest.skip("no GPU: NVIDIA's driver is not installed")
    if status:
        pytest.skip(f"no GPU: cuInit gave error {status}")
    if not jobs.PROGRAMS.is_dir():
        pytest.skip("the test programs are not built: `make gpu-programs` needs nvcc")


@pytest.fixture(scope="session")
def pytorch():
    if not jobs.has_package("torch"):
        pytest.skip(f"{jobs.PYTHON} has no PyTorch; GPU_PYTHON names another Python")


@pytest.fixture
def seed(request):
    return random.Random(f"{SEED} {request.node.name}").randrange(1_000_000)


@pytest.fixture(scope="session")
def note():
    """Adds a line to those printed after the tests."""
    return NOTES.append


@pytest.fixture
def folder(request, tmp_path):
    yield tmp_path
    if keep := os.environ.get("CUDALAT_TEST_KEEP"):
        name = re.sub(r"\W+", "-", request.node.name.removeprefix("test_")).strip("-")
        size = sum(path.stat().st_size for path in tmp_path.glob("trace/**/*"))
        left_out = ["*cache*"] + ["trace"] * (size > LARGEST_KEPT_BYTES)
        target = Path(keep) / name
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(tmp_path, target, ignore=shutil.ignore_patterns(*left_out))


def pytest_terminal_summary(terminalreporter):
    if NOTES:
        terminalreporter.section(f"measured, with CUDALAT_TEST_SEED={SEED}")
        terminalreporter.line("\n".join(NOTES))
