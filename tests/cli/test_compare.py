from pathlib import Path

import pytest

MODEL = """
def pymc_model(centre):
    import pymc as pm
    with pm.Model() as model:
        pm.Normal("mu", centre)
    return model
"""


def test_every_file_after_to_is_the_references(run, write_chains):
    mine, same = write_chains("mine", m=0, extra=0), write_chains("same", chains=3, mu=0)
    report = run("compare", *mine, "--to", *same, "--rename", "m=mu", "--json").json
    assert report["verdict"] == "pass"
    notes = "\n".join(report["notes"])
    assert "Read 4 × 1,000" in notes
    assert "Reference: Read 3 × 1,000" in notes
    assert any("'extra'" in finding["message"] for finding in report["findings"])
    shifted = write_chains("shifted", m=0.3)
    assert run("compare", *mine, "--to", *shifted).exit_code == 1


def test_names_match_but_for_letter_case_unless_both_spellings_are_in_use(run, write_chains):
    mine, theirs = write_chains("a", MU=0, Sd=9, sd=1), write_chains("b", mu=0, sd=1)
    report = run("compare", *mine, "--to", *theirs, "--json").json
    assert report["verdict"] == "pass"
    assert [row["name"] for row in report["comparison"]] == ["mu", "sd"]
    assert report["notes"][-1] == "Took 'MU' for the reference's 'mu'."
    assert run("compare", *mine, "--to", *theirs, "--var", "mu").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--to a1.csv a2.csv", "go before --to"),
        ("a1.csv --to a2.csv --set x=1", "are for a model"),
        ("a1.csv --to normal a2.csv", "neither other files"),
        ("a1.csv --to norml", "did you mean 'normal'"),
    ],
)
def test_bad_input(run, write_chains, arguments, message):
    write_chains("a", mu=0)
    result = run("compare", *arguments.split())
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("centre", "status"), [(2, 0), (2.3, 1)])
def test_against_nuts(run, write_chains, centre, status):
    Path("m.py").write_text(MODEL)
    files = write_chains("mine", mu=2)
    result = run("compare", *files, "--to=m.py", f"--set=centre={centre}", "--seed=1", "--json")
    assert result.exit_code == status
