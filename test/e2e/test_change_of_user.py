"""A job that is started as root, and becomes a user who cannot write root's trace folder."""

import os
import shutil

import pytest
from attaching import NOBODY
from containers import public_folder
from tracing import Tracer, losses, one_line

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="changing the user needs root")
USER = NOBODY["user"]


@pytest.fixture
def public(build):
    """A tracer whose files the new user can reach, with a TMPDIR for the job."""
    with public_folder() as folder:
        folder.chmod(0o1777)
        yield Tracer(build, folder), {"TMPDIR": folder, "STANDIN_COUNTS": None}


def moved_trace(tracer, result):
    (trace,) = (tracer.folder / f"cudalat-user-{USER}").iterdir()
    assert one_line(result.stderr).endswith(f"the trace goes to {trace}")
    assert "after a change of user" in result.stderr
    assert (trace.stat().st_uid, trace.stat().st_mode & 0o777) == (USER, 0o700)
    return trace


def copy_programs(tracer):
    """To where the new user can load them. Returns the variables that name the copies."""
    for path in [tracer.library, tracer.standin / "job", tracer.standin / "libcuda.so.1"]:
        shutil.copy(path, tracer.folder)
    shutil.copy(tracer.standin / "cupti/libcupti.so.13", tracer.folder)
    return {
        "LD_PRELOAD": f"{tracer.untraced} {tracer.folder}/libcudalat.so",
        "LD_LIBRARY_PATH": tracer.folder,
        "CUDALAT_CUPTI": tracer.folder / "libcupti.so.13",
    }


def drop_in_mid_run(tracer, launches, **options):
    with tracer.start("job", "drops_root", 100, launches, **options) as job:
        tracer.await_paired(100)
        return tracer.finish(job)


def test_a_short_run_ends_in_the_folder_where_it_began(public):
    tracer, options = public
    assert drop_in_mid_run(tracer, 20_000, **options).stderr == ""
    tracer.assert_complete(operations=20_100)


@pytest.mark.parametrize("mode", [0o700, 0o1777], ids=["root's folder", "a folder for all"])
def test_a_long_run_goes_on_in_tmpdir_and_loses_nothing(public, mode):
    tracer, options = public
    tracer.trace.mkdir()
    tracer.trace.chmod(mode)
    result = drop_in_mid_run(tracer, 20_000, CUDALAT_MAX_SIZE="8M", **options)
    second = moved_trace(tracer, result)
    said = " ".join(tracer.cudalat("report", second).stdout.split())
    assert "before the job changed its user" in said and "CUDALAT_MAX_SIZE" not in said
    given_both = tracer.report(second)
    shutil.copytree(second, tracer.trace, dirs_exist_ok=True)
    tracer.assert_complete(operations=20_100)
    joined = tracer.report()
    assert not losses(joined) and len(given_both["processes"]) == 1
    assert all(given_both[key] == joined[key] for key in ("totals", "ledger", "findings"))


def test_a_change_of_the_effective_user_alone_moves_nothing_and_loses_nothing(public):
    tracer, options = public
    with tracer.start("job", "lowers_user", 100, 20_000, CUDALAT_MAX_SIZE="16M", **options) as job:
        tracer.await_paired(100)
        tracer.resume(job)
        tracer.await_paired(20_100)
        assert tracer.finish(job).stderr == ""
    tracer.assert_complete(operations=40_100)
    assert {path.stat().st_uid for path in tracer.trace.rglob("*")} == {0}


@pytest.mark.parametrize("how", ["setuid", "setpriv"])
def test_a_change_before_cuda_starts_moves_the_whole_trace(public, how):
    tracer, options = public
    tracer.trace.mkdir(mode=0o700)
    options |= copy_programs(tracer)
    under = ["setpriv", f"--reuid={USER}", "env"] if how == "setpriv" else []
    result = tracer.run(*under, tracer.folder / "job", "drops_root", 0, 1000, **options)
    tracer.trace = moved_trace(tracer, result)
    tracer.assert_complete(operations=1000)


def test_a_lower_effective_user_before_cuda_starts_records_for_root(public):
    tracer, options = public
    tracer.trace.mkdir(mode=0o700)
    options |= copy_programs(tracer)
    with tracer.start(tracer.folder / "job", "lowers_user", 0, 1000, **options) as job:
        tracer.await_paired(1000)
        assert tracer.finish(job).stderr == ""
    tracer.assert_complete(operations=2000)
