"""`report` and `explain`, as text and JSON."""

import json
import re
import shlex
import shutil

import pytest
from profiles import PID, STREAM, TID, loop, save, three_stalls
from tracing import chunks_in

CUPTI_INSTRUMENTATION = 2 << 16
DOUBT = "tracing itself can account for half"
# What each phase can be blamed on.
SUSPECTS = {
    "delay": "gpu-busy copy-engine-busy shared-channel other-process lazy-loading large-params "
    "cold-start graph-build tracer",
    "call": "lazy-loading queue-full driver-lock implicit-sync pageable-copy large-params "
    "cpu-preempted cpu-throttled page-faults jit cold-start allocation graph-build "
    "slow-call lock os-kernel stopped tracer",
    "gap": "cpu-preempted cpu-throttled page-faults python-gc jit host-code allocation graph-build "
    "slow-call data-loader io python-gil lock os-kernel stopped tracer",
}


@pytest.fixture
def stalled(tracer):
    three_stalls(tracer.trace)
    return tracer


def listed(text):
    return [int(found) for found in re.findall(r"^  #(\d+) ", text, re.MULTILINE)]


def ids(report):
    return [outlier["id"] for outlier in report["outliers"]]


def test_json_has_the_promised_keys_and_exact_times(stalled):
    report = stalled.report()
    totals = {"processes": 1, "calls": 602, "operations": 302, "paired": 302}
    assert report["schema"] == 1
    assert (totals | {"dropped": 0, "bad_timestamps": 0}).items() <= report["totals"].items()
    assert report["apis"] == [
        {"api": "cudaLaunchKernel", "count": 302},
        {"api": "cudaDeviceSynchronize", "count": 300},
    ]
    assert [(row["cause"], row["count"]) for row in report["causes"]] == [
        ("host-code", 1),
        ("gpu-busy", 1),
        ("unexplained", 1),
    ]
    assert sum(row["lost_ns"] for row in report["causes"]) == report["totals"]["lost_ns"]
    outlier = report["outliers"][1]
    assert {
        "id": 2,
        "phase": "delay",
        "cause": "gpu-busy",
        "confidence": "measured",
        "culprit": f"hog on stream {STREAM + 1}",
        "pid": PID,
        "tid": TID,
        "api": "cudaLaunchKernel",
        "name": "tick",
        "correlation": 1500,
        "device": 0,
        "stream": STREAM,
        "call_ns": 4000,
        "queue_ns": 5_002_000,
        "delay_ns": 5_002_000,
    }.items() <= outlier.items()
    assert outlier["lost_ns"] == outlier["excess_ns"] == 5_002_000 - outlier["usual_ns"]


def values(tree, key=""):
    if isinstance(tree, dict) and not key.endswith("_ns"):
        for name, value in tree.items():
            yield from values(value, name)
    elif isinstance(tree, dict | list):
        for value in tree.values() if isinstance(tree, dict) else tree:
            yield from values(value, key)
    else:
        yield key, tree


def test_what_is_unknown_is_null(plain):
    plain.run("job", "late", 200, 0, 0, 50_000_000, CUDALAT_MODE="calls")
    report = plain.report()
    slow = [row for row in report["outliers"] if row["call_ns"] >= 50_000_000]
    outlier = next(row for row in slow if row["name"] == "late()")
    assert outlier["api"] == "cuLaunchKernel"
    assert (outlier["queue_ns"], outlier["delay_ns"], outlier["lost_idle_ns"]) == (None,) * 3
    assert report["distributions"]["queue"]["p50_ns"] is None
    for key, value in values(report):
        assert value not in ("", -1), key
        assert not key.endswith("_ns") or value is None or type(value) is int, key
        assert type(value) is not int or abs(value) < 2**62, key


