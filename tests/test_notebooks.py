from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def has_figure(notebook):
    return any("image/png" in output.get("data", {}) for output in outputs(notebook))


@each_notebook
def test_outputs_are_saved(path):
    notebook = nbformat.read(path, as_version=4)
    assert has_figure(notebook)
    assert not any(output.output_type == "error" for output in outputs(notebook))


@pytest.mark.slow
@each_notebook
def test_notebook_runs(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert has_figure(notebook)
