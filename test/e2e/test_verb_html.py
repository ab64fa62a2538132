"""`report --html`, in headless Chromium."""

import re
import shutil

import pytest
from browser import chromium
from profiles import loop, save, three_stalls

SIZE = "[it.getBoundingClientRect().width, it.getBoundingClientRect().height]"


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with chromium(tmp_path_factory.mktemp("chromium")) as tab:
        yield tab


def write_page(tracer, *options):
    page = tracer.folder / "page.html"
    assert tracer.cudalat("report", "--html", page, *options, tracer.trace).stdout == ""
    return page


def assert_self_contained(tab, page):
    assert [sent["request"]["url"] for sent in tab.seen("Network.requestWillBeSent")] == [
        page.as_uri()
    ]
    assert tab.seen("Log.entryAdded") == []
    assert tab.each("script, img, iframe, link, [onerror], [onload]") == []
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_page_draws_latency_distributions_and_causes(plain, tab):
    three_stalls(plain.trace)
    tab.open(page := write_page(plain))
    assert_self_contained(tab, page)
    assert tab.each("h2") == [
        "Where the GPU's time went",
        "Findings",
        "Idle time by place",
        "Slow steps",
        "Trust",
        "Latency over time",
        "Time lost",
        "Outliers",
        "Distributions",
    ]

    over_time = "svg[aria-label='Latency over time']"
    assert tab.each(f"{over_time} .name") == ["stalls", "call", "queue", "delay", "gap", "wake"]
    assert all(width > 800 for width, _ in tab.each(f"{over_time} .dots", SIZE))
    heights = [height for _, height in tab.each(f"{over_time} .reach", SIZE)]
    assert min(heights[:4]) > 10 > heights[4]
    assert len(tab.each("svg[aria-label='Latency by percentile'] .line")) == 5
    assert tab.each("svg[aria-label=Histogram]", "it.querySelectorAll('.bin').length") == [
        *(0, 2, 2, 2, 2, 1),
    ]

    (first, _), (second, _), _ = tab.each(".bar", SIZE)
    assert first / second == pytest.approx(9 / 5, rel=0.02)
    colours = tab.each(".bar", "getComputedStyle(it).backgroundColor")
    assert len(set(colours)) == 3
    assert tab.each(f"{over_time} rect", "getComputedStyle(it).fill") == colours[::-1]


@pytest.mark.parametrize("width", [1200, 380])
def test_the_page_leads_with_the_answer(plain, tab, width):
    def widths(selector):
        return [size[0] for size in tab.each(selector, SIZE)]

    gaps = dict.fromkeys(range(101, 201), 1000) | {50: 40_000}
    names = {50: "rare"}
    save(plain.trace, loop(name=lambda i: names.get(i % 200, "tick"), run=500, gap=gaps))
    report = plain.report()
    ledger = report["ledger"]
    screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    tab.call("Emulation.setDeviceMetricsOverride", **screen)
    try:
        tab.open(page := write_page(plain))
        assert_self_contained(tab, page)
        assert tab.each("h1") == [report["verdict"]]
        share = widths(".ledger .recurring")[0] / widths(".ledger")[0]
        assert share == pytest.approx(ledger["recurring_ns"] / ledger["span_ns"], abs=0.01)
        assert tab.each(".plot svg", "it.ariaLabel") == ["GPU use", "Step time"]
        assert min(widths(".plot .area, .plot .dots")) > 0.9 * widths(".plot")[0]
        assert "recurring: host-code" in tab.each(".finding")[0]
        assert tab.each(".flame > div", "it.className")[0] == "recurring"
        share = widths(".flame > div")[0] / widths(".flame")[0]
        idle_ns = ledger["span_ns"] - ledger["busy_ns"]
        assert share == pytest.approx(ledger["recurring_ns"] / idle_ns, abs=0.02)
        assert "tick" in tab.each(".flame .recurring")[0]
        assert len(set(tab.each(".flame > div", "it.offsetTop"))) == 1
    finally:
        tab.call("Emulation.clearDeviceMetricsOverride")


