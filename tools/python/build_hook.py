"""Puts the tree of `make install` into the Python package."""

import os
import platform
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("cudalat cannot be installed as editable: leave out -e")
        # `make wheel` brings a tree that runs anywhere; pip's own build is for this machine.
        portable = os.environ.get("CUDALAT_MANYLINUX_TREE")
        tree = Path(portable) if portable else self.compile()
        system = "manylinux_2_28" if portable else "linux"
        build_data["tag"] = f"py3-none-{system}_{platform.machine()}"
        build_data["pure_python"] = False
        build_data["force_include"][str(tree)] = "cudalat"
        # Where man and bash look, given the environment's bin on the PATH.
        for folder in ("share/man", "share/bash-completion"):
            build_data["shared_data"][str(tree / folder)] = folder

    def compile(self) -> Path:
        self.scratch = tempfile.TemporaryDirectory()
        tree = Path(self.scratch.name, "tree")
        headers = distribution("nvidia-cuda-cupti").locate_file("nvidia/cu13")
        environment = os.environ | {"CUDA_HOME": str(headers), "INSTALL_MISSING": "no"}
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        folders = [f"BUILD={self.scratch.name}/build", f"PREFIX={tree}", "DESTDIR="]
        # Set-up comes first, since make itself may be among what is missing.
        for command in ([".ci/setup", "build"], ["make", jobs, "install", *folders]):
            if subprocess.run(command, cwd=self.root, env=environment).returncode:
                sys.exit("cudalat could not be built from source; the reason is above")
        return tree