def test_details_add_trust_distributions_causes_and_outliers(stalled):
    text = stalled.cudalat("report", "--details", stalled.trace).stdout
    assert re.findall(r"^([A-Z][a-z ]*?)(?:  |$)", text, re.MULTILINE) == [
        *(
            "Slow steps",
            "Trace",
            "Trust",
            "Latency",
            "Time lost",
            "Outliers",
            "Next",
        ),
    ]
    text = text[text.index("\nTrust") + 1 :]
    assert text.splitlines()[0] == (
        "Trust  602 calls, 302 GPU operations, all paired, 0 dropped, 0 bad times"
    )
    assert text.index("cannot see") < text.index("p99.9") < text.index("Time lost")
    rows = {line.split()[0]: " ".join(line.split()[1:]) for line in text.splitlines() if line}
    assert rows["call"].startswith("302 4.0 us 4.0 us 304 us 304 us")
    assert rows["queue"].startswith("302 2.0 us 2.0 us 5.00 ms 5.00 ms")
    assert rows["gpu-busy"].startswith("1 5.00 ms 35.0%")
    assert re.fullmatch(r"5.00 ms 1 5.00 ms delay gpu-busy \d\d:\d\d:20.014 tick", rows["#2"])


@pytest.mark.parametrize("locale, block", [("C", "#"), ("C.UTF-8", "█")])
def test_the_histogram_suits_the_locale_and_the_time_the_zone(plain, locale, block):
    three_stalls(plain.trace)
    command = [plain.tool, "report", "--details", plain.trace]
    text = plain.run(*command, LD_PRELOAD=None, LC_ALL=locale, TZ="XST-1", encoding="utf-8").stdout
    lines = text.splitlines()
    axis = next(line for line in lines if "p99.9" in line)
    gaps = next(line for line in lines if line.startswith("  gap"))
    assert axis.index("10us") <= gaps.index(block) < axis.index("100us")
    assert text.isascii() == (locale == "C")
    assert "23:13:20 XST" in text


def test_top(tracer):
    save(tracer.trace, loop(2000, busy={100 * i: 1000 + i for i in range(3, 18)}))
    assert ids(json.loads(tracer.cudalat("report", "--json", tracer.trace).stdout))[-1] == 15
    assert ids(tracer.report("--top", 2)) == [1, 2]
    for options, count in [([], 10), (["--top", 3], 3), (["--top", 0], 15)]:
        text = tracer.cudalat("report", "--by", "queue", *options, tracer.trace).stdout
        assert listed(text) == list(range(1, count + 1))


def test_repeats_are_one_line_of_text_and_stand_alone_in_json(tracer):
    save(tracer.trace, loop(2000, busy={100 * i: 1000 for i in range(3, 18)}))
    assert len(tracer.report()["outliers"]) == 15
    assert listed(tracer.cudalat("report", "--details", tracer.trace).stdout) == [1]
    assert "15 stalls over 100 us, in 1 group" in tracer.text()
    assert "periodic, every" in tracer.text()


@pytest.mark.parametrize(
    "threshold, count", [("175us", 3), ("0.5ms", 2), ("6000000ns", 1), ("1s", 0), ("310 µs", 2)]
)
def test_threshold(stalled, threshold, count):
    assert len(stalled.report("--threshold", threshold)["outliers"]) == count


@pytest.mark.parametrize("by, first", [("lost", 1), ("queue", 2), ("call", 3)])
def test_by_changes_the_order_and_keeps_the_ids(stalled, by, first):
    assert ids(stalled.report("--by", by))[0] == first
    assert listed(stalled.cudalat("report", "--by", by, stalled.trace).stdout)[0] == first


@pytest.mark.parametrize("form", [[], ["--json"], ["--html", "page.html"]])
def test_fail_over(stalled, form):
    failed = stalled.cudalat("report", *form, "--fail-over", "8ms", stalled.trace, status=1)
    passed = stalled.cudalat("report", *form, "--fail-over", "10ms", stalled.trace)
    assert failed.stderr == "cudalat: outlier #1 lost 9.00 ms, which is over the limit of 8.00 ms\n"
    assert failed.stdout == passed.stdout
    assert "warning: unknown" in passed.stderr


def test_a_limit_under_the_usual_threshold_lowers_it(tracer):
    save(tracer.trace, loop(busy={100: 60}))
    tracer.cudalat("report", "--fail-over", "100us", tracer.trace)
    tracer.cudalat("report", "--fail-over", "50us", tracer.trace, status=1)


def test_no_outliers_is_said_only_of_a_whole_trace(plain):
    plain.run("job", "ticks", 100)
    assert "no outliers" in plain.text("--threshold", "1h")
    (chunk,) = chunks_in(plain.trace)
    chunk.write_bytes(chunk.read_bytes()[:-10])
    text = plain.text("--threshold", "1h")
    assert "no outliers" not in text
    assert "cannot rule one out" in text


