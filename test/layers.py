"""Fails if a folder includes one above it. Run from the project's root; `make lint` does."""

import os
import re
import sys
from pathlib import Path

# From the bottom. Folders on one level may not use each other.
LAYERS = {
    "libcudalat": "common < base < record < evidence sink provider < sample < drain < hook"
    " < device < control < session < entry",
    "tools": "util < read < model < order < detect < cause < ranks < summary < engine"
    " < spawn < attach doctor install live < render < cmd",
}
SHARED = ("libcudalat", "common")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def level(part, folder):
    """None for a folder that has no place. A file at the top of its part is above all."""
    levels = [names.split() for names in LAYERS[part].split("<")] + [["."]]
    return next((index for index, names in enumerate(levels) if folder in names), None)


def layer_of(path):
    return path.parts[0], path.parts[1] if len(path.parts) > 2 else "."


def resolve(source, name):
    """As the compiler does: beside the file, then from the top of either part, then the root."""
    for folder in (source.parent, source.parts[0], *LAYERS, "."):
        path = Path(os.path.normpath(Path(folder, name)))
        if path.is_file():
            return path
    return None


def may_use(own, other):
    if own == other or other == SHARED:
        return True
    return own[0] == other[0] and level(*other) is not None and level(*other) < level(*own)


def faults():
    for source in sorted(path for part in LAYERS for path in Path(part).rglob("*.[chS]")):
        own = layer_of(source)
        if level(*own) is None:
            yield f"{source}: its folder has no place in test/layers.py"
            continue
        for name in INCLUDE.findall(source.read_text()):
            if (path := resolve(source, name)) and not may_use(own, layer_of(path)):
                yield f"{source}: includes {path}, which is not in a layer below"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
