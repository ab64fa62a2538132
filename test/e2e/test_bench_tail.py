"""The GPU benchmark's profile of the slowest launches, on notes made here."""

from array import array
from types import SimpleNamespace

from gpu import verdict
from gpu.bench import tail


def test_a_burst_beside_one_thread_makes_the_whole_tail(tmp_path, capsys):
    calls = array("f", [4] * 990_000 + [5] * 9_600 + list(range(100, 500)))
    (tmp_path / "calls").write_bytes(calls.tobytes())
    (tmp_path / "beside").write_text("none\n" * 2475 + "drain\n" * 25)
    tail.print_profile({"cupti": [SimpleNamespace(folder=tmp_path)]})
    assert [line.split() for line in capsys.readouterr().out.splitlines()[2:]] == [
        ["cupti", "all", "100.0", "100.0", "399.0"],
        ["cupti", "none", "99.0", "0.0", "4.0"],
        ["cupti", "drain", "1.0", "100.0", "498.0"],
    ]


def test_only_the_calls_of_a_turn_are_taken_from_the_trace(plain):
    plain.run("job", "ticks", 100)
    rows = verdict.operations(plain.trace)
    edges = [rows[index]["enter_ns"] for index in (10, 20, 50, 55)]
    (plain.folder / "turns").write_text("{} {}\n{} {}\n".format(*edges))
    expected = [(row["exit_ns"] - row["enter_ns"]) / 1e3 for row in rows[10:20] + rows[50:55]]
    assert list(tail.read_traced_calls(plain)) == expected
