"""What a trace holds of a job that was killed, or that hangs."""

import os
import random
import re
import shutil
import signal
import time

import pytest
from tracing import SECOND, chunks_in, losses, wait_until

KILLS = int(os.environ.get("CUDALAT_TEST_KILLS", 20))
OWN_STATUS = 7
REMEMBERED_LAUNCHES = 131_072


def await_chunk(tracer, number):
    name = f"chunk-{number:08}"
    wait_until(lambda: any(path.name >= name for path in chunks_in(tracer.trace)), 0.02)


@pytest.mark.alone
def test_kills_at_random_moments_leave_readable_traces(plain):
    moments = random.Random(4)
    lags, recycled = [], 0
    for _ in range(KILLS):
        with plain.start("job", "ticks", -1, 8, CUDALAT_MAX_SIZE="4M") as job:
            # From the first calls on the disk until well after the 6 chunks that fit.
            await_chunk(plain, moments.randint(1, 16))
            time.sleep(moments.uniform(0, 0.02))
            killed_ns = time.monotonic_ns()
        report = plain.report()
        totals, (process,) = report["totals"], report["processes"]
        assert job.returncode == -signal.SIGKILL and not process["clean_end"]
        # A busy machine may drop calls, or hold a record until its launch is forgotten.
        is_swamped = totals["dropped"] or totals["calls"] > REMEMBERED_LAUNCHES
        assert totals["calls"] > 100 and (totals["paired"] == totals["operations"] or is_swamped)
        assert totals["invalid"] == totals["bad_timestamps"] == 0
        for loss in process["losses"]:
            # The kill may have cut the last write short.
            assert loss["kind"] != "damage" or (loss["times"], "cut" in loss["reason"]) == (1, True)
        lags.append(killed_ns - process["last_ns"])
        recycled += "overwritten" in losses(report)
        shutil.rmtree(plain.trace)
    print(f"{KILLS} readable, {recycled} overwritten; at most {max(lags) / SECOND:.2f} s lacking")


def test_a_kill_during_start_up_leaves_nothing_half_made(plain):
    moments = random.Random(4)
    for _ in range(KILLS):
        with plain.start("job", "ticks", -1, 8):
            time.sleep(moments.uniform(0, 0.03))
        result = plain.cudalat("report", plain.trace, status=None)
        assert result.returncode == 0 or (result.returncode, result.stdout) == (2, "")
        for folder in plain.trace.glob("[!.]*"):
            assert (folder / "metadata").read_text().startswith("/* CTF")
        shutil.rmtree(plain.trace, ignore_errors=True)


@pytest.mark.parametrize("death", ["_exit", "SIGKILL", "SIGTERM", "SIGSEGV"])
def test_a_sudden_death_loses_at_most_a_second_and_counts_what_cupti_held(plain, death):
    number = int(getattr(signal, death, 0))
    plain.run("job", "die", number, status=-number or OWN_STATUS)
    report = plain.report()
    assert plain.apis()["cuLaunchKernel"] == 1001
    held = report["processes"][0]["awaited"]
    assert held and held + report["totals"]["paired"] == 1001
    assert re.search(f"; {held:,} device records? had not come", plain.text())
    assert report["totals"]["missing"] == 0 and "never came" not in plain.text()
    assert "the job was killed" in plain.text()


def test_what_cupti_held_is_counted_if_the_last_write_was_cut_short(plain):
    plain.run("job", "die", int(signal.SIGKILL), status=-signal.SIGKILL)
    with max(chunks_in(plain.trace)).open("r+b") as chunk:
        chunk.truncate(chunk.seek(-5, os.SEEK_END))
    report = plain.report()
    assert "could not be read" in plain.text()
    assert report["processes"][0]["awaited"] + report["totals"]["paired"] == 1001


def unfinished(report):
    rows = report["processes"][0]["unfinished"]
    return {(row["name"] if row["returned"] else row["api"]): row["age_ns"] for row in rows}


def test_a_hang_is_shown_with_its_age_while_it_lasts_and_afterwards(tracer):
    expected = {"never_starts", "cuLaunchKernel", "cuCtxSynchronize"}
    with tracer.start("job", "hang") as job:
        first = unfinished(tracer.await_report(lambda report: len(unfinished(report)) == 3))
        assert first.keys() == expected and first["never_starts"] >= SECOND
        tracer.await_report(lambda report: all(unfinished(report)[k] > first[k] for k in first))
        text = tracer.text()
        assert job.poll() is None
    assert "never_starts was not seen to end after" in text
    assert "cuLaunchKernel had not returned after" in text
    assert "no outliers" not in text.lower()
    assert unfinished(tracer.report()).keys() == expected


def test_a_trace_can_be_read_while_it_is_written_and_overwritten(plain):
    with plain.start("job", "busy", 2, 100_000, CUDALAT_MAX_SIZE="4M") as job:
        calls = [plain.await_report(lambda r: "overwritten" in losses(r))["totals"]["calls"]]
        for _ in range(10):
            report = plain.report()
            assert "damage" not in losses(report), report["warnings"]
            assert report["totals"]["invalid"] == 0
            calls.append(report["totals"]["calls"])
        plain.finish(job, OWN_STATUS)
    assert max(calls) <= plain.report()["totals"]["calls"]
