"""The reference and the man pages name what the tool really has."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from paths import ROOT
from profiles import three_stalls

VERBS = ["run", "report", "explain", "export", "diff", "watch", "top", "attach", "doctor"]
REFERENCE = (ROOT / "docs/reference.md").read_text()


def man_page(name):
    return (ROOT / "docs/man" / name).read_text().replace("\\-", "-")


def section(title):
    return re.search(rf"^(#+) `?{title}\b.*?(?=^\1 |^## |\Z)", REFERENCE, re.M | re.S)[0]


def options_in(lines):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(lines))) - {"-h", "--help"}


def keys_in(value):
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from keys_in(item)


def test_every_verb_is_listed(plain):
    assert re.findall(r"^  (\w+) ", plain.cudalat("--help").stdout, re.M) == VERBS


def test_the_version_is_the_makefiles_and_heads_the_changelog(plain):
    version = re.search(r"^VERSION := (.+)", (ROOT / "Makefile").read_text(), re.M)[1]
    assert plain.cudalat("--version").stdout == f"cudalat {version}\n"
    plain.run("job", "ticks", 1)
    assert plain.report()["processes"][0]["version"] == version
    assert re.search(r"^## (.+)", (ROOT / "docs/changelog.md").read_text(), re.M)[1] == version


def test_the_manual_has_the_verbs_and_options_of_the_help(plain, tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    pages = [tmp_path / "docs/reference.md", *tmp_path.glob("docs/man/*.1")]
    for page in pages:
        page.write_text(page.read_text().replace("Only record", "Out of date"))
    script = ROOT / "tools/install/manual.py"
    subprocess.run([sys.executable, script, plain.tool], cwd=tmp_path, check=True)
    for page in pages:
        assert (ROOT / page.relative_to(tmp_path)).read_text() == page.read_text(), "make manual"


def test_variables_are_those_that_the_library_reads():
    real = set(re.findall(r'"(CUDALAT_\w+)"', (ROOT / "libcudalat/base/settings.c").read_text()))
    assert set(re.findall(r"CUDALAT_\w+", section("Variables"))) == real
    assert set(re.findall(r"CUDALAT_\w+", man_page("libcudalat.7"))) == real


def test_every_key_and_column_is_described(plain):
    three_stalls(plain.trace)
    keys = set()
    for verb in (["report"], ["explain", 1], ["diff", plain.trace]):
        keys.update(keys_in(json.loads(plain.cudalat(*verb, "--json", plain.trace).stdout)))
    assert keys - set(re.findall(r"`([^`]+)`", section("JSON"))) == set()
    described = " ".join(re.findall(r"^\| (`.*?) \|", section("CSV"), re.M))
    assert re.findall(r"`(\w+)`", described) == list(plain.operations()[0])


def complete(plain, *words):
    script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _cudalat "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, ROOT / "tools/install/completion.bash", plain.tool, *words]
    return plain.run(*command, LD_PRELOAD=None).stdout.split()


@pytest.mark.parametrize("verb", VERBS)
def test_completion_offers_the_options_and_their_choices(plain, verb):
    rows = re.findall(r"^\| (`-.*?) \|", section(verb), re.M)
    long = {option for option in options_in(rows) if option.startswith("--")}
    assert set(complete(plain, verb, "--")) == long | {"--help"}
    for option, choices in re.findall(r"`(--\w+) (\w+\\\|\S+)`", " ".join(rows)):
        assert complete(plain, verb, option, "") == choices.split("\\|")
        assert complete(plain, verb, option, "=", "") == choices.split("\\|")


def test_every_link_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    for page in [ROOT / "README.md", ROOT / "examples/README.md", *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, name)