def test_an_outlier_opens_into_its_explanation_and_timeline(plain, tab):
    three_stalls(plain.trace)
    tab.open(write_page(plain))
    assert tab.each("details > div[id]", "it.checkVisibility()") == [True, False, False]
    tab.each("details:has(> #o2) > summary", "it.click()")
    tab.each("svg a[href='#o3']", "it.dispatchEvent(new MouseEvent('click'))")
    assert tab.each("details > div[id]", "it.checkVisibility()") == [True, True, True]

    (text,) = tab.each("#o2", "it.innerText.replace(/\\s+/g, ' ')")
    assert "5.00 ms lost in the delay of tick" in text
    assert "gpu-busy yes hog on stream 8" in text
    assert "tracer cannot see" in text
    assert sorted(tab.each("#o2 svg .name")) == ["stream 7", "stream 8", "thread 78"]
    assert tab.each("#o2 .subject") == ["cudaLaunchKernel, 4.0 us", "tick, 20.0 us"]
    assert "hog" in tab.each("#o2 .inside")


def save_ranks(tracer, count, events_of, **top):
    tracer.trace.mkdir()
    for rank in range(count):
        save(tracer.trace / f"{rank}.json", events_of(rank), rank, **top)


def test_ranks_stand_side_by_side_and_the_worst_keep_a_lane(plain, tab):
    save_ranks(plain, 20, lambda rank: loop(gap={100: 1000 * rank}))
    tab.open(write_page(plain, "--top", 12))
    lanes = tab.each("svg[aria-label='Latency over time'] .name")
    assert lanes[:17] == [f"rank {rank}" for rank in range(4, 20)] + ["the others"]
    bars = tab.each("tr:has(.bar)", "[it.cells[0].innerText, it.querySelector('.bar').style.width]")
    assert bars[-2:] == [["rank 18", "94.7%"], ["rank 19", "100%"]]
    assert len(tab.each("svg a[href]")) == 12
    assert all(tab.each("a[href]", "!!document.querySelector(it.getAttribute('href'))"))
    assert "leaves out 7 outliers" in tab.evaluate("document.body.innerText")


def test_names_stay_text(plain, tab):
    name = "</title></svg></style>'\"><img src=x onerror=alert(1)><script>alert(2)</script>&amp;"
    events = list(loop(name=name, step=name, gap={100: 5000}, run=5000))
    save_ranks(plain, 2, lambda rank: events, host_name=name)
    plain.trace = plain.trace.rename(plain.folder / "<img src=x>")
    tab.open(page := write_page(plain, "--top", 1))
    assert_self_contained(tab, page)
    assert tab.seen("Page.javascriptDialogOpening") == []
    assert tab.each("#o1 td").count(name) == 4
    assert "<img src=x>" in tab.evaluate("document.body.innerText")


def test_a_job_without_device_times_says_so(plain, tab):
    plain.run("job", "late", 200, 0, 0, 20_000_000, CUDALAT_MODE="calls")
    tab.open(page := write_page(plain))
    assert_self_contained(tab, page)
    assert "call p50" in tab.each("body > p")[0]
    assert any(text.startswith("device times") for text in tab.each("td.warning"))
    assert not re.search(r"(?<![a-z])nan(?![a-z])", page.read_text().split("</style>")[1])


def test_a_single_launch_can_be_drawn(tracer):
    save(tracer.trace, loop(1))
    text = write_page(tracer).read_text()
    assert "1 GPU operation" in text
    assert "nan" not in text and "inf" not in text.replace("inferred", "")


def test_the_page_stays_under_5_mb(plain):
    # An apostrophe takes six bytes once it is escaped.
    name = "'" * 600

    def events_of(rank):
        if rank == 0:
            return loop(22_000, busy=dict.fromkeys(range(100, 22_000), 200))
        return loop(60, name=name, step=f"{rank}{name}", gap={50: 100_000, 55: 200}, run=3000)

    save_ranks(plain, 140, events_of, host_name=name)
    page = write_page(plain, "--top", 0)
    text = page.read_text()
    assert "only the worst 20,000 outliers were kept" in text
    assert "This page leaves out" in text
    assert text.endswith("</html>\n")
    assert 2_000_000 < page.stat().st_size < 5_000_000
