"""Healthy programs get no invented cause, and under 1% of their time is reported as lost."""

import pytest

from gpu import jobs, verdict

# Each program, and the causes that do occur in it.
PROGRAMS = {
    "deep-pipeline": ["queue-full"],
    "overlapping-streams": [],
    "event-chain": [],
    "graph-replay": [],
    "idle-server": ["cold-start"],
}


@pytest.fixture
def check(request, folder, note):
    def run_and_judge(command, true_causes=()):
        job = jobs.Job(command, folder, jobs.traced(folder)).wait(45)
        verdict.write_truth(folder, job, true_causes=true_causes)
        truth, found = verdict.read_recording(folder)
        verdict.assert_complete(found["totals"])
        note(f"{request.node.name}: {verdict.assert_healthy(truth, found):.2%} lost")
        return job

    return run_and_judge


@pytest.mark.parametrize("name", PROGRAMS)
def test_healthy(name, check):
    check([jobs.PROGRAMS / "healthy", name], PROGRAMS[name])


@pytest.mark.usefixtures("pytorch")
def test_healthy_pytorch_training(check):
    check([jobs.PYTHON, jobs.HERE / "frameworks/train.py"], ["queue-full", "python-gc"])


@pytest.mark.parametrize(("name", "tag"), [("launch_floor", "floor"), ("phantom_idle", "idle")])
def test_healthy_question(name, tag, check, folder, note):
    command = [jobs.EXAMPLES / "questions" / name]
    untraced = jobs.Job(command, folder, name="untraced").wait().fact(tag)
    note(f"{name}: untraced {untraced}, traced {check(command).fact(tag)}")
