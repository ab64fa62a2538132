"""The GPU benchmark's profile of the slowest launches, on notes made here."""

from array import array
from types import SimpleNamespace

from gpu.bench import tail


def test_a_burst_beside_one_thread_makes_the_whole_tail(tmp_path, capsys):
    calls = array("f", [4] * 990_000 + [5] * 9_600 + list(range(100, 500)))
    (tmp_path / "calls").write_bytes(calls.tobytes())
    (tmp_path / "beside").write_text("none\n" * 2475 + "drain\n" * 25)
    tail.print_profile({"full": [SimpleNamespace(folder=tmp_path)]})
    assert [line.split() for line in capsys.readouterr().out.splitlines()[2:]] == [
        ["full", "all", "100.0", "100.0", "399.0"],
        ["full", "none", "99.0", "0.0", "4.0"],
        ["full", "drain", "1.0", "100.0", "498.0"],
    ]
