"""Where the source and the build are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("CUDALAT_BUILD", "build")
