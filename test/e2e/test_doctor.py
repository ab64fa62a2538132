"""`cudalat doctor`, on the stand-in driver and on broken ones."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from doctor_output import checks, floor
from lttng_daemons import fake_socket, needs_no_root_daemon
from paths import BUILD
from tracing import compiler_file, one_line, wait_until

MACHINE = {"output", "ptrace", "shared memory", "LTTng", "CPU quota", "NUMA"}


def variables(tracer):
    (tracer.folder / "tmp").mkdir(exist_ok=True)
    return {"LD_PRELOAD": None, "TMPDIR": tracer.folder / "tmp", "LTTNG_HOME": tracer.folder}


def doctor(tracer, *arguments, tool=None, **options):
    command = [tool or tracer.tool, "doctor", "--rounds", 2, *arguments]
    result = tracer.run(*command, **variables(tracer) | options)
    assert not list((tracer.folder / "tmp").iterdir()) and not tracer.trace.exists()
    assert all(len(line) <= 100 for line in result.stdout.splitlines())
    return result


def broken(tracer, how):
    return {"LD_LIBRARY_PATH": tracer.build / "test/doctor", "BROKEN_DRIVER": how}


def flat(result):
    return " ".join(result.stdout.split())


def test_a_working_machine(tracer):
    result = doctor(tracer)
    found = checks(result.stdout)
    assert result.stderr == "" and "tracing works here" in result.stdout
    assert found.keys() >= MACHINE
    assert {found[name].result for name in ("driver", "library", "CUPTI", "clock")} == {"ok"}
    assert "CUDA 13.0, on Stand-in GPU 0" in found["driver"].finding
    assert "1,000 of 1,000" in found["CUPTI"].finding
    rows = floor(result.stdout)
    assert list(rows) == ["launch call", "launch and sync", "node of a graph"]
    # The stand-in's kernels run for 100 ns.
    assert rows["node of a graph"]["untraced"].us >= 0.1
    for row in rows.values():
        for added in row["off"], row["calls"], row["light"], row["full"]:
            assert abs(added.us) <= added.spread if added.inside else abs(added.us) >= added.spread
    # Two with brackets, then one for each mode and round.
    assert tracer.driver_counts()["cuInit"] == 2 + 5 * 2


def test_without_cupti_the_other_modes_are_measured(plain):
    result = doctor(plain, CUDALAT_CUPTI=plain.folder / "none.so")
    found = checks(result.stdout)
    assert found["CUPTI"].result == "PROBLEM" and "CUDALAT_CUPTI" in found["CUPTI"].finding
    assert "clock" not in found and "1 problem" in result.stdout
    row = floor(result.stdout)["launch call"]
    assert row["calls"] and not row["full"]


@pytest.mark.parametrize("step_ns", [-400_000_000, 400_000_000])
@pytest.mark.alone
def test_a_wrong_clock_is_measured(plain, step_ns):
    result = doctor(plain, STANDIN_CUPTI_STEP_AFTER=600, STANDIN_CUPTI_STEP_NS=step_ns)
    clock = checks(result.stdout)["clock"]
    found = re.match(r"(\d+) of 1,000 .* by up to ([\d.]+) ms", clock.finding)
    assert clock.result == "PROBLEM" and clock.remedy
    assert 390 <= int(found[1]) <= 410 and float(found[2]) == pytest.approx(400, abs=1)


def test_missing_device_records_are_counted(plain):
    found = checks(doctor(plain, STANDIN_CUPTI_ZERO_EVERY=10).stdout)
    assert found["CUPTI"].result == "PROBLEM" and "900 of 1,000" in found["CUPTI"].finding
    assert found["clock"].finding.startswith("all 900 ")


def assert_no_gpu(result, finding, remedy):
    found = checks(result.stdout)
    assert found["driver"].result == "PROBLEM" and found["CUPTI"].result == "unknown"
    assert finding in found["driver"].finding and remedy in found["driver"].remedy
    assert found.keys() >= MACHINE and not floor(result.stdout)
    assert "export and diff need none" in flat(result)


def test_no_driver(tracer):
    if "libcuda.so.1" in subprocess.check_output(["/sbin/ldconfig", "-p"], text=True):
        pytest.skip("this machine has NVIDIA's driver")
    assert_no_gpu(doctor(tracer, LD_LIBRARY_PATH=None), "libcuda.so.1", "install NVIDIA's driver")


@pytest.mark.parametrize(
    ("how", "finding", "remedy"),
    [
        ("100", "cuInit gave an error (100)", "CUDA_VISIBLE_DEVICES"),
        ("34", "cuInit gave CUDA_ERROR_STUB_LIBRARY (34)", "stub"),
        ("0", "the driver lacks cuDriverGetVersion", "update"),
        ("crash", r'died: Aborted, after "last \x1b[31mwords"', "nvidia-smi"),
    ],
)
def test_a_broken_driver(tracer, how, finding, remedy):
    assert_no_gpu(doctor(tracer, **broken(tracer, how)), finding, remedy)


def test_a_driver_that_hangs(plain):
    result = doctor(plain, "--timeout", "300ms", **broken(plain, "hang"))
    assert_no_gpu(result, "no answer in 300", "--timeout")


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def test_a_signal_leaves_nothing_behind(plain):
    hanging = plain.folder / "hanging"
    with plain.start(plain.tool, "doctor", **variables(plain) | broken(plain, "hang")) as tool:
        wait_until(lambda: hanging.exists() and hanging.read_text())
        tool.terminate()
        assert plain.finish(tool, -signal.SIGTERM).stdout == ""
    wait_until(lambda: not is_running(int(hanging.read_text())))
    assert not list((plain.folder / "tmp").iterdir())


def test_an_output_where_not_even_root_can_make_a_folder(plain):
    assert checks(doctor(plain, CUDALAT_OUTPUT="/proc/x").stdout)["output"].result == "PROBLEM"


def test_an_unwritable_output(plain):
    (plain.folder / "file").touch()
    result = doctor(plain, CUDALAT_OUTPUT="file/trace", STANDIN_DEVICES=0)
    output = checks(result.stdout)["output"]
    assert output.result == "PROBLEM" and "Not a directory" in output.finding


def lttng_check(plain, **options):
    options = {"STANDIN_DEVICES": 0, "LTTNG_UST_APP_PATH": None} | options
    return checks(doctor(plain, **options).stdout)["LTTng"]


@needs_no_root_daemon
def test_lttng(plain):
    assert "lttng-sessiond" in lttng_check(plain).remedy
    fake_socket(plain.folder / ".lttng/lttng-ust-sock-30")
    assert "has protocol 30" in lttng_check(plain).finding
    for protocol in range(8, 30):
        fake_socket(plain.folder / f".lttng/lttng-ust-sock-{protocol}")
    assert lttng_check(plain).result == "ok"


UST_2_13 = b"lttng-ust-sock-8\0"
UST_2_15 = b"lttng-ust-sock-11\0LTTNG_UST_APP_PATH\0"


@needs_no_root_daemon
@pytest.mark.parametrize(
    ("ust", "socket", "app_path", "result", "finding"),
    [
        (UST_2_15, ".lttng/lttng-ust-sock-11", None, "ok", "socket is at"),
        (UST_2_15, "app/lttng-ust-sock-11", "app:second", "ok", "at app/lttng-ust-sock-11"),
        (UST_2_15, ".lttng/lttng-ust-sock-11", "missing", "ok", "socket is at"),
        (UST_2_15, ".lttng/lttng-ust-sock-11", "app", "note", "LTTNG_UST_APP_PATH hides"),
        (UST_2_15, ".lttng/lttng-ust-sock-8", None, "note", "8 and this LTTng-UST has 11"),
        (UST_2_13, ".lttng/lttng-ust-sock-11", None, "note", "11 and this LTTng-UST has 8"),
        (UST_2_13, ".lttng/lttng-ust-sock-8", "app", "ok", "socket is at"),
        (UST_2_13, "app/lttng-ust-sock-8", "app", "note", "ignores LTTNG_UST_APP_PATH"),
    ],
    ids=lambda value: {UST_2_13: "2.13", UST_2_15: "2.15"}.get(value),
)
def test_lttng_socket_must_suit_lttng_ust(plain, ust, socket, app_path, result, finding):
    # The machine's LTTng-UST, with the names that another version has in it.
    real = Path(compiler_file("liblttng-ust.so.1")).read_bytes()
    nameless = real.replace(b"ust-sock-", b"ust-xxxx-").replace(b"_APP_PATH", b"_XXX_XXXX")
    (plain.folder / "liblttng-ust.so.1").write_bytes(nameless + ust)
    (plain.folder / "app").mkdir()
    fake_socket(plain.folder / socket)
    libraries = f"{plain.folder}:{plain.standin}"
    check = lttng_check(plain, LD_LIBRARY_PATH=libraries, LTTNG_UST_APP_PATH=app_path)
    assert check.result == result and finding in check.finding
    assert bool(check.remedy) == (result == "note")


def test_a_moved_tree_and_its_missing_parts(plain):
    tree = plain.folder / "a tree"
    for name in "bin", "lib":
        shutil.copytree(BUILD / name, tree / name)
    tool = tree / "bin/cudalat"
    found = checks(doctor(plain, tool=tool).stdout)
    assert found["clock"].result == "ok" and "cannot be loaded" not in found["LTTng"].finding
    (tree / "lib/cudalat/libcudalat-lttng.so").unlink()
    found = checks(doctor(plain, tool=tool, STANDIN_DEVICES=0).stdout)
    assert "cannot be loaded" in found["LTTng"].finding
    (tree / "lib/cudalat/probe").unlink()
    assert "install cudalat again" in checks(doctor(plain, tool=tool).stdout)["driver"].remedy
    (tree / "lib/libcudalat.so").unlink()
    assert "libcudalat.so" in one_line(doctor(plain, tool=tool, status=2).stderr)


def test_the_probe_runs_on_glibc_2_28():
    symbols = subprocess.check_output(["objdump", "-T", BUILD / "lib/cudalat/probe"], text=True)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))) <= 28


def test_a_job(tracer):
    text = flat(doctor(tracer, "--", tracer.standin / "job", "ticks", 500))
    assert "in mode full, 2 rounds" in text and "and 500 GPU operations in one traced run" in text
    # Two rounds may take the same microseconds, and a time of 0 has no unit.
    time = r"(0|[\d.]+ \w+)"
    assert re.search(rf"wall time( [+-]?{time} \+-{time}){{3}} CPU time", text), text
    assert tracer.driver_counts()["operations"] == 5 * 500


def test_a_job_is_counted_whole_though_its_trace_was_overwritten(plain):
    result = doctor(plain, "--", plain.standin / "job", "ticks", 100_000, CUDALAT_MAX_SIZE="4M")
    assert "and 100,000 GPU operations in one traced run" in flat(result)


def test_a_job_that_lost_records_is_not_passed_off_as_whole(plain):
    command = ("--", plain.standin / "job", "ticks", 300)
    assert "never came" not in flat(doctor(plain, *command))
    text = flat(doctor(plain, *command, STANDIN_CUPTI_SILENT_AFTER=1))
    assert "lost 0 records dropped and 299 never came" in text


def test_runs_alternate_on_the_same_input_and_untraced_ones_are_untraced(plain):
    script = 'read word; echo "$word ${LD_PRELOAD:+$CUDALAT_MODE}"'
    (plain.folder / "input").write_text("run\n")
    with (plain.folder / "input").open() as file:
        arguments = ["--mode", "calls", "--", "sh", "-c", script]
        result = doctor(plain, *arguments, stdin=file, LD_PRELOAD=plain.library)
    assert result.stdout.splitlines()[:5] == ["run ", "run calls", "run ", "run ", "run calls"]
    assert "recorded no CUDA call" in flat(result)


def test_a_job_without_cupti_is_not_passed_off_as_full(plain):
    result = doctor(plain, "--", plain.standin / "job", "ticks", 5, CUDALAT_CUPTI="/none.so")
    assert "CUPTI its cost is left out" in flat(result)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--", "/no/such"], "cannot run /no/such"),
        (["--", "false"], "status 1 when run untraced"),
        (["--", "sh", "-c", 'test -z "$LD_PRELOAD"'], "status 1 when run traced"),
        (["--rounds", "1"], "from 2 to 100"),
        (["--rounds", "101"], "from 2 to 100"),
        (["--mode", "calls"], "goes with a command"),
        (["--mode", "fast", "--", "true"], "'fast'"),
        (["--timeout", "soon"], "'soon'"),
        (["--timeout", "1s", "--", "true"], "not for a command"),
    ],
)
def test_refusals(plain, arguments, complaint):
    result = doctor(plain, *arguments, status=2)
    assert complaint in one_line(result.stderr) and result.stdout == ""


def test_an_interrupted_run_is_not_compared(plain):
    script = "trap 'exit 0' TERM; echo ready; while :; do sleep 0.05; done"
    with plain.start(plain.tool, "doctor", "--", "sh", "-c", script, **variables(plain)) as tool:
        assert tool.stdout.readline() == "ready\n"
        tool.terminate()
        assert "interrupted" in one_line(plain.finish(tool, 2).stderr)
