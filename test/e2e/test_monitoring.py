"""The metrics, the alert rules and the dashboard in a real Prometheus; and the recipes."""

import contextlib
import json
import os
import re
import socket
import subprocess
import urllib.error
import urllib.parse

import pytest
from paths import ROOT
from tracing import MS
from watching import Watch, assert_agrees_with_report, await_true, fetch, total

MONITORING = ROOT / "examples/monitoring"
PROGRAMS = ROOT / ".deps/prometheus/usr/bin"
RANKS = 4


def promtool(*arguments, **options):
    if not PROGRAMS.is_dir():
        pytest.skip("no Prometheus: `make setup-dev` fetches it on Debian and Ubuntu")
    command = [PROGRAMS / "promtool", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


@contextlib.contextmanager
def prometheus(folder, target_port):
    """Yields a function that makes a query."""
    target = {"job_name": "cudalat", "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}]}
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(MONITORING / "alerts.yml")],
        "scrape_configs": [target],
    }
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def query(expression):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            answer = fetch(url)
        except urllib.error.URLError:
            return []
        return json.loads(answer)["data"]["result"] if answer else []

    command = [PROGRAMS / "prometheus", "--config.file=prometheus.yml", "--log.level=error"]
    command += [f"--web.listen-address={address}", "--storage.tsdb.path=data"]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            yield query
        finally:
            server.kill()


def dashboard_queries():
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    for target in (target for panel in panels for target in panel["targets"]):
        yield re.sub(r"\$__\w+", "1m", re.sub(r"\$(instance|program)", ".*", target["expr"]))


@pytest.mark.alone
def test_four_ranks_in_prometheus(plain):
    promtool("check", "rules", MONITORING / "alerts.yml")
    plain.trace.mkdir()
    with contextlib.ExitStack() as stack:
        watch = stack.enter_context(Watch(plain.tool, "--hang", "3s", plain.trace))
        query = stack.enter_context(prometheus(plain.folder, watch.port))
        jobs = [
            stack.enter_context(plain.start("job", "steered", 10 * MS, RANK=rank))
            for rank in range(RANKS)
        ]
        await_true(lambda: len(query("rate(cudalat_operations_total[1m]) > 0")) == RANKS)
        assert not query('ALERTS{alertname="CudalatHang"}')

        os.write(jobs[1].stdin.fileno(), b"xd" * 5)
        os.write(jobs[2].stdin.fileno(), b"h")
        for alert in ['alertname="CudalatStall", rank="1"', 'alertname="CudalatHang", rank="2"']:
            await_true(lambda alert=alert: query(f'ALERTS{{{alert}, alertstate="firing"}}'))
        assert len(query('ALERTS{alertname="CudalatHang"}')) == 1
        for expression in dashboard_queries():
            values = [it["value"][1] for it in query(expression)]
            assert values and "NaN" not in values, expression
        promtool("check", "metrics", input=watch.page())

        os.write(jobs[2].stdin.fileno(), b"x")
        await_true(lambda: not query('ALERTS{alertname="CudalatHang"}'))
        for job in jobs:
            plain.finish(job)
        metrics = watch.final_metrics(RANKS)
        report = plain.report()
        scraped = "sum(cudalat_operations_total)"
        await_true(lambda: query(f"{scraped} == {report['totals']['operations']}"))
        for name in (name for name in metrics if re.search("_(total|bucket|count|sum)$", name)):
            assert query(f"max(resets({name}[10m])) == 0"), name
        assert query("min(avg_over_time(up[10m])) > 0.8")
    assert_agrees_with_report(metrics, report)
    assert total(metrics, "cudalat_gpu_revised_seconds") < report["ledger"]["span_ns"] / 1e9 / 10
    assert total(metrics, "cudalat_step_seconds_count", rank="0") > 50
    for process in report["processes"]:
        busy = {"account": "busy", "rank": str(process["rank"]), "gpu": "0", "program": "job"}
        busy_s = process["devices"][0]["busy_ns"] / 1e9
        assert total(metrics, "cudalat_gpu_seconds_total", **busy) == pytest.approx(busy_s)


def test_the_slow_rules_fire_and_a_restart_of_the_watcher_does_not(tmp_path):
    starved = 'cudalat_gpu_seconds_total{account="recurring", cause="data-loader"}'
    count = 'count by (alertname) (ALERTS{alertstate="firing"})'
    names = ["CudalatGpuStarved", "CudalatRecordsDropped", "CudalatWatchBehind"]
    firing = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names]
    case = {
        "interval": "1m",
        "input_series": [
            {"series": starved, "values": "0+30x30"},
            {"series": "cudalat_dropped_total", "values": "0x20 5x10"},
            {"series": "cudalat_watch_behind_seconds", "values": "0.1x15 60+60x15"},
        ],
        "promql_expr_test": [
            {"expr": count, "eval_time": "10m", "exp_samples": []},
            {"expr": count, "eval_time": "22m", "exp_samples": firing},
        ],
    }
    stalled = 'cudalat_gpu_seconds_total{account="stall", cause="io"}'
    restart = {
        "interval": "15s",
        "input_series": [{"series": stalled, "values": "100x19 97x20"}],
        "promql_expr_test": [{"expr": count, "eval_time": "5m", "exp_samples": []}],
    }
    rules = {"rule_files": [str(MONITORING / "alerts.yml")], "tests": [case, restart]}
    (tmp_path / "test.yml").write_text(json.dumps(rules))
    promtool("test", "rules", tmp_path / "test.yml")


@pytest.mark.parametrize("name", ["sidecar", "daemonset"])
def test_the_kubernetes_recipes_use_real_options(plain, name):
    recipe = (MONITORING / f"kubernetes-{name}.yaml").read_text()
    arguments = re.search(r"args: \[(.*), /traces\]", recipe)[1].replace('"', "").split(", ")
    # All options are checked before the folder, and that before anything listens.
    assert "missing: No such file" in plain.cudalat(*arguments, "missing", status=2).stderr


SRUN = """#!/bin/bash
while [[ $1 == --* ]]; do
    [[ $1 == --output ]] && exec >"$2"
    [[ $1 == --overlap ]] && shift || shift 2
done
exec "$@"
"""


def test_the_slurm_recipe_with_a_stand_in_for_srun(plain):
    (plain.folder / "srun").write_text(SRUN)
    (plain.folder / "srun").chmod(0o700)
    path = f"{plain.folder}:{plain.tool.parent}:{os.environ['PATH']}"
    slurm = {"SLURM_JOB_ID": 7, "SLURM_JOB_NUM_NODES": 1, "TRACES": plain.folder, "LISTEN": None}
    job = [plain.standin / "job", "late", 200, 200, 50 * MS]
    plain.run("bash", MONITORING / "slurm.sbatch", *job, PATH=path, LD_PRELOAD=None, **slurm)
    events = (plain.folder / "cudalat-%j-%N.jsonl").read_text().splitlines()
    assert {json.loads(line)["event"] for line in events} == {"started", "stall", "ended"}
