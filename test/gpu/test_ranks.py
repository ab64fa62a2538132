"""Four torchrun ranks on one GPU: the report names the late one, and why it was late."""

import socket

import pytest
from paths import ROOT

from gpu import jobs, verdict


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.usefixtures("pytorch")
def test_late_rank(folder, seed, note):
    torchrun = [jobs.PYTHON, "-m", "torch.distributed.run", "--nproc-per-node=4"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    script = [ROOT / "examples/pytorch/late_rank.py", "-s", seed, "-n", 2, "-N", 150]
    environment = {**jobs.traced(folder), "GLOO_SOCKET_IFNAME": "lo"}
    job = jobs.Job([*torchrun, *script], folder, environment).wait(60)
    late = job.fact("late")["rank"]
    verdict.write_truth(folder, job, rank=late)
    truth, found = verdict.read_recording(folder)
    findings = verdict.find_stalls(truth, found)
    note(f"rank {late} of 4 was made late: {'; '.join(map(str, findings))}")
    assert {outlier["rank"] for outlier in found["outliers"]} >= {0, 1, 2, 3}
    verdict.assert_complete(found["totals"])
    assert len(findings) == 2
    for finding in findings:
        assert finding.right and finding.outlier["rank"] == late
        during = [o for o in found["outliers"] if verdict.overlap_ns(o, finding.stall) > 0]
        assert {o["rank"] for o in during if o["cause"] == "python-gc"} == {late}
