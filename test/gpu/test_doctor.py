"""`cudalat doctor` finds a working machine, and measures it."""

import doctor_output
from paths import BUILD

from gpu import jobs


def test_doctor(folder, note):
    job = jobs.Job([BUILD / "bin/cudalat", "doctor", "--rounds", 3], folder).wait(60)
    note(f"cudalat doctor, in {job.seconds:.1f} s\n{job.output()}")
    checks = doctor_output.checks(job.output())
    for subject in "driver", "library", "CUPTI", "clock":
        assert checks[subject].result == "ok", checks[subject]
    assert "1,000 of 1,000" in checks["CUPTI"].finding
    floor = doctor_output.floor(job.output())
    assert len(floor) == 3
    for row in floor.values():
        assert all(row.values()) and row["untraced"].us > 0
