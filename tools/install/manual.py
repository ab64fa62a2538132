"""Usage: manual.py TOOL. Copies the tool's help into docs/man and docs/reference.md."""

import re
import subprocess
import sys
from pathlib import Path

MAN = Path("docs/man")
REFERENCE = Path("docs/reference.md")
# A label and its text.
Entry = tuple[str, str]


def help_of(*verb: str) -> str:
    return subprocess.check_output([sys.argv[1], *verb, "--help"], text=True, env={})


def options_of(verb: str) -> list[Entry]:
    unwrapped = re.sub(r"\n {3,}", " ", help_of(verb))
    options = re.findall(r"^  (-.*?)  +(.*)", unwrapped, re.M)
    return [(label.replace("=", " "), text) for label, text in options if label != "-h, --help"]


def roff(text: str) -> str:
    return re.sub(r"`(.*?)`", r"\\fB\1\\fR", text.replace("\\", r"\e").replace("-", r"\-"))


def roff_list(entries: list[Entry]) -> str:
    return "".join(f".TP\n{roff(f'`{label}`')}\n{roff(text)}.\n" for label, text in entries)


def markdown_table(entries: list[Entry]) -> str:
    rows = "| Option | Meaning |\n|---|---|\n"
    for label, text in entries:
        text = re.sub(
            r"(`.*?`)|(--[a-z-]+|CUDALAT_\w+)", lambda code: code[1] or f"`{code[2]}`", text
        )
        cells = [f"`{label.replace(', ', '`, `')}`", text]
        rows += "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"
    return rows


def replace(path: Path, pattern: str, text: str) -> None:
    """Puts the text in place of the pattern's group."""
    page = path.read_text()
    found = re.search(pattern, page, re.M)
    if not found:
        sys.exit(f"{path}: nothing matches {pattern}")
    path.write_text(page[: found.start(1)] + text + page[found.end(1) :])


def replace_section(page: str, heading: str, entries: list[Entry]) -> None:
    note = '.\\" `make manual` writes this section from tools/cmd/.\n'
    replace(MAN / page, rf"^\.SH {heading}\n((?:(?!\.SH ).*\n)*)", note + roff_list(entries))


def main() -> None:
    verbs = re.findall(r"^  (\w+) ", help_of(), re.M)
    summaries = [(f"cudalat-{verb}(1)", help_of(verb).splitlines()[2][:-1]) for verb in verbs]
    replace_section("cudalat.1", "VERBS", summaries)
    for verb in verbs:
        options = options_of(verb)
        replace_section(f"cudalat-{verb}.1", "OPTIONS", options)
        table = rf"^### `{verb}\b.*\n(?:(?!#).*\n)*?(\| Option .*\n(?:\|.*\n)*)"
        replace(REFERENCE, table, markdown_table(options))


if __name__ == "__main__":
    main()
