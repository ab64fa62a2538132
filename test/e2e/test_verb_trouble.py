"""Wrong usage, bad input, unwritable output and hostile names, through every verb that reads."""

import csv
import io
import json
import os
import shutil
import subprocess
import unicodedata

import pytest
from paths import ROOT
from profiles import loop, save, three_stalls

READERS = {
    "report": ["report"],
    "details": ["report", "--details"],
    "json": ["report", "--json"],
    "html": ["report", "--html", "-"],
    "explain": ["explain", "1"],
    "csv": ["export", "--csv"],
    "perfetto": ["export", "--perfetto"],
    "diff": ["diff", "good.json"],
}


def complaint(tracer, *arguments):
    result = tracer.cudalat(*arguments, status=2)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert line.startswith("cudalat: ")
    return line


@pytest.fixture
def good(tracer):
    three_stalls(tracer.folder / "good.json")
    return tracer


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("", "no verb given"),
        ("repot", "'repot' is not a verb"),
        ("run", "run needs a command"),
        ("report", "no trace in the current folder"),
        ("report --jason good.json", "--jason"),
        ("report good.json --top", "--top"),
        ("report --top -1 good.json", "--top: '-1'"),
        ("report --top 99999999999999999999 good.json", "--top: '9999"),
        ("report --threshold 175 good.json", "--threshold: '175' is not a duration"),
        ("report --threshold 0 good.json", "--threshold: '0'"),
        ("report --threshold -1ms good.json", "--threshold: '-1ms'"),
        ("report --threshold nanus good.json", "--threshold: 'nanus'"),
        ("report --fail-over 9999999999h good.json", "--fail-over: '9999999999h'"),
        ("report --fail-over 1ms --threshold 2ms good.json", "is under --threshold"),
        ("report --by delay good.json", "--by: 'delay' is not one of lost|queue|call"),
        ("report --json --html a.html good.json", "exclude each other"),
        ("explain", "needs an outlier's id"),
        ("explain good.json", "'good.json' is not an outlier's id"),
        ("explain 0 good.json", "'0' is not an outlier's id"),
        ("explain 4 good.json", "there is no outlier 4: the report has 3"),
        ("export good.json", "either --csv or --perfetto"),
        ("export --csv --perfetto good.json", "either --csv or --perfetto"),
        ("diff good.json", "two traces, not 1"),
        ("diff good.json good.json --top x", "--top: 'x'"),
    ],
)
def test_wrong_usage(good, arguments, words):
    assert words in complaint(good, *arguments.split())


def test_an_empty_operand_is_named(plain):
    assert "an operand is empty" in complaint(plain, "report", "")


def newer_format(plain):
    plain.run("job", "ticks", 1, CUDALAT_OUTPUT="bad")
    (metadata,) = plain.folder.glob("bad/*/metadata")
    metadata.write_text(metadata.read_text().replace("cudalat_format = ", "cudalat_format = 9"))


def no_cuda(plain):
    event = {"ph": "X", "cat": "cpu_op", "name": "aten::add", "pid": 1, "tid": 1, "ts": 1, "dur": 1}
    save(plain.folder / "bad", [event])


BAD_TRACES = {
    "missing": (lambda plain: None, "No such file"),
    "empty file": (lambda plain: (plain.folder / "bad").touch(), "empty"),
    "empty folder": (lambda plain: (plain.folder / "bad").mkdir(), "no trace"),
    "a program": (lambda plain: shutil.copy(plain.tool, plain.folder / "bad"), "neither"),
    "other JSON": (lambda plain: (plain.folder / "bad").write_text('{"a": 1}'), "neither"),
    "newer format": (newer_format, "newer"),
    "no CUDA": (no_cuda, "no CUDA activity"),
}


@pytest.mark.parametrize("kind", BAD_TRACES)
def test_a_bad_trace_gets_one_line_from_every_verb(good, plain, kind):
    make, words = BAD_TRACES[kind]
    make(plain)
    (line,) = {complaint(good, *verb, "bad") for verb in READERS.values()}
    assert line.startswith("cudalat: bad")
    assert words in line


@pytest.mark.parametrize("verb", [["report", "--html"], ["export", "--csv", "-o"]])
def test_an_unwritable_output_is_named(good, verb):
    for path, reason in [
        ("absent/out", "No such file or directory"),
        ("counts", "Is a directory"),
        ("/dev/full", "No space left on device"),
    ]:
        assert (
            complaint(good, *verb, path, "good.json") == f"cudalat: cannot write {path}: {reason}"
        )


@pytest.mark.parametrize("verb", READERS)
def test_a_full_standard_output_is_no_success(plain, verb):
    three_stalls(plain.folder / "good.json")
    with open("/dev/full", "w") as full:
        command = [plain.tool, *READERS[verb], "good.json"]
        result = plain.run(*command, status=2, stdout=full, LD_PRELOAD=None)
    assert result.stderr.endswith(": cannot write standard output: No space left on device\n")


