"""A short run of each fuzzer from its seed. `make fuzz` is the long one."""

import re
import subprocess

import pytest
from paths import BUILD

FUZZ = BUILD / "fuzz"
RUNS = 2000


@pytest.mark.parametrize("fuzzer", ["chunk", "json"])
def test_fuzzer_finds_nothing(fuzzer, tmp_path):
    options = ["-seed=1", f"-runs={RUNS}", "-timeout=60", "-max_len=16384"]
    command = [FUZZ / f"fuzz-{fuzzer}", *options, tmp_path, FUZZ / "seeds" / fuzzer]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace", timeout=600)
    assert run.returncode == 0, run.stderr[-8000:]
    # Inputs that are refused at once cover a few hundred edges.
    assert int(re.search(rf"#{RUNS}\sDONE +cov: (\d+)", run.stderr)[1]) > 1200
