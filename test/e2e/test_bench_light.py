"""The benchmark that compares light with full, on made-up ledgers and on the stand-ins."""

import json

import pytest
from gpu import verdict
from gpu.bench import agreement


def made_up(first, busy_ms, stall_ms):
    ledger = {f"{account}_ns": 0 for account in verdict.ACCOUNTS}
    ledger |= {"span_ns": 100e6, "busy_ns": busy_ms * 1e6, "stall_ns": stall_ms * 1e6}
    return {"first": first, "operations": 1000, "ledger": ledger}


def test_runs_are_compared_within_their_round(capsys):
    full = [made_up("io", 50, stall_ms) for stall_ms in (10, 40, 25)]
    light = [made_up("io", 52, 7), made_up(None, 52, 32), made_up("io", 52, 21)]
    agreement.print_table({"full": full, "light": light})
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[1:]] == [
        "full 100.0 50.0 50.00 io 3",
        "light 100.0 52.0 52.00 stall -4.0 -5.0 +-6.6 io 2, none 1",
    ]


@pytest.fixture
def standins(plain, monkeypatch):
    for name in ("LD_LIBRARY_PATH", "CUDALAT_CUPTI"):
        monkeypatch.setenv(name, plain.environment()[name])
    return plain.standin


def test_a_job_that_fails_is_left_out_and_the_next_is_run(standins, tmp_path, capsys):
    job, saved = f"{standins}/job ticks 100", tmp_path / "runs.json"
    flags = ["-j", "false", "-j", job, "-n", "2", "-c", "light", "--json", str(saved)]
    assert agreement.main([*flags, "nodes=CUDALAT_GRAPHS=nodes"]) == 1
    assert "false is left out" in capsys.readouterr().err
    (runs,) = json.loads(saved.read_text()).values()
    counts = {name: [run["operations"] for run in own] for name, own in runs.items()}
    assert counts == {"full": [100, 100], "light": [100, 100], "nodes": [100, 100]}


def test_a_run_without_bare_cupti_does_not_pass_for_one_with_it(standins, monkeypatch, capsys):
    monkeypatch.setattr(agreement.jobs, "bare_cupti", dict)
    assert agreement.main(["-j", f"{standins}/job ticks 100", "-n", "1", "-c", "light+cupti"]) == 1
    assert "bare CUPTI is not loaded" in capsys.readouterr().err
