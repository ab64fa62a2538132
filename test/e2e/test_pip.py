"""The wheel, and an install from a git URL, each in a fresh environment outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import containers
import pytest
import watching
from attaching import BRIEFLY, Attacher, expect
from findings import MARK, Findings
from paths import BUILD, ROOT
from test_containers import SERVE, tarball  # noqa: F401
from test_python import installed

JOB = ROOT / "test/elsewhere/marked.py"
OUTSIDE_MAKE = {name: value for name, value in os.environ.items() if "MAKE" not in name}
UNTRACED = {"LD_PRELOAD": None, "CUDALAT_OUTPUT": None}


def pip_install(folder, *what, **variables):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    command = [folder / "bin/pip", "install", "-q", *what]
    subprocess.run(command, check=True, cwd=folder, env=OUTSIDE_MAKE | variables)
    return folder


@pytest.fixture(scope="module")
def wheel():
    if not shutil.which("micromamba") or os.uname().machine != "x86_64":
        pytest.skip("the wheel is built on x86-64, with micromamba")
    (path,) = BUILD.glob("cudalat-*.whl")
    return path


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return pip_install(tmp_path_factory.mktemp("from") / "a wheel", "--no-index", wheel)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    # Packagers build with -flto. Cut by file, it puts assembly apart from its users, as it may.
    flags = "-O0 -flto -flto-partition=1to1"
    return pip_install(tmp_path_factory.mktemp("git"), f"git+{ROOT.as_uri()}", CFLAGS=flags)


def user_of(environment, folder):
    user = Attacher(BUILD, folder)
    user.tool = environment / "bin/cudalat"
    user.python = environment / "bin/python"
    return user


@pytest.fixture(params=["from_wheel", "from_git"])
def user(request, tmp_path):
    return user_of(request.getfixturevalue(request.param), tmp_path)


@pytest.fixture
def wheel_user(from_wheel, tmp_path):
    return user_of(from_wheel, tmp_path)


def assert_marked(report):
    assert report["totals"]["paired"] == 100
    assert (report["loop"]["series"], report["loop"]["inferred"]) == ("größe", False)
    # A long name is cut between characters.
    assert "a" + "核" * 39 in [series["name"] for series in report["steps"]]
    assert report["ledger"]["waiting_ns"] >= 50_000_000
    slow = {step["number"]: step["duration_ns"] for step in report["slow_steps"]}
    assert slow[70] >= 200_000_000


def test_a_job_with_marks_is_recorded_and_reported(user):
    command = [user.tool, "run", "-o", user.trace, "--", user.python, JOB]
    assert "100 GPU operations, all paired" in " ".join(
        user.run(*command, **UNTRACED).stdout.split()
    )
    script = "import cudalat, json, sys; print(json.dumps(cudalat.report(sys.argv[1])))"
    report = json.loads(user.run(user.python, "-c", script, user.trace, **UNTRACED).stdout)
    assert report == user.report()
    assert_marked(report)
    marks = [(mark.kind, mark.id, mark.text) for mark in Findings(user).all("mark")]
    assert marks[:3] == [(MARK.step, 0, "größe"), (MARK.push, 0, "forward"), (MARK.pop, 0, "")]
    assert [text for _, _, text in marks[-7:]] == [
        r"not UTF-8: \udcff",
        "7",
        "no number: None",
        "no number: -1",
        "no number: Unreadable",
        "fails",
        "",
    ]
    assert [kind for kind, _, _ in marks if kind > MARK.step] == [6, 7, 8]


def test_untraced_marks_load_and_write_nothing(wheel_user):
    script = f"exec(open({str(JOB)!r}).read()); print(open('/proc/self/maps').read())"
    printed = wheel_user.run(wheel_user.python, "-c", script, LD_PRELOAD=None).stdout
    assert printed.startswith("raised") and "libcudalat" not in printed
    assert not wheel_user.trace.exists()


def test_a_bad_trace_raises_the_tools_message(wheel_user):
    script = "import cudalat; cudalat.report('--absent')"
    printed = wheel_user.run(wheel_user.python, "-c", script, status=1, **UNTRACED).stderr
    assert re.search(r"cudalat\.Error: cudalat: .*--absent.*No such file", printed)


def test_a_job_is_not_started_for_a_sink_that_the_wheel_lacks(wheel_user):
    result = wheel_user.cudalat("run", "--sink", "lttng", "--", "echo", "ran", status=2)
    assert "cannot record to LTTng" in result.stderr and not result.stdout


def test_the_job_inherits_nothing_from_pythons_start(wheel_user):
    def seen(*tool):
        command = [*tool, "sh", "-c", "grep SigIgn /proc/self/status; echo ${LC_CTYPE-}; exit 3"]
        locale = dict.fromkeys(["LANG", "LC_ALL", "LC_CTYPE"])
        return wheel_user.run(*command, status=3, **UNTRACED, **locale).stdout

    assert seen(wheel_user.python, "-m", "cudalat", "run", "--no-report", "--") == seen()


def test_the_library_that_the_tool_names_can_be_preloaded(user):
    printed = user.cudalat("--library")
    library = Path(printed.stdout.strip())
    assert ("LD_PRELOAD cannot hold" in printed.stderr) == (" " in str(library))
    (user.folder / "lib").symlink_to(library.parent)
    user.run(user.python, JOB, LD_PRELOAD=user.folder / "lib" / library.name)
    assert_marked(user.report())


def test_the_live_views_work_on_the_wheels_libraries(wheel_user):
    user = wheel_user
    user.run("job", "ticks", 10)
    with watching.Watch(user.tool, user.trace) as watch:
        watch.await_event("started")
        assert "cudalat_gpu_seconds_total" in watch.page()
        loaded = set(re.findall(r"/.*\.so.*", Path(f"/proc/{watch.process.pid}/maps").read_text()))
    foreign = {Path(path).name for path in loaded if "/cudalat/libexec/" not in path}
    assert foreign <= {*containers.GLIBC_PARTS}

    with watching.Top(user.tool, user.trace) as top:
        top.await_text("ended")


def test_the_manual_is_found_from_the_path(from_wheel):
    environment = {"PATH": f"{from_wheel}/bin:/usr/bin:/bin"}
    assert "--max-size" in subprocess.check_output(
        ["man", "cudalat-run"], env=environment, text=True
    )


def test_auditwheel_accepts_the_wheel(wheel):
    command = [ROOT / ".deps/venv/bin/auditwheel", "show", wheel]
    verdict = " ".join(subprocess.check_output(command, text=True).split())
    assert int(re.search(r'platform tag: "manylinux_2_(\d+)_x86_64"', verdict)[1]) <= 28
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")


def test_each_bundled_library_is_credited_and_cupti_is_only_an_extra(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        sources = archive.read("cudalat/share/doc/cudalat/licences/SOURCES").decode()
        metadata = archive.read(next(name for name in names if "METADATA" in name)).decode()
        libraries = [name for name in names if re.search(r"\.so\b", name)]
        assert not [name for name in libraries if b".deps/" in archive.read(name)]
    credited = {line.split()[0] for line in sources.splitlines()}
    assert {Path(name).name for name in libraries} - credited == {"libcudalat.so"}
    assert all("extra ==" in line for line in re.findall("Requires-Dist.*", metadata))


def test_on_glibc_2_28_with_no_other_library(wheel, tarball):  # noqa: F811
    """The tarball's fixture skips this where containers cannot be started."""
    with containers.public_folder() as folder:
        user = Attacher(BUILD, folder)
        root = containers.make_root(
            folder / "root", containers.OLD_LIBRARIES, containers.OLD_STANDIN
        )
        # Where the extra would put it.
        shutil.copytree(containers.OLD_STANDIN / "cupti", root / "opt/cudalat/nvidia/cu13/lib")
        shutil.copy(JOB, root / "job")
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--target"]
        subprocess.run([*pip, root / "opt/cudalat", wheel], check=True)
        subprocess.run(["tar", "-C", root, "-xf", ROOT / "test/lttng/traces.tar.xz"], check=True)
        subprocess.run(["chmod", "-R", "a+rX", root], check=True)
        (root / "python").mkdir()
        mounts = {"/out": folder, "/python": installed("3.9").parents[1]}

        def cudalat(*words):
            command = ["/python/bin/python", "-m", "cudalat", *words]
            variables = {"PYTHONPATH": "/opt/cudalat", "TMPDIR": "/out"}
            return (
                containers.Container(user, root, command, mounts=mounts, **variables).run().stdout
            )

        cudalat("run", "-o", "/out/trace", "--", "/python/bin/python", "/job/marked.py")
        report = json.loads(cudalat("report", "--json", "/out/trace"))
        assert_marked(report)
        assert "stacks" not in [spot["what"] for spot in report["processes"][0]["cannot_see"]]
        assert json.loads(cudalat("report", "--json", "/ctf-1.8"))["totals"]["paired"] == 100

        shutil.rmtree(user.trace)
        user.tool = root / "opt/cudalat/cudalat/bin/cudalat"
        server = containers.Container(user, root, SERVE)
        with server.running() as job:
            expect(job, "ready")
            user.attach(server.pid, *BRIEFLY, CUDALAT_CUPTI=None)
            assert "/memfd:libcupti.so" in Path(f"/proc/{server.pid}/maps").read_text()
            user.assert_intact(job)


@pytest.fixture
def framework(plain):
    """Runs a scenario of frameworks.py, and returns its marks."""
    python = os.environ.get("CUDALAT_TEST_FRAMEWORKS")
    if not python:
        pytest.skip("CUDALAT_TEST_FRAMEWORKS names no Python that has Lightning and transformers")

    def run(*scenario):
        script = ROOT / "test/elsewhere/frameworks.py"
        plain.run(python, script, *scenario, PYTHONPATH=ROOT / "tools/python")
        return Findings(plain).all("mark")

    return run


@pytest.mark.parametrize("package", ["lightning", "pytorch_lightning", "transformers"])
def test_callbacks_mark_the_steps(framework, package):
    assert [mark.id for mark in framework("train", package) if mark.text == "train"] == [*range(6)]


def test_marks_leave_torch_compiles_graph_whole(framework):
    kinds = [mark.kind for mark in framework("compiled")]
    assert kinds.count(MARK.push) == kinds.count(MARK.pop) >= 12
