"""The tarball, and `make install`, each do the main job outside the checkout."""

import os
import re
import shutil
import subprocess

import pytest
from attaching import BRIEFLY, X86_ONLY, Attacher
from containers import unpack_tarball
from paths import BUILD, ROOT


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def make(*words, **variables):
    alone = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    command = ["make", "-C", ROOT, "--no-print-directory", f"BUILD={BUILD}", *words]
    return subprocess.run(command, env=alone | variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Staged with DESTDIR, whose ~ no shell has expanded."""
    home = tmp_path_factory.mktemp("home")
    result = make("install", "DESTDIR=~/stage", "PREFIX=/usr", HOME=str(home))
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    return home / "stage/usr"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    return unpack_tarball(folder).rename(folder / "moved here")


@pytest.fixture(params=["installed", "unpacked"])
def prefix(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def user(prefix, tmp_path):
    """Has the tool through a link, as in a folder on the path."""
    user = Attacher(BUILD, tmp_path)
    user.tool = tmp_path / "cudalat"
    user.tool.symlink_to(prefix / "bin/cudalat")
    return user


def test_run_and_report(user):
    command = [user.tool, "run", "-o", user.trace, "--", user.standin / "job", "ticks", 500]
    result = user.run(*command, LD_PRELOAD=None, CUDALAT_OUTPUT=None)
    assert "500 GPU operations, all paired" in result.stdout + result.stderr
    user.assert_complete(500)


@X86_ONLY
def test_attach(user):
    with user.job("injected", "serve", 1) as job:
        user.attach(job.pid, *BRIEFLY)
        user.assert_intact(job)


def test_nothing_leads_back_to_the_checkout_and_cupti_is_not_there(prefix):
    for path in [prefix / "bin/cudalat", *prefix.glob("lib*/**/*")]:
        assert "cupti" not in path.name
        headers = subprocess.run(["objdump", "-p", path], capture_output=True, text=True).stdout
        assert not [line for line in headers.splitlines() if "PATH" in line and str(ROOT) in line]


def test_pkg_config_finds_the_header_and_the_library(installed, tmp_path):
    asking = {"env": os.environ | {"PKG_CONFIG_PATH": str(installed / "lib/pkgconfig")}}
    flags = output_of("pkg-config", "--cflags", "cudalat", **asking).split()
    source = "#include <cudalat/mark.h>\nint main(void) { return 0; }"
    output_of("cc", *flags, "-xc", "-", "-o", tmp_path / "program", input=source)
    library = output_of("pkg-config", "--variable=preload", "cudalat", **asking).strip()
    assert os.path.samefile(library, installed / "lib/libcudalat.so")


def complete(prefix, *words):
    script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _cudalat "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions/cudalat"
    return output_of("bash", "-c", script, completion, prefix / "bin/cudalat", *words).split()


def test_completion(prefix):
    assert complete(prefix, "at") == ["attach"]
    assert complete(prefix, "attach", "--con") == ["--container"]
    assert complete(prefix, "attach", "--mode", "") == ["full", "calls"]


def test_every_verb_has_a_man_page(prefix):
    verbs = [word for word in complete(prefix, "") if not word.startswith("-")]
    assert "attach" in verbs
    for verb in verbs:
        page = output_of("man", "-M", prefix / "share/man", f"cudalat-{verb}")
        assert f"cudalat {verb}" in page


def test_the_installed_manual_has_all_that_it_links_to(installed):
    links = [
        page.parent / name
        for page in installed.glob("share/doc/cudalat/**/*.md")
        for name in re.findall(r"\]\(([^)#]+)", page.read_text())
    ]
    assert links and [link for link in links if not link.exists()] == []


def test_the_demo_names_its_stalls_with_or_without_a_gpu():
    printed = make("demo").stdout
    assert "8,007 GPU operations, all paired" in printed and "gpu-busy" in printed


@pytest.fixture
def bare_machine(tmp_path):
    """The variables of a user without sudo, on a machine that lacks two of the tool's packages."""
    programs = {
        "id": "echo 1000",
        "dpkg-query": 'case $4 in libyajl-dev | libdw-dev) exit 1 ;; esac; echo "ok installed"',
        "pkg-config": "exit 1",
        "apt-get": "echo installs; exit 1",
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    for name in ("make", "dirname", "basename", "grep", "find", "uname", "env"):
        (tmp_path / name).symlink_to(shutil.which(name))
    return {"PATH": str(tmp_path)}


def test_without_sudo_the_missing_packages_are_named(bare_machine):
    result = make("setup", **bare_machine)
    assert result.returncode and "apt-get install libdw-dev libyajl-dev\n" in result.stderr
    assert "sudo" not in result.stderr and not result.stdout
    assert make("setup-library", **bare_machine).returncode == 0
    plan = make("-n", "-B", "library").stdout
    assert "setup library" in plan and "setup build" not in plan


def test_pips_build_installs_no_package_even_as_root(bare_machine, tmp_path):
    (tmp_path / "id").write_text("#!/bin/sh\necho 0\n")
    assert "installs" in make("setup", **bare_machine).stdout
    assert "installs" not in make("setup", INSTALL_MISSING="no", **bare_machine).stdout