def test_several_traces_make_one_report(tracer):
    paths = [
        save(tracer.folder / f"{rank}.json", loop(gap={100: 3000 * rank}), rank) for rank in (0, 1)
    ]
    text = " ".join(tracer.cudalat("report", "--details", *paths).stdout.split())
    assert "2 processes" in text
    assert re.search(r"Ranks .* rank 0 0 - 200 \S+ 0 - - rank 1 0 - 200 \S+ 3.00 ms #1 host", text)


def test_steps_have_a_distribution_and_name_a_stalls_place(tracer):
    save(tracer.trace, loop(step="frame", gap={100: 3000}))
    (step,) = tracer.report()["steps"]
    assert (step["name"], step["count"], step["max_ns"]) == ("frame", 200, 3_039_000)
    assert re.search(r"frame 200 39.\d us .* in frame", tracer.text())


def test_the_last_line_is_a_command_that_explains_the_first_outlier(tracer):
    path = three_stalls(tracer.folder / "my trace's.json")
    text = tracer.cudalat("report", "--threshold", "1ms", "--by", "queue", path).stdout
    command = shlex.split(text.splitlines()[-1])
    assert command[:3] + command[-2:] == ["Next", "cudalat", "explain", "--threshold", "1ms"]
    assert tracer.cudalat(*command[2:]).stdout.startswith("#2  5.00 ms lost in the delay of tick")


@pytest.mark.parametrize("number, phase", [(1, "gap"), (2, "delay"), (3, "call")])
def test_explain_has_parts_that_add_up_and_an_answer_for_each_suspect(stalled, number, phase):
    found = json.loads(stalled.cudalat("explain", "--json", number, stalled.trace).stdout)
    assert stalled.report()["outliers"][number - 1].items() <= found.items()
    assert sum(filter(None, found["parts_ns"].values())) == found["total_ns"]
    answers = {suspect["cause"]: suspect["answer"] for suspect in found["suspects"]}
    assert sorted(answers) == sorted(SUSPECTS[phase].split())
    assert all(suspect["evidence"] for suspect in found["suspects"])
    assert answers.get(found["cause"], "yes") == "yes"
    assert answers["tracer"] == "cannot see"

    text = stalled.cudalat("explain", f"#{number}", stalled.trace).stdout
    parts = re.findall(r"^  (\w+) +([\d,.]+) +([\d.]+)%", text, re.MULTILINE)
    assert sum(round(10 * float(share)) for _, _, share in parts) == 1000
    assert {part: round(1000 * float(us.replace(",", ""))) for part, us, _ in parts} == {
        part: ns for part, ns in found["parts_ns"].items() if ns is not None
    }
    assert dict(re.findall(r"^  ([a-z-]+) +(yes|no|cannot see)  ", text, re.MULTILINE)) == answers
    rest = re.search(rf"  the rest +untried +[a-z ]+ {phase}: (.+?)\n\n", text, re.DOTALL)[1]
    named = [*answers, *rest.replace(",", " ").split()]
    assert len(named) == len(set(named)) == 33


