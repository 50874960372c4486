"""Telling many lines apart."""

from typing import Any

# Okabe and Ito's colours, which readers with any kind of colour vision can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", "-.")


def series_style(index: int) -> dict[str, Any]:
    """Return the colour and the dashes of one line."""
    turn, place = divmod(index, len(_COLOURS))
    return {"color": _COLOURS[place], "linestyle": _DASHES[turn % len(_DASHES)]}
