from pathlib import Path


def test_the_list_names_each_models_data(run):
    assert run("models", "--json").json["eight_schools"]["data"] == ["y", "sigma"]
    assert "sd0" in run("models", "normal", "--json").json["normal"]["settings"]
    assert any(line.split()[:2] == ["normal", "y"] for line in run("models").stdout.splitlines())


def test_a_printed_model_is_a_model_file(run):
    Path("mine.py").write_bytes(run("models", "normal").stdout_bytes)
    assert run("sample", "mine.py", "--draws=5", "--out=o.nc").exit_code == 0
    assert "did you mean 'normal'" in run("models", "norml").stderr
