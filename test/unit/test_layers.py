"""The check that `make lint` makes of which folder includes which."""

import subprocess
import sys

import pytest
from paths import ROOT


@pytest.mark.parametrize(
    ("source", "include", "header", "is_allowed"),
    [
        ("libcudalat/drain/a.c", "record/b.h", "libcudalat/record/b.h", True),
        ("libcudalat/record/a.c", "drain/b.h", "libcudalat/drain/b.h", False),
        ("libcudalat/hook/a.h", "../device/cupti/b.h", "libcudalat/device/cupti/b.h", False),
        ("libcudalat/sink/a.c", "evidence/b.h", "libcudalat/evidence/b.h", False),
        ("libcudalat/new/a.c", "base/b.h", "libcudalat/base/b.h", False),
        ("tools/cmd/a.c", "libcudalat/common/b.h", "libcudalat/common/b.h", True),
        ("tools/cmd/a.c", "libcudalat/base/b.h", "libcudalat/base/b.h", False),
        ("tools/read/ctf/a.c", "render/b.h", "tools/render/b.h", False),
    ],
)
@pytest.mark.parametrize("form", ['#include "{}"', "#include <{}>"], ids=["quotes", "brackets"])
def test_a_folder_includes_only_those_below_it(tmp_path, form, source, include, header, is_allowed):
    for name, text in {source: form.format(include), header: ""}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    command = [sys.executable, ROOT / "test/layers.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode == 0) == is_allowed == (source not in result.stderr)
