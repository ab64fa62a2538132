"""Attaching to real containers, from outside and inside, and starting in one."""

import contextlib
import os
import secrets
import shutil
import subprocess
from pathlib import Path

import containers
import pytest
from attaching import BRIEFLY, X86_ONLY, Attacher, await_true, expect, is_dormant, tell
from containers import Container, public_folder
from paths import BUILD

pytestmark = X86_ONLY

SERVE = ["/job/job", "serve", 1]
KINDS = ["injected", "off"]
TOOL = "/opt/cudalat/bin/cudalat"
PRELOADED = {"LD_PRELOAD": "/opt/cudalat/lib/libcudalat.so"}
DORMANT = PRELOADED | {"CUDALAT_MODE": "off"}


def skip_without_containers():
    if os.geteuid() != 0 or not shutil.which("runc"):
        pytest.skip("containers with users and cgroups of their own need root and runc")
    with public_folder() as folder:
        root = containers.make_root(folder / "root")
        with Container(Attacher(BUILD, folder), root, ["sleep", 0]).running() as runc:
            complaint = runc.communicate()[1]
        if runc.returncode:
            pytest.skip(f"this machine cannot start a container: {complaint.strip()}")


@pytest.fixture(scope="module")
def tarball():
    """The unpacked tarball, where containers can be started."""
    skip_without_containers()
    with public_folder() as folder:
        yield containers.unpack_tarball(folder)


class Machine:
    """A host that has the tarball and a CUPTI, and an image that has neither."""

    def __init__(self, folder, tarball, old_glibc):
        self.attacher = Attacher(BUILD, folder)
        self.attacher.tool = tarball / "bin/cudalat"
        self.standin = containers.OLD_STANDIN if old_glibc else self.attacher.standin
        libraries = containers.OLD_LIBRARIES if old_glibc else containers.host_libraries()
        self.root = containers.make_root(folder / "root", libraries, self.standin)
        self.cupti = folder / "cupti"
        self.cupti.mkdir()
        shutil.copy(self.standin / "cupti/libcupti.so.13", self.cupti)
        # The tool finds that CUPTI by itself.
        self.host = {"CUDALAT_CUPTI": None, "LD_LIBRARY_PATH": self.cupti}
        self.folder_mount = {"/opt/cudalat": tarball}
        self.all_mounts = self.folder_mount | {"/opt/cupti": self.cupti, "/out": folder}

    def options_for(self, kind):
        return {"mounts": self.folder_mount, **DORMANT} if kind == "off" else {}

    def container(self, command, **options):
        return Container(self.attacher, self.root, command, **options)

    @contextlib.contextmanager
    def serving(self, **options):
        """A container with a busy job, which must end unharmed."""
        container = self.container(SERVE, **options)
        with container.running() as container.job:
            expect(container.job, "ready")
            yield container
            self.attacher.assert_intact(container.job)

    def record_stall(self, container, *options):
        with self.attacher.attached(
            "--container", container.id[:12], *options, **self.host
        ) as tool:
            tell(container.job, "s", "stalled")
        return tool.result.stdout

    def stall_explained(self):
        stall = self.attacher.assert_stall_named()
        return self.attacher.cudalat("explain", stall["id"], self.attacher.trace).stdout


@pytest.fixture
def machine(request, tarball):
    old_glibc = getattr(request, "param", None) == "glibc 2.28"
    if old_glibc and not containers.OLD_STANDIN.is_dir():
        pytest.skip("glibc 2.28 comes from conda-forge, and micromamba is not installed")
    with public_folder() as folder:
        yield Machine(folder, tarball, old_glibc)


both_glibcs = pytest.mark.parametrize("machine", ["own glibc", "glibc 2.28"], indirect=True)


def assert_isolated(pid):
    for name in [*containers.NAMESPACES, "time"]:
        assert os.readlink(f"/proc/{pid}/ns/{name}") != os.readlink(f"/proc/self/ns/{name}")
    assert os.stat(f"/proc/{pid}").st_uid == containers.FIRST_HOST_USER + containers.USER
    assert os.statvfs(f"/proc/{pid}/root").f_flag & os.ST_RDONLY


