"""ThreadSanitizer finds no race in the rings, in pairing or anywhere else that these jobs reach."""

import platform
import subprocess

import pytest
from paths import BUILD
from tracing import Tracer

# Its runtime cannot cope with the wider address randomization of newer kernels.
FIXED_ADDRESSES = ["setarch", platform.machine(), "-R"]


@pytest.mark.parametrize(
    ("scenario", "status"),
    [
        # Enough to go round the rings, and for chunks to give way.
        ("ticks 35000 2", 0),
        ("ticks 2000 20", 0),
        ("churn 30 100", 0),
        ("order 0", 0),
        ("graphs 200", 0),
        ("replays 3 100", 0),
        ("short_threads 500", 0),
        ("handles 100", 0),
        ("profiled 2000", 0),
        ("reset 1 1", 7),
        ("busy 4 100000", 7),
    ],
)
def test_no_race(plain, scenario, status):
    assert_no_race(plain, scenario, status)


@pytest.mark.parametrize("scenario", ["handles_go 20", "ticks 20000 4", "timed_graphs 100"])
def test_no_race_in_mode_light(plain, scenario):
    assert_no_race(plain, scenario, 0, CUDALAT_MODE="light")


def test_no_library_has_dynamic_tls():
    """glibc frees it on whichever thread trims the cache of stacks, which looks like a race."""
    libraries = list((BUILD / "tsan").glob("**/*.so*"))
    assert BUILD / "tsan/test/standin/cupti/libcupti.so.13" in libraries
    for library in libraries:
        if library.suffix != ".map":
            imports = subprocess.check_output(["nm", "-D", "--undefined-only", library], text=True)
            assert "__tls_get_addr" not in imports, library


def assert_no_race(plain, scenario, status, **settings):
    fixed = subprocess.run([*FIXED_ADDRESSES, "true"], capture_output=True).returncode == 0
    racing = Tracer(BUILD / "tsan", plain.folder)
    job = racing.run(
        *(FIXED_ADDRESSES if fixed else []),
        *("env", f"LD_PRELOAD={racing.preload}", racing.standin / "job", *scenario.split()),
        status=status,
        LD_PRELOAD=None,
        CUDALAT_MAX_SIZE="4M",
        CUDALAT_GRAPHS="auto" if "replays" in scenario else "nodes",
        PROFILER=racing.standin / "profiler_dlopen.so",
        PROFILER_CUPTI=racing.standin / "cupti/libcupti.so.13",
        PROFILER_HABITS="subscribes clock",
        **settings,
    )
    assert job.stderr == ""
    assert plain.report()["totals"]["paired"]
