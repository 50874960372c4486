"""Renaming and selecting the variables in a file of draws."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from bayesbandit._runtime.errors import InputError, suggest
from bayesbandit.checks import draws_from_table as tabular


@dataclass(frozen=True)
class Selection:
    """The user's renaming and selection of variables."""

    wanted: list[str]
    rename: dict[str, str]

    def apply(self, names: Iterable[str], source: str) -> dict[str, str]:
        """Map those of a file's columns or variables that are kept to their new names."""
        new = {}
        for name in names:
            variable = tabular.variable_of(name)
            moved = self.rename.get(variable, variable) + name.removeprefix(variable)
            new[name] = self.rename.get(name, moved)
        for asked, known in ((self.rename, new.keys()), (self.wanted, new.values())):
            variables = dict.fromkeys(map(tabular.variable_of, known))
            for name in asked:
                if name not in variables and name not in known:
                    hint = suggest(name, variables)
                    raise InputError(f"{source} has no variable {name!r}{hint}")
        chain, counters = tabular.bookkeeping_columns(new.values())
        keep = {*self.wanted, chain, *counters, ".log_weight"}
        kept = {
            old: name
            for old, name in new.items()
            if not self.wanted
            or {name, tabular.variable_of(name)} & keep
            or tabular.statistic_name(name)
        }
        if (repeated := pd.Index(kept.values())).has_duplicates:
            name = repeated[repeated.duplicated()][0]
            raise InputError(f"{source}: renaming leaves two variables called {name!r}")
        return kept

    def of(self, dataset: xr.Dataset, source: str) -> xr.Dataset:
        """Return the chosen variables of ``dataset`` under their new names."""
        kept = self.apply(map(str, dataset), source)
        if taken := [new for new in kept.values() if new in dataset.dims or new in dataset.coords]:
            raise InputError(f"{source} has a dimension called {taken[0]!r}; choose another name")
        return dataset[list(kept)].rename_vars(kept)
