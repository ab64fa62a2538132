"""The library's hook tests again, on its aarch64 build under qemu-user."""

import pytest
import test_library_hooks as hooks
from attaching import X86_ONLY
from paths import BUILD
from tracing import Tracer

pytestmark = X86_ONLY

test_every_call_by_every_route = hooks.test_every_call_by_every_route
test_shared_runtime_calls_keep_their_names = hooks.test_shared_runtime_calls_keep_their_names
test_static_runtime_is_seen_in_the_driver = hooks.test_static_runtime_is_seen_in_the_driver
test_each_plugin_reaches_its_runtime = hooks.test_each_plugin_reaches_the_runtime_that_it_linked
test_errno_dlerror_and_error_codes_are_kept = hooks.test_errno_dlerror_and_error_codes_are_kept
test_a_process_without_cuda_cannot_tell = hooks.test_a_process_without_cuda_cannot_tell
test_beside_a_second_preload = hooks.test_beside_a_second_preload
test_needs_only_glibc_2_28 = hooks.test_needs_only_glibc_2_28


class Emulated(Tracer):
    """Jobs and library are aarch64's; the tool is this machine's."""

    def __init__(self, folder):
        super().__init__(BUILD / "aarch64", folder)
        self.tool = BUILD / "bin/cudalat"

    def start(self, program, *arguments, **options):
        # For the job's loader alone, not for qemu's.
        preload = options.pop("LD_PRELOAD", self.preload)
        qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E", f"LD_PRELOAD={preload}"]
        return super().start(*qemu, self.standin / program, *arguments, LD_PRELOAD=None, **options)


@pytest.fixture
def tracer(tmp_path):
    return Emulated(tmp_path)


@pytest.fixture
def plain(tracer):
    return tracer