@both_glibcs
@pytest.mark.parametrize("kind", KINDS)
def test_attach_from_the_host(machine, kind):
    with machine.serving(**machine.options_for(kind)) as container:
        host_pid = container.pid
        assert_isolated(host_pid)
        printed = machine.record_stall(container)
        assert "/memfd:libcupti.so" in Path(f"/proc/{host_pid}/maps").read_text()
    shutil.rmtree(machine.root)

    assert f"pid 1 in {container.id[:12]} (host pid {host_pid})" in printed
    (process,) = machine.attacher.report()["processes"]
    assert (process["container"], process["pid"]) == (container.id, 1)
    assert "launch_stalled() attach.c:" in machine.stall_explained()


@both_glibcs
def test_start_with_one_mounted_folder(machine):
    output = {"CUDALAT_OUTPUT": "/out/trace", "CUDALAT_CUPTI": "/opt/cupti/libcupti.so.13"}
    with machine.serving(mounts=machine.all_mounts, **PRELOADED, **output) as container:
        tell(container.job, "s", "stalled")
    totals = machine.attacher.report()["totals"]
    assert totals["paired"] == totals["operations"]
    # The stack is taken by the tarball's libunwind.
    assert "job+0x" in machine.stall_explained()


def record_from_inside(machine, tool, job):
    assert tool.stderr.readline().startswith("cudalat: recording 1 process")
    tell(job, "s", "stalled")
    machine.attacher.assert_intact(job)
    assert "queue-full" in machine.attacher.finish(tool).stdout


@both_glibcs
def test_attach_from_inside_needs_no_rights(machine):
    cupti = {"CUDALAT_CUPTI": "/opt/cupti/libcupti.so.13"}
    idle = machine.container(["sh", "-c", "echo ready; read line"], mounts=machine.all_mounts)
    settings = [f"{name}={value}" for name, value in (DORMANT | cupti).items()]
    with idle.running() as shell:
        expect(shell, "ready")
        script = f"echo $$; {' '.join(settings)} exec /job/job serve 1"
        with idle.also("sh", "-c", script) as job:
            pid = job.stdout.readline().strip()
            expect(job, "ready")
            with idle.also(TOOL, "attach", pid, "-o", "/out/trace") as tool:
                record_from_inside(machine, tool, job)


def debug_container(machine, beside, *options, **settings):
    """Its image holds no library at all."""
    root = machine.root.with_name("debug-root")
    if not root.exists():
        containers.make_root(root)
    command = [TOOL, "attach", 1, "-o", "/out/trace", *options]
    mounts = machine.all_mounts
    return Container(machine.attacher, root, command, mounts=mounts, beside=beside, **settings)


@both_glibcs
def test_attach_from_a_debug_container(machine):
    with machine.serving() as container:
        refusal = debug_container(machine, container).run(status=2).stderr
        assert "CUPTI was not found; pip install" in refusal
        debug = debug_container(machine, container, "-d", "1s", LD_LIBRARY_PATH="/opt/cupti")
        assert "GPU operations" in debug.run().stdout
    assert machine.attacher.report()["totals"]["paired"] > 0
    assert list(machine.attacher.trace.glob("*/modules/*"))


def test_the_containers_cpu_quota_is_named(machine):
    with machine.serving() as container:
        container.limit_cpu(100_000)
        with machine.attacher.attached("--container", container.id, **machine.host):
            container.limit_cpu(1000)
            await_true(lambda: container.throttled_periods() >= 5)
            container.limit_cpu(-1)
    assert "cpu-throttled" in [row["cause"] for row in machine.attacher.report()["causes"]]


@pytest.mark.parametrize("kind", KINDS)
def test_the_job_runs_on_when_cudalat_is_killed(machine, kind):
    with machine.serving(**machine.options_for(kind)) as container:
        with machine.attacher.attached("--container", container.id, **machine.host) as tool:
            await_true(lambda: not is_dormant(container.pid))
            tool.kill()
            tool.wait()
        await_true(lambda: is_dormant(container.pid))
        shutil.rmtree(machine.attacher.trace)
        machine.record_stall(container, "--force")
    machine.attacher.assert_stall_named()


def test_with_no_cupti_anywhere_a_dormant_library_gives_the_hosts_side(machine):
    with machine.serving(**machine.options_for("off")) as container:
        debug_container(machine, container, "-d", "300ms").run()
    assert "CUPTI was not found" in machine.attacher.text()
    assert machine.attacher.apis()["cuLaunchKernel"] > 0


