"""SciPy's special functions, under names of our own.

The simulator teaches numba to call these. Teaching it SciPy's own names would change how
everyone else's code in the process compiles.
"""

from collections.abc import Callable
from typing import Any

from scipy import special

ALIASES: dict[str, Callable[..., Any]] = {}


def _alias(name: str) -> Callable[..., Any]:
    ufunc = getattr(special, name)

    def call(*arguments: Any) -> Any:
        return ufunc(*arguments)

    ALIASES[name] = call
    return call


betainc = _alias("betainc")
betaincinv = _alias("betaincinv")
gammainc = _alias("gammainc")
gammaincc = _alias("gammaincc")
gammainccinv = _alias("gammainccinv")
gammaincinv = _alias("gammaincinv")
ndtr = _alias("ndtr")
ndtri = _alias("ndtri")
stdtr = _alias("stdtr")
stdtrit = _alias("stdtrit")
