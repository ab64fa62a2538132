"""`cudalat top` in tmux."""

import os
import re
import shlex
import subprocess

import pytest
from profiles import three_stalls
from tracing import MS
from watching import Top, await_true


class Tmux:
    """A server of its own, with one window."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket", *map(str, arguments)]
        environment = os.environ | {"LC_ALL": "C.UTF-8", "TMUX": ""}
        return subprocess.check_output(command, cwd=self.folder, env=environment, text=True)

    def start(self, *command):
        script = f"{shlex.join(map(str, command))}; echo status $?; read line"
        self("new-session", "-d", "-x", 80, "-y", 24, "sh", "-c", script)

    def screen(self):
        return self("capture-pane", "-p")

    def await_match(self, pattern):
        return await_true(lambda: re.search(pattern, self.screen(), re.M), self.screen)


@pytest.fixture
def tmux(tmp_path):
    server = Tmux(tmp_path)
    yield server
    server("kill-server")


@pytest.mark.alone
def test_rows_stalls_and_keys(tracer, tmux):
    tracer.trace.mkdir()
    tmux.start(tracer.tool, "top", "--hang", "2s", "--over", "200ms", tracer.trace)
    tmux.await_match("no process yet")
    with (
        tracer.start("job", "steered", 2 * MS, RANK=0) as first,
        tracer.start("job", "steered", 2 * MS, RANK=1) as second,
    ):
        tracer.await_ready(first)
        tracer.await_ready(second)
        share, time = r" +(-|<?\d+%)", r" +[\d.]+ [mu]?s"
        tmux.await_match(rf"^rank 0 +0 running({share}){{7}}{time}{time}.*\nrank 1 +0 running")
        os.write(second.stdin.fileno(), b"dh")
        tmux.await_match(r"^PROCESS.*\nrank 1 +0 hung.*\nrank 0 +0 running")
        tmux.await_match(r"hang +rank 1 +silent for")
        tracer.finish(first)
        second.kill()
    tmux.await_match("2 ended")

    tmux.await_match(r"rank 1  [23]\d\d\.\d ms")
    # A busy machine may add stalls of its own.
    listed = re.findall(r"^[> ] \d\d:.*", tmux.screen(), re.M)
    planted = max(i for i, line in enumerate(listed) if re.search(r"rank 1  [23]\d\d\.\d ms", line))
    tmux("send-keys", *["Down"] * planted, "Enter")
    tmux.await_match(r"^Stall +[23]\d\d\.\d ms lost in the delay of tick")
    tmux("send-keys", "NPage", "NPage", "NPage")
    tmux.await_match(r"steered\.c:\d+")
    tmux("send-keys", "Escape")
    tmux.await_match("^PROCESS")
    tmux("resize-window", "-x", 9, "-y", 3)
    tmux.await_match(r"\Acudalat t\n")
    tmux("resize-window", "-x", 130, "-y", 30)
    tmux.await_match(r"^rank 0 +0 ended .*  job, [a-z-]+$")
    tmux("send-keys", "q")
    tmux.await_match("status 0")


def test_rows_that_do_not_fit_and_text_that_would_steer_the_terminal(plain, tmux):
    program = plain.folder / ("é\033[2J%s" + "語" * 20)
    program.write_bytes((plain.standin / "job").read_bytes())
    program.chmod(0o700)
    for rank in range(14):
        plain.run(program, "ticks", 10, RANK=rank)
    tmux.start(plain.tool, "top", plain.trace)
    tmux("resize-window", "-x", 120, "-y", 24)
    tmux.await_match(re.escape(r"é\x1b[2J%s"))
    tmux.await_match("rows 1 to 12 of 14")
    tmux("send-keys", "NPage")
    tmux.await_match("rows 3 to 14 of 14")
    # At one of these widths, the edge falls inside a wide character.
    for width in (100, 101):
        tmux("resize-window", "-x", width, "-y", 24)
        tmux.await_match(r"CAUS\n" if width == 100 else r"CAUSE\n")
        tmux.await_match(r"^PROCESS.*\n(rank \d+ +0 ended .*語\n){12}rows")
    tmux("resize-window", "-x", 40, "-y", 24)
    tmux.await_match("RECUR\n")
    tmux("send-keys", "Right", "Right", "Right")
    tmux.await_match(r"^rank \d+ +0 .*" + re.escape(r"é\x1b[2J%s"))


def test_on_a_plain_terminal(tracer):
    three_stalls(tracer.trace)
    with Top(tracer.tool, "--over", "0", tracer.trace) as top:
        top.await_text(" stall ")
        top.press("\n")
        top.await_text("cannot see")