def test_every_report_states_what_tracing_cost_and_doubts_a_finding_within_it(plain):
    plain.run("job", "late", 2000, 100, 0, 50_000_000, CUPTI_INSTRUMENTATION)
    report = plain.report()
    (outlier,) = [row for row in report["outliers"] if row["name"] == "late()"][:1]
    assert outlier["within_tracing_cost"]
    assert report["processes"][0]["call_cost_ns"] > 0
    assert re.search(rf"beware {DOUBT} or more of [\d,]+ stalls? \(#\d", plain.text())
    explanation = plain.cudalat("explain", outlier["id"], plain.trace).stdout
    assert DOUBT in explanation
    assert re.search(r"stack +launch\(\) job.c:\d+\n +scenario_late\(\) work.c:", explanation)
    assert re.search(r"main\(\) \w+.c:\d+$", explanation)
    page = plain.cudalat("report", "--html", "-", plain.trace).stdout
    changes = plain.cudalat("diff", plain.trace, plain.trace).stdout
    for text in (plain.text(), explanation, page, changes):
        words = " ".join(text.split())
        assert re.search(r"tracing cost\D+an estimated [\d.]+ [mu]s of host time", words)
        assert "only where it is launch-bound" in words
        assert re.search(r"CUPTI [\d.]+ ms, hooks [\d.]+ [mu]s at [\d.]+ [nu]s a call", words)
    assert all(DOUBT in text for text in (page, changes))

    cost = report["tracing_cost"]
    assert cost["call_ns"] == report["processes"][0]["call_cost_ns"]
    assert cost["plus_cupti"] and cost["stalls_within"] >= 1
    assert not cost["slow_paths_partial"]
    estimate = cost["estimate"]
    assert estimate["calls_ns"] == cost["call_ns"] * report["totals"]["calls"]
    assert 900 <= estimate["cupti_ns"] / report["totals"]["operations"] <= 2300
    assert estimate["host_ns"] == sum(
        estimate[part] for part in ("cupti_ns", "calls_ns", "slow_paths_ns")
    )
    share = re.search(r"tracing took an estimated ([\d.]+)% of a CPU", plain.answer())[1]
    assert float(share) == pytest.approx(100 * estimate["host_ns"] / estimate["span_ns"], abs=0.051)
    explained = plain.cudalat("explain", "--json", outlier["id"], plain.trace).stdout
    compared = plain.cudalat("diff", "--json", plain.trace, plain.trace).stdout
    assert json.loads(explained)["tracing_cost"] == cost
    assert json.loads(compared)["b"]["tracing_cost"] == cost


def test_an_idle_gpu_between_quick_launches_is_doubted_in_every_form(tracer):
    def forms():
        page = tracer.cudalat("report", "--html", "-", tracer.trace).stdout
        return tracer.text(), page, tracer.cudalat("diff", tracer.trace, tracer.trace).stdout

    save(tracer.trace, loop(run=20))
    text, page, changes = forms()
    warning = r"the GPU often waits about 1[67]\.\d us for a launch"
    assert re.search(f"beware {warning}", text) and re.search(f"beware +{warning}", changes)
    assert re.search(f"beware(<[^>]+>)+{warning}", page)
    assert 16_000 <= tracer.report()["tracing_cost"]["short_wait_ns"] < 18_000
    save(tracer.trace, loop(run=2000))
    assert not any("beware" in text for text in forms())
    assert tracer.report()["tracing_cost"]["short_wait_ns"] is None


def test_recordings_that_follow_each_other_both_count_as_run_time(tracer):
    tracer.trace.mkdir()
    events = list(loop(100, run=981))
    save(tracer.trace / "a.json", events)
    save(tracer.trace / "b.json", [event | {"ts": event["ts"] + 10**6} for event in events])
    assert "pytorch trace, 200.0 ms from" in tracer.text()


def test_a_stalls_site_is_the_launch_and_a_missing_program_is_named(plain):
    def slow_launch():
        outliers = plain.report()["outliers"]
        return max(outliers, key=lambda row: (row["call_ns"] >= 50_000_000, row["enter_ns"]))

    program = shutil.copy(plain.standin / "job", plain.folder / "app")
    plain.run(program, "nvcc", 50_000_000)
    assert slow_launch()["site"].startswith("scenario_nvcc() nvcc.c:")
    program.unlink()
    assert slow_launch()["site"].startswith("app+0x")
    text = plain.cudalat("explain", slow_launch()["id"], plain.trace).stdout
    assert "they need the same build of" in text


def test_a_long_name_keeps_its_telling_end_in_the_list_and_all_in_explain(tracer):
    name = "void at::native::(anonymous namespace)::fill_rows_kernel<4, Functor<float>>(int, char*)"
    save(tracer.trace, loop(name=name, gap={100: 3000}))
    assert re.search(r"\d fill_rows_kernel inferred", tracer.text())
    assert f"work {name}" in " ".join(tracer.cudalat("explain", 1, tracer.trace).stdout.split())


def test_a_profilers_trace_admits_that_its_cost_is_unknown(stalled):
    assert "tracing cost not recorded" in stalled.text()
    assert DOUBT not in stalled.text()
    assert stalled.report()["processes"][0]["call_cost_ns"] is None
    assert stalled.report()["tracing_cost"]["slow_paths_ns"] is None
    assert stalled.report()["tracing_cost"]["estimate"] is None
    assert "tracing took" not in stalled.answer()
