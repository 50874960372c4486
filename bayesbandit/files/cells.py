"""Turning a column of text into numbers, in whichever way its writer's language spells them."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BOOLEANS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
MISSING = r"na|n/a|null|none|missing|[-.?]+|#[a-z/0_]+[!?]|#n/a"

_PLAIN = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_OTHER_MARK = {".": ",", ",": "."}


class CellError(Exception):
    """The cell at ``index`` cannot be read, for the reason given."""

    def __init__(self, index: int, reason: str) -> None:
        self.index, self.reason = index, reason


def to_numbers(cells: Any, table: Iterable[Any], separator: str, counts: bool) -> np.ndarray:
    """Read an Arrow column of text as floats. The rest of ``table`` settles what a mark means."""
    try:
        numbers = to_array((chunk.cast(pa.float64()) for chunk in cells.chunks), len(cells), float)
        # Between semicolons, or in a count, 1.234 may be a thousand and more.
        if not ((separator == ";" or counts) and _ambiguous(cells, ".")):
            return numbers
    except pa.ArrowInvalid:
        pass

    # Spell each distinct cell plainly. They are in order of first appearance.
    codes, distinct = factorize(cells)
    try:
        spelled = _spell_plainly(distinct, table, separator, counts)
    except CellError as error:
        raise CellError(int(np.argmax(codes == error.index)), error.reason) from None
    return pc.cast(spelled, pa.float64()).to_numpy()[codes]


def factorize(cells: Any) -> tuple[np.ndarray, Any]:
    """Return each cell's index into the distinct cells, and those."""
    chunks = pc.dictionary_encode(cells).chunks
    return to_array((chunk.indices for chunk in chunks), len(cells), np.intp), chunks[-1].dictionary


def to_array(chunks: Iterable[Any], length: int, dtype: Any) -> np.ndarray:
    """Join Arrow arrays of numbers. Arrow's own conversion would spend time importing pandas."""
    joined, start = np.empty(length, dtype), 0
    for chunk in chunks:
        joined[start : (start := start + len(chunk))] = np.from_dlpack(chunk)
    return joined


def holds_words(cells: Any) -> bool:
    """Whether a column's first cells are words, none of them a number, even a spoilt one."""
    values = "|".join([*BOOLEANS, MISSING, "[-+]?(nan|inf|infinity)"])
    return not _any(cells[:100], rf"(?i)^\s*({values})?\s*$|(^|[^\pL\d_])\d")


def _spell_plainly(cells: Any, table: Iterable[Any], separator: str, counts: bool) -> Any:
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFC")))
    cells = pc.replace_substring(cells, "−", "-")
    cells = _without_currency(cells)
    word = pc.index_in(cells, pa.array(list(BOOLEANS)))
    cells = pc.coalesce(pa.array(list(BOOLEANS.values())).take(word), cells)

    mark = _decimal_mark(cells, table, separator, counts)
    groups = rf"[{_OTHER_MARK[mark]} '\x{{a0}}\x{{202f}}]"
    grouped = pc.match_substring_regex(
        cells, rf"^[-+]?[1-9]\d?\d?({groups}\d{{3}})+([{mark}]\d*)?$"
    )
    cells = pc.if_else(grouped, pc.replace_substring_regex(cells, groups, ""), cells)
    plain = pc.replace_substring(cells, ",", ".")
    if (index := pc.index(pc.match_substring_regex(plain, _PLAIN), False).as_py()) >= 0:
        raise CellError(index, "is not a number")
    if (index := pc.index(pc.match_substring(cells, _OTHER_MARK[mark]), True).as_py()) >= 0:
        raise CellError(index, f"has another decimal mark than the {mark!r} of other cells")
    return plain


def _without_currency(cells: Any) -> Any:
    """Drop the column's currency sign. A second currency stays, and is refused as no number."""
    if (first := pc.index(pc.match_substring_regex(cells, r"\p{Sc}"), True).as_py()) < 0:
        return cells
    sign = next(c for c in cells[first].as_py() if unicodedata.category(c) == "Sc")
    pattern = rf"^([-+]?)[{sign}]\pZ?|\pZ?[{sign}]$"
    return pc.replace_substring_regex(cells, pattern, r"\1", max_replacements=1)


def _decimal_mark(cells: Any, table: Iterable[Any], separator: str, counts: bool) -> str:
    """Return the column's decimal mark, and refuse to guess whether 1,234 is above a thousand."""
    for mark in ".,":
        if _any(cells, _surely_decimal(mark)):
            return mark
    doubtful = next((mark for mark in ",." if _ambiguous(cells, mark)), None)
    if doubtful is None:
        return "," if _any(cells, r"\.\d{3}\.") else "."
    native = "," if separator == ";" else "."
    if counts and (doubtful != native or _any(cells, r"[.,]\d*[1-9]")):
        return _OTHER_MARK[doubtful]
    if doubtful == native == "." and not counts:
        return "."
    for column in table:
        for mark in ".,":
            if _any(column, _surely_decimal(mark)):
                return mark
    if doubtful == native and not counts:
        return native
    raise CellError(
        pc.index(pc.match_substring(cells, doubtful), True).as_py(),
        f"is ambiguous, as {doubtful!r} may mark decimals or thousands; save the table with "
        "commas between columns, decimal points, and no thousands separators",
    )


def _surely_decimal(mark: str) -> str:
    """Match a number in which ``mark`` cannot be separating thousands."""
    m, other = f"[{mark}]", _OTHER_MARK[mark]
    return (
        rf"(?i)^\s*[-+]?((0?|\d{{4,}}|\d+([{other} \x{{a0}}]\d{{3}})+){m}\d+"
        rf"|\d+{m}(\d{{1,2}}|\d{{4,}})|\d+{m}\d*e[-+]?\d+)\s*$"
    )


def _ambiguous(cells: Any, mark: str) -> bool:
    """Whether some cells hold ``mark`` and each could be separating one group of thousands."""
    marked = cells.filter(pc.match_substring(cells, mark))
    one_group = rf"^[-+]?[1-9]\d?\d?[{mark}]\d{{3}}$"
    return all(
        pc.all(pc.match_substring_regex(part, one_group)).as_py() for part in (marked[:20], marked)
    )


def _any(cells: Any, pattern: str) -> bool:
    return any(
        pc.any(pc.match_substring_regex(part, pattern)).as_py() for part in (cells[:20], cells)
    )
