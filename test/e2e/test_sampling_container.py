"""Sampling with no rights, in a container with a seccomp filter like Docker's."""

import os
import shutil

import containers
import pytest
from attaching import X86_ONLY, Attacher
from paths import BUILD
from samples import SENSE, Samples, windows
from test_containers import skip_without_containers

pytestmark = [X86_ONLY, pytest.mark.alone]

# What Docker's default profile refuses or has refused, of the calls that a profiler might make.
REFUSED = "ptrace process_vm_readv perf_event_open bpf kcmp pidfd_getfd unshare setns userfaultfd"
PROFILE = {
    "defaultAction": "SCMP_ACT_ALLOW",
    "syscalls": [{"names": REFUSED.split(), "action": "SCMP_ACT_ERRNO"}],
}


def test_in_a_container(plain):
    skip_without_containers()
    with containers.public_folder() as folder:
        root = containers.make_root(folder / "root", containers.host_libraries(), plain.standin)
        for path in plain.library, plain.standin / "sample-job":
            shutil.copy(path, root / "job")
        (folder / "out").mkdir()
        os.chmod(folder / "out", 0o777)
        container = containers.Container(
            Attacher(BUILD, folder),
            root,
            ["/job/sample-job", "short_stalls", 5],
            mounts={"/out": folder / "out"},
            LD_PRELOAD="/job/libcudalat.so",
            CUDALAT_OUTPUT="/out/trace",
            CUDALAT_MODE="calls",
        )
        container.config["linux"]["seccomp"] = PROFILE
        stalls = windows(container.run().stdout)
        shutil.copytree(folder / "out/trace", plain.trace)
    found = Samples(plain)
    found.paths = {
        number: path.replace("/job", str(plain.standin)) for number, path in found.paths.items()
    }
    assert "seccomp" not in (found.obstacle(SENSE.running_stacks) or "")
    whole_run = stalls[0][1][0], stalls[-1][1][1]
    found.assert_placed({"sleeps": whole_run, "computes": whole_run})
