import runpy
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_the_api_reference_is_current():
    built = runpy.run_path(str(DOCS / "build_api.py"))["build"]()
    assert "#### Gibbs.sample" in built
    assert (DOCS / "api.md").read_text(encoding="utf-8") == built, "run python docs/build_api.py"
