"""Real containers, started by runc from a plain folder that holds glibc, busybox and a job."""

import contextlib
import json
import platform
import re
import secrets
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from paths import BUILD, ROOT

OLD_LIBRARIES = ROOT / ".deps/glibc-2.28/x86_64-conda-linux-gnu/sysroot/lib64"
OLD_STANDIN = BUILD / "glibc-2.28/test/standin"
GLIBC_PARTS = ["ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0"]
GLIBC_PARTS += ["librt.so.1", "libutil.so.1"]
NAMESPACES = {
    "mnt": "mount",
    "pid": "pid",
    "net": "network",
    "ipc": "ipc",
    "uts": "uts",
    "user": "user",
    "cgroup": "cgroup",
}
# This runc cannot make a time namespace, but passes on its own.
RUNC_IN_OTHER_TIME = ["unshare", "--time", "--monotonic", "100000", "--fork", "--kill-child"]
USER, FIRST_HOST_USER = 1000, 100000


@contextlib.contextmanager
def public_folder():
    """Unlike pytest's own, other users can reach it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


def unpack_tarball(folder):
    (tarball,) = BUILD.glob(f"cudalat-*-{platform.machine()}.tar.gz")
    with tarfile.open(tarball) as archive:
        (top,) = {name.split("/")[0] for name in archive.getnames()}
    subprocess.run(["tar", "-xzf", tarball, "-C", folder], check=True)
    return folder / top


def make_root(root, libraries=None, standin=None):
    """Without `libraries`, the root holds nothing but a static busybox."""
    for name in (
        "bin",
        "lib64",
        "job",
        "proc",
        "dev",
        "sys/fs/cgroup",
        "out",
        "opt/cudalat",
        "opt/cupti",
    ):
        (root / name).mkdir(parents=True)
    shutil.copy("/bin/busybox", root / "bin")
    for name in ("sh", "readlink", "sleep"):
        (root / "bin" / name).symlink_to("busybox")
    if not libraries:
        return root
    for name in GLIBC_PARTS:
        real = (libraries / name).resolve()
        shutil.copy(real, root / "lib64")
        if real.name != name:
            (root / "lib64" / name).symlink_to(real.name)
    for name in ("job", "libcuda.so.1"):
        shutil.copy(standin / name, root / "job")
    return root


def host_libraries():
    return Path(re.search(r"/\S+/libc\.so\.6", Path("/proc/self/maps").read_text())[0]).parent


class Container:
    """Has a read-only root, a user without rights and every kind of namespace to itself.

    `mounts` maps folders inside to the host's; only /out can be written. `beside` is a container
    whose processes this one sees, as Kubernetes' debug containers do; its user is root there.
    """

    def __init__(self, attacher, root, command, *, mounts=(), beside=None, **settings):
        self.attacher = attacher
        self.id = settings.pop("id", secrets.token_hex(32))
        self.bundle = root.parent / f"bundle-{self.id}"
        self.runc = ["runc", "--root", root.parent / "runc"]
        # Relative, so that runc makes it below our own cgroup, and removes it.
        cgroup = settings.pop("cgroup", "docker-{}.scope").format(self.id)
        users = [{"containerID": 0, "hostID": FIRST_HOST_USER, "size": 65536}]
        variables = {"PATH": "/bin", "LD_LIBRARY_PATH": "/lib64:/job"}
        variables |= settings
        rights = ["CAP_SYS_PTRACE", "CAP_DAC_OVERRIDE"] if beside else []
        namespaces = {name: {"type": kind} for name, kind in NAMESPACES.items()}
        for name in ("pid", "user") if beside else ():
            namespaces[name]["path"] = f"/proc/{beside.pid}/ns/{name}"
        self.config = {
            "ociVersion": "1.0.2",
            "root": {"path": str(root), "readonly": True},
            "hostname": self.id[:12],
            "process": {
                "args": [str(word) for word in command],
                "cwd": "/",
                "env": [f"{name}={value}" for name, value in variables.items()],
                "user": dict.fromkeys(["uid", "gid"], 0 if beside else USER),
                "capabilities": dict.fromkeys(["bounding", "effective", "permitted"], rights),
                "noNewPrivileges": True,
            },
            "mounts": [
                {"destination": "/proc", "type": "proc", "source": "proc"},
                {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
                {"destination": "/sys/fs/cgroup", "type": "cgroup", "options": ["ro"]},
            ]
            + [
                {
                    "destination": inside,
                    "source": str(outside),
                    "options": ["bind", "rw" if inside == "/out" else "ro"],
                }
                for inside, outside in dict(mounts).items()
            ],
            "linux": {
                "cgroupsPath": cgroup,
                "namespaces": list(namespaces.values()),
                "uidMappings": users,
                "gidMappings": users,
            },
        }

    def start(self, *words):
        return self.attacher.start(*words, LD_PRELOAD=None, LD_LIBRARY_PATH=None)

    @contextlib.contextmanager
    def running(self):
        """Yields runc, whose input and output are the container's."""
        self.bundle.mkdir()
        (self.bundle / "config.json").write_text(json.dumps(self.config))
        command = [*RUNC_IN_OTHER_TIME, *self.runc, "run", "--bundle", self.bundle, self.id]
        with self.start(*command) as process:
            try:
                yield process
            finally:
                subprocess.run([*self.runc, "delete", "--force", self.id], capture_output=True)

    def run(self, status=0):
        with self.running() as process:
            return self.attacher.finish(process, status)

    def limit_cpu(self, quota_us):
        """For each 100 ms; -1 is no limit."""
        limit = ["--cpu-period=100000", f"--cpu-quota={quota_us}"]
        subprocess.run([*self.runc, "update", *limit, self.id], check=True)

    def throttled_periods(self):
        stats = json.loads(subprocess.check_output([*self.runc, "events", "--stats", self.id]))
        return stats["data"]["cpu"]["throttling"].get("throttledPeriods", 0)

    def also(self, *command):
        """Starts another process in it."""
        return self.start(*self.runc, "exec", self.id, *command)

    @property
    def pid(self):
        return json.loads(subprocess.check_output([*self.runc, "state", self.id]))["pid"]
