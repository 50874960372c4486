"""Finding out, from a function's values alone, which of its inputs each output depends on."""

import math
from collections.abc import Callable

import numpy as np

NO_CAUSE = -1


def sole_causes(changes: Callable[[np.ndarray], np.ndarray], size: int) -> np.ndarray | None:
    """Find the one input that each output depends on, or return None if any depends on several.

    ``changes(chosen)`` tells which outputs change when the chosen inputs do. Choosing the inputs
    by each binary digit of their index spells out the cause in 2 log2(size) calls.
    """
    cause, has_cause = np.zeros((), int), np.zeros((), bool)
    for digit in range(math.ceil(math.log2(max(size, 2)))):
        chosen = (np.arange(size) >> digit) % 2 == 1
        ones, zeros = changes(chosen), changes(~chosen)
        if (ones & zeros).any() or (digit and ((ones | zeros) != has_cause).any()):
            return None
        cause, has_cause = cause + (ones.astype(int) << digit), ones | zeros
    return np.where(has_cause, cause, NO_CAUSE) if cause.max() < size else None
