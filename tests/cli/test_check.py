import subprocess
import sys
from pathlib import Path

import pytest

MODEL = """
import bayesbandit as bb
print("loading")
def mu(rng, y, extra): return rng.normal(y.sum() / (len(y) + 1), (len(y) + 1 + extra) ** -0.5)
def sampler(y, extra=0.0): return bb.Gibbs([mu], init={"mu": 0.0}, data={"y": y, "extra": extra})
def pymc_model(y):
    import pymc as pm
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=y)
    return model
"""


@pytest.mark.parametrize(("extra", "status", "suspects"), [(0, 0, []), (1, 1, ["mu"])])
def test_a_users_model_that_prints(run, extra, status, suspects):
    Path("m.py").write_text(MODEL)
    Path("y.json").write_text("[0.5, 1.5, 2]")
    options = f"--data y.json --set extra={extra} --test steps --seed 1 --json"
    result = run("check", "m.py", *options.split())
    assert (result.exit_code, result.json["suspects"]) == (status, suspects)
    assert "loading" in result.stderr


def test_the_output_is_tried_before_the_model_is_run(run):
    Path("m.py").write_text("1 / 0")
    assert "cannot write" in run("check", "m.py", "--html", "absent/report.html").stderr


def test_the_report_says_when_example_data_were_used(run):
    result = run("check", "normal", "--test", "convergence", "--seed", "1")
    assert result.exit_code == 0
    assert "example data were used" in result.stdout


@pytest.mark.slow
def test_the_main_job_in_a_fresh_process(tmp_path):
    (tmp_path / "d.csv").write_text("time\n28\n26\n33\n24\n34\n-44\n27\n16\n40\n-2\n29\n22\n")
    command = "-m bayesbandit check normal --data d.csv --html report.html --seed 1"
    result = subprocess.run(
        [sys.executable, *command.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "Wrote report.html.\n")
    assert result.stdout.startswith("PASS")
    assert "example data" not in result.stdout
    assert "sigma2" in (tmp_path / "report.html").read_text()
