"""The default report: the verdict, the ledger and the findings, on one screen of any width."""

import re
import shlex

import pytest
from profiles import loop, save, three_stalls
from tracing import chunks_in

WIDTHS = [20, 32, 40, 60, 80, 100, 140]
TEMPLATE = "void fill<" + ", ".join(f"Pair<Tile<{i}, Row<float>>, int>" for i in range(150)) + ">()"


def shown(plain, *arguments, columns=None):
    return plain.run(plain.tool, *arguments, LD_PRELOAD=None, COLUMNS=columns).stdout


def many_stalls(path):
    """Twelve places, each with a stall of its own."""
    gaps = {101 * i: 3000 + 100 * i for i in range(1, 13)}
    return save(path, loop(1300, name=lambda i: f"kernel_{i % 20}", gap=gaps, run=200))


def test_the_trace_and_the_verdict_come_first_in_every_form(tracer):
    three_stalls(tracer.trace)
    report = tracer.report()
    trace, verdict, ledger, findings, _ = (
        " ".join(part.split())
        for part in tracer.cudalat("report", tracer.trace).stdout.split("\n\n")
    )
    assert trace.endswith("; 302 GPU operations, all paired; queue p50 2.0 us, p99 2.0 us")
    assert verdict.startswith(report["verdict"])
    assert re.match(r"The GPU was idle .* is 9.0\d ms .* host-code in 1 stall", verdict)
    assert report["verdict"] in tracer.text()
    shares = dict(re.findall(r"([a-z-]+) <?([\d.]+)%", ledger))
    for name, key in [("busy", "busy_ns"), ("stalls", "stall_ns")]:
        share = 100 * report["ledger"][key] / report["ledger"]["span_ns"]
        assert float(shares[name]) == pytest.approx(share, abs=0.051)
    assert findings.index("host-code") < findings.index("gpu-busy")
    assert "p99.9" not in tracer.answer() and "p99.9" in tracer.text()


def test_a_healthy_job_is_not_accused(tracer):
    save(tracer.trace, loop(run=2000))
    assert re.search(r"The GPU was busy for 99.\d% of the run; no stall was seen", tracer.answer())
    assert " try " not in tracer.answer()


def test_a_gap_in_every_step_leads(tracer):
    save(tracer.trace, loop(60, step="train", run=1000, gap=dict.fromkeys(range(1, 61), 1000)))
    assert re.search(r"loss is 5\d.\d+ ms .* in (\d+) of \d+ steps", tracer.report()["verdict"])
    assert re.search(r"% recurring: host-code, in \d+ of \d+ steps", tracer.answer())


def test_a_stall_names_its_worst_step_and_how_to_explain_it(tracer):
    events = list(loop(step="frame", run=200, gap={50: 2000, 100: 5000, 150: 3000}))
    for number, event in enumerate((e for e in events if e["name"] == "frame"), 1):
        event["name"] = f"frame {number}"
    save(tracer.trace, events)
    assert re.search(r"3 stalls; worst 5.0\d ms in frame 100 \(#1\)", tracer.answer())
    assert re.search(r"slowest: frame 100, 5.22 ms", tracer.answer())
    assert re.search(r"Slow steps .* frame 100 .* frame 150 .* frame 50 ", tracer.text())
    command = shlex.split(tracer.cudalat("report", tracer.trace).stdout.splitlines()[-1])
    assert command[:2] == ["Next", "cudalat"]
    assert "frame 100" in tracer.cudalat(*command[2:]).stdout


def test_what_is_known_of_an_unexplained_stall_is_shown(tracer):
    save(tracer.trace, loop(run=200, call={100: 3000}))
    (stall,) = tracer.report()["outliers"]
    assert stall["cause"] == "unexplained"
    for text in (tracer.answer(), tracer.text().partition("Outliers")[2]):
        assert f"known {stall['evidence']}" in text


def test_what_makes_the_answer_doubtful_stays_on_the_screen(plain):
    plain.run("job", "ticks", 100)
    (chunk,) = chunks_in(plain.trace)
    chunk.write_bytes(chunk.read_bytes()[:-10])
    warnings = plain.report()["warnings"]
    assert warnings
    for warning in warnings:
        assert warning.replace(": ", " ", 1) in plain.answer()


@pytest.mark.parametrize("columns", WIDTHS)
def test_it_fits_one_screen(plain, columns):
    lines = shown(plain, "report", many_stalls(plain.trace).name, columns=columns).splitlines()
    assert max(map(len, lines)) <= columns
    assert len(lines) <= (24 if columns >= 60 else 40)
    text = " ".join(" ".join(lines).split())
    assert plain.report()["verdict"] in text
    assert "explain 1" in text and "more findings" in text
    assert "(#1)" in text or columns < 32


def test_top_and_details_list_what_the_screen_leaves_out(plain):
    many_stalls(plain.trace)
    pattern = r"% host-code, 1 stall"
    assert len(re.findall(pattern, plain.answer())) < 7
    assert len(re.findall(pattern, plain.answer("--top", 9))) == 9
    assert len(re.findall(pattern, plain.text())) == 12


@pytest.mark.parametrize("columns", WIDTHS)
@pytest.mark.parametrize("verb", ["report --details", "explain 1", "diff trace"])
def test_every_verb_keeps_to_the_width_and_loses_no_figure(plain, verb, columns):
    def figures(text):
        return set(re.findall(r"\d[\d.,]*\d(?=\s+[mun]?s\b|%)", text))

    three_stalls(plain.trace)
    text = shown(plain, *verb.split(), "trace", columns=columns)
    assert max(map(len, text.splitlines())) <= columns
    assert figures(text) >= figures(shown(plain, *verb.split(), "trace"))


def test_explain_folds_a_long_template(plain):
    save(plain.trace, loop(name=TEMPLATE, gap={100: 3000}))
    text = shown(plain, "explain", 1, "trace")
    assert re.search(r"work +void fill<\.\.\.>\(\)\n", text)
    assert "Tile" not in text
    assert TEMPLATE in shown(plain, "explain", "--json", 1, "trace")


def test_a_path_breaks_only_after_a_slash(plain):
    folders = [f"folder_{i}-of-many" for i in range(9)]
    save(plain.trace, loop(name="/".join(folders), gap={100: 3000}))
    for columns in (30, 47, 100):
        work = shown(plain, "explain", 1, "trace", columns=columns).rpartition("  work")[2]
        assert all(folder in work for folder in folders)


@pytest.mark.parametrize("padding", ["", "a", "aa"])
def test_no_cut_splits_a_character(plain, padding):
    name = padding + "核" * 3000
    events = loop(name=name, step=name, gap={100: 9000}, busy={150: 5000})
    save(plain.trace, [e | {"name": name + "!"} if e["name"] == "hog" else e for e in events])
    for verb in ("report --details", "report --json", "report --html -", "explain 2"):
        text = shown(plain, *verb.split(), "trace")
        assert "核" in text and r"\xe6" not in text