def test_two_containers_are_told_apart(machine):
    with machine.serving() as first, machine.serving(STANDIN_FIRST_GPU=1) as second:
        for container in (first, second):
            machine.record_stall(container)
        host_pids = first.pid, second.pid
    text = machine.attacher.text()
    assert f"pid 1 in {first.id[:12]} 0 a0a0a0a0" in text
    assert f"pid 1 in {second.id[:12]} 0 a1a1a1a1" in text
    assert {p["host_pid"] for p in machine.attacher.report()["processes"]} == set(host_pids)


def test_all_that_use_cuda_and_no_others(machine):
    with (
        machine.serving() as container,
        machine.serving(),
        container.also(*SERVE) as second,
        container.also("sh", "-c", "echo ready; read line") as shell,
    ):
        expect(second, "ready")
        expect(shell, "ready")
        result = machine.attacher.attach("--container", container.id, *BRIEFLY, **machine.host)
        machine.attacher.assert_intact(second)
    assert result.stderr.startswith("cudalat: recording 2 processes")
    assert len(list(machine.attacher.trace.iterdir())) == 2


@pytest.mark.parametrize(
    ("cgroup", "scheme"),
    [
        ("{}", "docker://"),
        ("cri-containerd-{}.scope", "containerd://"),
        ("kubepods-pod1.slice:cri-containerd:{}", ""),
        ("crio-{}.scope", "cri-o://"),
        ("libpod-{}.scope", ""),
    ],
)
def test_each_engines_name_for_the_cgroup(machine, cgroup, scheme):
    with machine.serving(cgroup=cgroup) as container:
        name = scheme + container.id[:8]
        machine.attacher.attach("--container", name, *BRIEFLY, **machine.host)


def test_an_ambiguous_id_and_a_container_without_cuda(machine):
    shared = secrets.token_hex(30)
    with contextlib.ExitStack() as running:
        for ending in ("0000", "1111"):
            idle = machine.container(["sh", "-c", "echo ready; read line"], id=shared + ending)
            expect(running.enter_context(idle.running()), "ready")
        assert "give more of the id" in machine.attacher.refusal("--container", shared)
        assert "none of its processes" in machine.attacher.refusal("--container", shared + "0")


def build_id_of(path):
    notes = subprocess.check_output(["readelf", "-n", path], text=True)
    return notes.split("Build ID: ")[1].split()[0]


@pytest.mark.parametrize("link", ["within", "absolute", "relative", "folder", "magic", "fifo"])
def test_links_are_not_followed_out_of_the_root(machine, link):
    """The program is swapped for a link to the very same program, on the host or inside."""
    program, outside = machine.root / "job/job", machine.standin / "job"
    targets = {
        "within": "/job/moved",
        "absolute": outside,
        "relative": "../" * 30 + str(outside),
        "magic": f"/proc/1/root/../..{outside}",
    }
    with machine.serving() as container:
        shutil.copy(program, machine.root / "job/moved")
        program.unlink()
        if link == "folder":
            shutil.rmtree(program.parent)
            program.parent.symlink_to(outside.parent)
        elif link == "fifo":
            os.mkfifo(program)
        else:
            program.symlink_to(targets[link])
        machine.record_stall(container)
    kept = {path.name for path in machine.attacher.trace.glob("*/modules/*")}
    assert kept and (build_id_of(outside) in kept) == (link == "within")


def test_only_what_names_the_frames_is_kept(machine, tmp_path):
    program = machine.root / "job/job"
    (tmp_path / "link").write_bytes(b"elsewhere.debug\0" + bytes(20))
    (tmp_path / "ballast").write_bytes(bytes(4 << 20))
    extras = {".gnu_debugaltlink": "link", ".gnu_debuglink": "link", ".debug_macro": "ballast"}
    options = [f"--add-section={name}={tmp_path / file}" for name, file in extras.items()]
    subprocess.run(["objcopy", *options, program], check=True)
    with machine.serving() as container:
        machine.record_stall(container)
    (kept,) = machine.attacher.trace.glob(f"*/modules/{build_id_of(program)}")
    contents = subprocess.check_output(["readelf", "-W", "--sections", "--syms", kept], text=True)
    assert "launch_stalled" in contents and "sleep_in_handler" not in contents
    assert ".debug_line" in contents and not [name for name in extras if name in contents]
    assert kept.stat().st_size < (machine.standin / "job").stat().st_size
