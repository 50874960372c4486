import csv
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from bayesbandit.cli.main import main

NAMES = ["<b>", "$x_{", "[red]", "=1+1", "\x1b[2J", "NA", "007"]


@pytest.fixture
def arms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options):
        Path("log.csv").write_text(text)
        return CliRunner().invoke(main, ["arms", "log.csv", *options])

    return run


def test_the_answer_comes_first_and_the_model_is_named(arms):
    result = arms("arm,successes,trials\nold,100,1000\nnew,160,1000\n")
    assert result.exit_code == 0
    assert result.stdout.startswith("'new' is best")
    assert "BetaBernoulli" in result.stdout
    assert "(161, 841)" in result.stdout


def test_json_with_a_prior(arms):
    result = arms(
        "x,y,z\nA,TRUE,0\n", "--arm=x", "--reward=y", "--model=beta_bernoulli:2,7", "--json"
    )
    (row,) = json.loads(result.stdout)["arms"]
    assert (row["mean"], row["allocation"]) == (pytest.approx(0.3), 1000)


def test_names_stay_text_in_every_output(arms):
    log = "arm,reward\n" + "".join(f"{name},1\n" for name in NAMES)
    result = arms(log, "--csv", "out.csv", "--plot", "out.png")
    assert result.exit_code == 0
    assert all(name.replace("\x1b", r"\x1b") in result.stdout for name in NAMES)
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        assert "'=1+1" in [row["arm"] for row in csv.DictReader(file)]
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--csv", "log.csv"], "it is an input"),
        (["--plot", "absent/out.png"], "cannot write"),
        (["--plot", "out.txt"], "must end in"),
        (["--model", "beta"], "no reward model"),
        (["--model", "beta_bernoulli", "--csv", "out.csv"], "log.csv, row 3, column 'reward'"),
    ],
)
def test_bad_input_writes_nothing(arms, options, message):
    result = arms("arm,reward\nA,1\nA,2\n", *options)
    assert result.exit_code == 2
    assert message in result.stderr
    assert [file.name for file in Path().iterdir()] == ["log.csv"]


@pytest.mark.slow
def test_check(arms):
    result = arms("arm,successes,trials\na,0,3\nb,160,1000\n", "--check", "--seed=1", "--json")
    assert result.exit_code == 0
    assert json.loads(result.stdout)["check"]["verdict"] == "pass"
