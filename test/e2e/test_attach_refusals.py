"""Each refusal names its cause and a remedy, and leaves the job as it was."""

import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from attaching import BRIEFLY, NOBODY, X86_ONLY, Attacher, await_true, expect, is_dormant
from paths import BUILD, ROOT

pytestmark = X86_ONLY

REFUSED, STARTED, METADATA, PACKET = 1, 3, 4, 5


@pytest.fixture
def public():
    """A copy of the build that any user can run, and write beside."""
    if os.geteuid() != 0:
        pytest.skip("only root can act as other users")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ("bin", "lib", "test/standin"):
            shutil.copytree(BUILD / part, folder / part)
        attacher = Attacher(folder, folder)
        subprocess.run(["chmod", "-R", "a+rwX", folder], check=True)
        yield attacher


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "either one pid or --container"),
        (["1", "--container", "ab"], "either one pid or --container"),
        (["trainer"], "'trainer' is not a pid"),
        (["0"], "'0' is not a pid"),
        (["2147483647"], "no such process"),
        (["--container", "trainer"], "docker ps"),
        (["--container", ""], "is not a container's id"),
        (["--container", "0123456789abcdef"], "no running container"),
        (["2147483647", "--duration", "soon"], "--duration"),
        (["2147483647", "--duration", "0"], "more than 0"),
        (["2147483647", "--mode", "off"], "--mode"),
        (["2147483647", "--max-size", "1K"], "--max-size"),
    ],
)
def test_wrong_usage(build, tmp_path, arguments, words):
    assert words in Attacher(build, tmp_path).refusal(*arguments)


def test_no_cuda(attacher):
    with attacher.start("sh", "-c", "echo ready; read line", LD_PRELOAD=None) as job:
        expect(job, "ready")
        assert "has not loaded the CUDA driver; attach once" in attacher.refusal(job.pid)


@pytest.mark.parametrize("kind", ["injected", "off"])
def test_cuda_not_started(attacher, kind):
    with attacher.job(kind, "unstarted") as job:
        assert "has not started CUDA yet" in attacher.refusal(job.pid)
        attacher.assert_intact(job)


@pytest.mark.parametrize(
    ("compiler", "words"),
    [(["cc", "-static"], "link it dynamically"), (["musl-gcc"], "built on musl")],
)
def test_no_glibc(attacher, tmp_path, compiler, words):
    source = '#include <unistd.h>\nint main(void) { write(1, "ready\\n", 6); return pause(); }'
    program = tmp_path / "program"
    subprocess.run([*compiler, "-xc", "-", "-o", program], input=source, text=True, check=True)
    with attacher.start(program, LD_PRELOAD=None) as job:
        expect(job, "ready")
        assert words in attacher.refusal(job.pid)


def test_cupti_taken(attacher):
    cupti = attacher.standin / "cupti/libcupti.so.13"
    with attacher.job("injected", "subscribed", LD_PRELOAD=cupti) as job:
        assert "another profiler" in attacher.refusal(job.pid)
        assert "another profiler has used CUPTI" in attacher.refusal(job.pid, "--force")
        attacher.assert_intact(job)


def test_a_chosen_cupti_that_is_none(attacher, tmp_path):
    (tmp_path / "empty").touch()
    with attacher.job("injected", "serve", 1) as job:
        assert "No such file" in attacher.refusal(job.pid, CUDALAT_CUPTI=tmp_path / "missing")
        assert "names no CUPTI" in attacher.refusal(job.pid, CUDALAT_CUPTI=tmp_path / "empty")
        attacher.attach(job.pid, *BRIEFLY)
        attacher.assert_intact(job)


def test_a_job_that_never_sleeps(attacher):
    with attacher.job("injected", "asleep", -1) as job:
        refusal = attacher.refusal(job.pid)
        assert "safe point" in refusal and "CUDALAT_MODE=off" in refusal
        job.send_signal(signal.SIGUSR1)
        attacher.assert_intact(job)


def test_a_job_asleep_in_a_signal_handler(attacher):
    with attacher.job("injected", "in_handler") as job:
        assert "safe point" in attacher.refusal(job.pid)
        attacher.assert_intact(job)


@pytest.mark.parametrize("kind", ["injected", "off"])
def test_a_stopped_job(attacher, kind):
    with attacher.job(kind, "serve", 1) as job:
        job.send_signal(signal.SIGSTOP)
        await_true(lambda: state_of(job.pid) == "T")
        assert f"kill -CONT {job.pid}" in attacher.refusal(job.pid)
        job.send_signal(signal.SIGCONT)
        attacher.assert_intact(job)


