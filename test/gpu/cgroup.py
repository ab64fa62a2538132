"""A CPU quota for one job: a child of our own cgroup, removed afterwards."""

import contextlib
import os
from pathlib import Path

import pytest

QUOTA_US, PERIOD_US = 30_000, 20_000
MOUNT = Path("/sys/fs/cgroup")


def own_cgroup():
    """Our cgroup's folder in the hierarchy that has the CPU controller, and whether that is v2."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    paths = {name: path.lstrip("/") for _, names, path in lines for name in names.split(",")}
    mount, path = (MOUNT / "cpu", paths["cpu"]) if "cpu" in paths else (MOUNT, paths.get("", ""))
    # A container may have its own cgroup mounted as the root.
    folder = mount / path if (mount / path).is_dir() else mount
    if not (folder / "cgroup.procs").exists():
        raise FileNotFoundError(f"no cgroup is mounted at {mount}")
    return folder, "cpu" not in paths


def make_child(undo):
    parent, is_v2 = own_cgroup()
    control = parent / "cgroup.subtree_control"
    if is_v2 and "cpu" not in control.read_text().split():
        control.write_text("+cpu")
        undo.callback(control.write_text, "-cpu")
    child = parent / f"cudalat-test-{os.getpid()}"
    child.mkdir()
    undo.callback(child.rmdir)
    if is_v2:
        if (parent / "cgroup.type").exists():
            # Below the root, a cgroup that holds processes can only have threaded children.
            (child / "cgroup.type").write_text("threaded")
        (child / "cpu.max").write_text(f"{QUOTA_US} {PERIOD_US}")
    else:
        (child / "cpu.cfs_period_us").write_text(str(PERIOD_US))
        (child / "cpu.cfs_quota_us").write_text(str(QUOTA_US))
    return child


@contextlib.contextmanager
def cpu_quota():
    """Yields the words that put a command under the quota. Skips the test where it cannot."""
    with contextlib.ExitStack() as undo:
        try:
            child = make_child(undo)
        except OSError as error:
            pytest.skip(f"cannot make a cgroup with a CPU quota: {error}")
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', child / "cgroup.procs"]
