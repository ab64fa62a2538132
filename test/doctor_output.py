"""Takes the output of `cudalat doctor` apart."""

import re
from collections import namedtuple

Check = namedtuple("Check", "result finding remedy")
Figure = namedtuple("Figure", "us spread inside")
MODES = ("untraced", "off", "calls", "light", "full")


def checks(output):
    """By subject; of several with one subject, the last."""
    table = output.split("\n\n")[0].partition("finding\n")[2]
    found = {}
    for row in re.split(r"\n(?=  \S)", table):
        subject, result, text = re.split(r"\s{2,}", row.strip(), maxsplit=2)
        finding, *remedy = re.split(r"\n +try {2,}", text)
        found[subject] = Check(result, *(" ".join(t.split()) for t in (finding, "".join(remedy))))
    return found


def figure(cell):
    if cell == "-":
        return None
    us, spread = cell.strip("()").split(" +-")
    return Figure(float(us), float(spread), inside=cell.startswith("("))


def floor(output):
    """floor(output)["launch call"]["full"]; None for a mode that was not measured."""
    rows = output.partition("full adds\n")[2].split("\n\n")[0].splitlines()
    cells = (re.split(r"\s{2,}", row.strip()) for row in rows)
    return {name: dict(zip(MODES, map(figure, rest), strict=True)) for name, *rest in cells}