def test_a_debugged_job(attacher):
    with attacher.job("injected", "asleep", 0) as job:
        with attacher.start("strace", "-p", job.pid, LD_PRELOAD=None) as strace:
            assert "attached" in strace.stderr.readline()
            assert f"pid {strace.pid} is debugging it" in attacher.refusal(job.pid)
        assert job.poll() is None


def test_a_library_that_does_not_load(attacher, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libcudalat.so").write_text("no library\n" * 100)
    (tmp_path / "bin").mkdir()
    attacher.tool = shutil.copy(attacher.tool, tmp_path / "bin")
    with attacher.job("injected", "serve", 1) as job:
        assert "invalid ELF header" in attacher.refusal(job.pid)
        await_true(lambda: sorted(os.listdir(f"/proc/{job.pid}/fd")) == ["0", "1", "2"])
        attacher.assert_intact(job)


def test_a_second_cudalat(attacher):
    with attacher.job("off", "serve", 1) as job, attacher.attached(job.pid, "--no-report"):
        assert "another cudalat is attached" in attacher.attach(job.pid, status=2).stderr


def test_an_unwritable_output_spares_the_job(attacher, tmp_path):
    (tmp_path / "file").touch()
    attacher.trace = tmp_path / "file/trace"
    with attacher.job("injected", "serve", 1) as job:
        assert "cannot write to" in attacher.refusal(job.pid)
        assert "libcudalat" not in Path(f"/proc/{job.pid}/maps").read_text()


def test_a_full_disk_ends_the_recording(attacher):
    with attacher.job("off", "serve", 2) as job:
        result = attacher.attach(job.pid, under=["prlimit", "--fsize=400000"])
        assert "File too large" in result.stderr
        await_true(lambda: is_dormant(job.pid))
        attacher.assert_intact(job)
    assert attacher.report()["totals"]["calls"] > 0


def test_only_the_same_user_and_root_get_in(public):
    with public.job("off", "serve", 1, **NOBODY) as job:
        stranger = NOBODY | {"user": 65533}
        assert "no permission" in public.refusal(job.pid, **stranger)
        public.attach(job.pid, *BRIEFLY, **NOBODY)
        public.attach(job.pid, *BRIEFLY)
        public.assert_intact(job)


def message(kind, number=0, data=b"", size=None):
    return struct.pack("<III", kind, number, len(data) if size is None else size) + data


MEGABYTE = b"\xff" * (1 << 20)
ANSWERS = {
    "escapes": ([message(REFUSED, 0, b"no\033[2J")], r"no\x1b[2J"),
    "unknown kind": ([message(99)], "unknown kind"),
    "huge": ([message(PACKET, size=0xFFFFFFFF)], "more than 1 MiB"),
    "cut off": ([message(PACKET, size=100)], "ended before recording began"),
    "flood": ([message(STARTED)] + [message(PACKET, 0, MEGABYTE)] * 8, "more than --max-size"),
    "metadata": ([message(METADATA, 0, MEGABYTE)] * 8, "more than --max-size"),
    "out of order": ([message(PACKET, n, b"x") for n in (0, 1 << 31)], "out of order"),
    "tiny files": (
        [message(STARTED)] + [message(PACKET, n, b"x") for n in range(1500)],
        "the trace is in",
    ),
    "in bounds": (
        [message(STARTED)] + [message(PACKET, n, MEGABYTE) for n in range(8)],
        "the trace is in",
    ),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_what_a_job_sends_is_not_trusted(build, tmp_path, name):
    messages, words = ANSWERS[name]
    (tmp_path / "answer").write_bytes(b"".join(messages))
    fake = [sys.executable, ROOT / "test/e2e/fake_library.py", "answer"]
    attacher = Attacher(build, tmp_path)
    with Attacher(BUILD, tmp_path).start(*fake, LD_PRELOAD=None) as job:
        expect(job, "ready")
        result = attacher.attach(job.pid, "--max-size", "4M", status=2)
    assert words in result.stderr
    assert ("--max-size" in result.stderr) == ("--max-size" in words)
    assert attacher.trace_bytes() <= 4 << 20
    assert len(list(attacher.trace.rglob("chunk-*"))) < 1000


def test_a_library_of_another_version_is_named_with_the_remedy(attacher):
    words = b"it has the library of cudalat 0.1.0; attach with that version of the tool"
    (attacher.folder / "answer").write_bytes(struct.pack("III", REFUSED, 0, len(words)) + words)
    fake = [sys.executable, ROOT / "test/e2e/fake_library.py", "answer", "unread"]
    with Attacher(BUILD, attacher.folder).start(*fake, LD_PRELOAD=None) as job:
        expect(job, "ready")
        line = attacher.refusal(job.pid)
    assert "another version of cudalat" in line and "restart the job" in line
