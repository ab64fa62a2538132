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
    lines = output.partition("Launch floor")[2].split("\n\n")[0].splitlines()[1:]
    (_, *measures), *rows = [re.split(r"\s{2,}", line.strip()) for line in lines] or [[""]]
    return {
        measure: {mode: figure(row[column]) for mode, row in zip(MODES, rows, strict=True)}
        for column, measure in enumerate(measures, 1)
    }
