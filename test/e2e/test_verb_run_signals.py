"""`cudalat run`: each signal reaches the job once, and a terminal works as it does without."""

import contextlib
import os
import pty
import select
import signal
import sys
from pathlib import Path

import pytest
from paths import ROOT
from tracing import TIMEOUT, wait_until

JOB = [sys.executable, ROOT / "test/evidence/signals.py"]
# Unlike SIGTERM, two of these never merge into one, so a second copy is sure to show.
QUEUED = signal.SIGRTMIN + 1


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Listener:
    """The job, under `cudalat run`, in a session of their own."""

    def __init__(self, process):
        self.process = process
        self.job, self.tool = map(int, process.stdout.readline().split()[1:])

    def next(self):
        assert select.select([self.process.stdout], [], [], TIMEOUT)[0]
        # Byte by byte, so that select() sees all that is unread.
        line = b""
        while not line.endswith(b"\n") and (byte := os.read(self.process.stdout.fileno(), 1)):
            line += byte
        return int(line)

    def rest(self):
        """Signals are passed on in order, so the last one comes after any second copy."""
        os.kill(self.tool, signal.SIGRTMAX)
        return list(iter(self.next, signal.SIGRTMAX))


@contextlib.contextmanager
def listener(plain, *arguments, under=()):
    command = [*under, plain.tool, "run", "--", *JOB, *arguments]
    with plain.start(*command, LD_PRELOAD=None, start_new_session=True) as process:
        started = Listener(process)
        try:
            wait_until(lambda: len(children_of(started.tool)) == 2, 0.02)
            yield started
        finally:
            os.kill(started.job, signal.SIGKILL)


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["alone", "group"])
def test_any_signal_arrives_once(plain, send):
    names = "HUP INT QUIT TERM USR1 USR2 ALRM PIPE ABRT XCPU WINCH CONT"
    with listener(plain) as job:
        for number in [*(signal.Signals[f"SIG{name}"] for name in names.split()), QUEUED]:
            send(job.tool, number)
            assert job.next() == number
        assert job.rest() == []


@pytest.mark.parametrize("number", [signal.SIGTERM.value, QUEUED])
def test_under_timeout_the_signal_arrives_once(plain, number):
    with listener(plain, under=["timeout", "-s", number, "1h"]) as job:
        # Its own alarm: it signals its child and then its group, and continues both.
        job.process.send_signal(signal.SIGALRM)
        assert set(iter(job.next, number)) <= {signal.SIGCONT}
        assert number not in job.rest()


def test_a_signal_for_the_group_hides_no_later_one_for_the_tool(plain):
    with listener(plain) as job:
        for _ in range(20):
            os.killpg(job.tool, QUEUED)
        os.kill(job.tool, QUEUED + 1)
        assert list(iter(job.next, QUEUED + 1)) == [QUEUED] * 20
        for _ in range(3):
            os.kill(job.tool, QUEUED)
        assert job.rest() == [QUEUED] * 3


def test_a_signal_to_each_process_arrives_once(plain):
    """As systemd and Slurm send it."""
    with listener(plain) as job:
        for pid in [*children_of(job.tool), job.tool]:
            os.kill(pid, QUEUED)
        assert job.rest() == [QUEUED]


def test_a_job_that_left_the_group_gets_its_signals(plain):
    with listener(plain, "leaves") as job:
        os.killpg(job.tool, QUEUED)
        assert job.rest() == [QUEUED]


def test_only_the_tool_answers_to_its_name_and_it_leaves_no_helper(plain):
    with listener(plain) as job:
        (helper,) = set(children_of(job.tool)) - {job.job}
        words = " ".join(["witness", *map(str, JOB)])
        wait_until(lambda: Path(f"/proc/{helper}/cmdline").read_text().strip("\0") == words)
        assert Path(f"/proc/{helper}/comm").read_text() == "witness\n"
        ended = os.pidfd_open(helper)
        job.process.kill()
        assert select.select([ended], [], [], TIMEOUT)[0]
        os.close(ended)


def test_a_terminal_interrupts_stops_continues_and_feeds_the_job(plain):
    master, slave = pty.openpty()
    screen = ""

    def await_text(text):
        nonlocal screen
        while text not in screen:
            assert select.select([master], [], [], TIMEOUT)[0], screen
            screen += os.read(master, 4096).decode()
        before, _, screen = screen.partition(text)
        return before

    shell = ["setsid", "--ctty", "bash", "--norc", "-i"]
    terminal = dict.fromkeys(["stdin", "stdout", "stderr"], slave)
    with plain.start(*shell, LD_PRELOAD=None, HISTFILE="", TERM="dumb", **terminal):
        os.write(master, f"{plain.tool} run -- {JOB[0]} {JOB[1]}\n".encode())
        await_text("ready ")
        job, tool = map(int, await_text("\n").split())
        os.write(master, b"\x03")
        await_text("2\r\n")
        os.write(master, b"\x1a")
        assert "2\r\n" not in await_text("Stopped")
        wait_until(lambda: state_of(job) == state_of(tool) == "T")
        os.write(master, b"fg\n")
        await_text(f"{signal.SIGCONT.value}\r\n")

        # The same stop, sent to the tool alone. Until it has run again, it cannot catch one.
        wait_until(lambda: state_of(tool) == "S")
        os.kill(tool, signal.SIGTSTP)
        await_text("Stopped")
        wait_until(lambda: state_of(job) == "T")
        os.write(master, b"fg\n")
        await_text(f"{signal.SIGCONT.value}\r\n")
        os.kill(tool, signal.SIGRTMAX)
        assert await_text(f"{signal.SIGRTMAX.value}\r\n") == ""
        os.write(master, b"words\n")
        await_text("read words")
        await_text("left no trace")
    os.close(master)
    os.close(slave)
