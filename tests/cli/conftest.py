import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from bayesbandit.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in an empty folder. With --json, the result's ``json`` is parsed strictly."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)))
        if "--json" in arguments and result.exit_code in (0, 1, 3):
            result.json = json.loads(result.stdout, parse_constant=pytest.fail)
        return result

    return invoke


@pytest.fixture
def write_chains(tmp_path):
    """Write independent normal draws with the given means, a file a chain, and name the files."""
    rng = np.random.default_rng(0)

    def write(stem, chains=4, draws=1000, **means):
        names = [f"{stem}{chain}.csv" for chain in range(1, chains + 1)]
        for name in names:
            columns = {key: rng.normal(mean, 1, draws) for key, mean in means.items()}
            pd.DataFrame(columns).to_csv(tmp_path / name)
        return names

    return write