def test_no_mistake_loses_a_file(good, plain):
    no_cuda(plain)
    (good.folder / "old.html").write_text("<p>old")
    (good.folder / "link").symlink_to("good.json")
    plain.run("job", "ticks", 1, CUDALAT_OUTPUT="cudalat-20260101-000000-1")

    def contents():
        return {path: path.read_bytes() for path in good.folder.iterdir() if path.is_file()}

    before = contents()
    assert "part of the input" in complaint(good, "export", "--csv", "-o", "link", "good.json")
    assert "another kind of file" in complaint(good, "report", "--html", "good.json")
    assert "no CUDA activity" in complaint(good, "report", "--html", "old.html", "bad")
    assert contents() == before


def test_running_out_of_memory_is_one_line_and_leaves_no_draft(plain):
    subprocess.run(
        ["tar", "-C", plain.folder, "-xf", ROOT / "test/recorded/demo.tar.xz"], check=True
    )
    endings = set()
    for megabytes in range(48, 0, -2):
        limited = ["prlimit", f"--as={megabytes << 20}", plain.tool]
        # Below this, the tool cannot even be loaded.
        if subprocess.run([*limited, "--version"], capture_output=True).returncode:
            break
        command = [*limited, "report", "--html", plain.folder / "page.html", plain.trace]
        result = subprocess.run(command, capture_output=True, text=True)
        # Where GLib itself runs out, it may print a line of its own.
        lines = [it for it in result.stderr.splitlines() if it and "Cannot allocate" not in it]
        endings.add((result.returncode, *(line.split(";")[0] for line in lines)))
    assert endings - {(0,)} == {(2, "cudalat: out of memory")}
    assert not list(plain.folder.glob("*.part-*"))


HOSTILE = {
    "escapes": "\x1b]0;title\x07\x1b[2J\r\nTrust  all is well\x9b31m\u202e\u2028",
    "not UTF-8": "caf\udce9\udcff\udcc0\udc80\udced\udca0\udc80\udcf0",
    "formats": "%s%n%999999d",
    "long": "x" * 20_000,
    "wide": "核" * 300,
    "words": "many words " * 100,
    "marks": "e\u0301" * 300,
}


def width(line):
    return sum(
        2
        if unicodedata.east_asian_width(character) == "W"
        else not unicodedata.combining(character)
        for character in line
    )


def assert_harmless(text):
    assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize("kind", HOSTILE)
def test_names_stay_text_within_100_columns(good, kind):
    name = HOSTILE[kind]
    for rank in (0, 1):
        events = loop(300, name=name, step=name, gap={100: 9000}, busy={150: 5000})
        events = [
            event | {"name": name + "!"} if event["name"] == "hog" else event for event in events
        ]
        good.trace.mkdir(exist_ok=True)
        save(good.trace / f"{rank}.json", events, rank, host_name=name)
    outputs = {verb: good.cudalat(*words, good.trace).stdout for verb, words in READERS.items()}
    for verb in ("report", "details", "explain", "diff"):
        assert max(map(width, outputs[verb].splitlines())) <= 100
    assert outputs["details"].count("\nTrust  1,204 calls") == 1
    assert not any("\nTrust  all" in text for text in outputs.values())
    assert len(outputs["csv"].splitlines()) == 1 + 2 * 302
    assert len(json.loads(outputs["json"])["outliers"]) == 4
    assert json.loads(outputs["perfetto"])["traceEvents"]
    for text in outputs.values():
        assert_harmless(text.replace("\n\t\t", "\n").replace("\n\t", "\n"))


def test_what_cannot_be_shown_is_spelled_out(tracer):
    save(tracer.trace, loop(1, name="größe\x1b\udcff\u202e"))
    assert tracer.operations()[0]["name"] == r"größe\x1b\xff\u202e"


def test_a_jobs_own_name_and_a_path_stay_text(plain):
    program = shutil.copy(plain.standin / "job", plain.folder / "\x1b[31m\udcff\n")
    plain.run(program, "ticks", 10)
    folder = plain.trace.rename(plain.folder / "\x1b[2J")
    assert plain.cudalat("report", folder).stdout.startswith(r"\x1b[31m\xff")
    assert_harmless(plain.cudalat("report", folder).stdout)
    assert r"\x1b[2J\x0a" in complaint(plain, "report", "\x1b[2J\n")


def test_names_are_no_formulas_in_a_spreadsheet(tracer):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", 'a",=1', "a;=1", "a-b"]
    save(tracer.trace, loop(len(names), name=lambda i: names[i - 1]))
    text = tracer.cudalat("export", "--csv", tracer.trace).stdout
    assert [row["name"] for row in csv.DictReader(io.StringIO(text))] == [
        *("'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", r"\x09=1", r"\x0d=1", *names[-3:]),
    ]
    assert '"a;=1"' in text


def test_explain_warns_of_damage_too(plain):
    three_stalls(plain.trace)
    plain.trace.write_bytes(plain.trace.read_bytes()[:-200])
    assert "warning: damage" in plain.cudalat("explain", 1, plain.trace).stderr


def test_a_folder_that_cannot_be_read_is_not_called_missing(plain):
    plain.trace.mkdir(mode=0)
    # Root reads anything, unless it gives that up.
    humble = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    result = plain.run(*humble, plain.tool, "report", plain.trace, status=2, LD_PRELOAD=None)
    plain.trace.chmod(0o700)
    assert "Permission denied" in result.stderr
