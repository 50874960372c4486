"""Evaluating PyTensor graphs with NumPy, in double precision and with nothing to compile.

The tests evaluate each graph a few times on large batches, where NumPy is as fast as compiled
code and a compiler would take far longer than all the tests together.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytensor
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from scipy import special

# Scalar operations whose own NumPy equivalent is missing, or takes a fixed number of arguments.
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": lambda *terms: functools.reduce(np.add, terms),
    "Mul": lambda *factors: functools.reduce(np.multiply, factors),
    "Cast": np.asarray,
    "Identity": np.asarray,
    "Clip": np.clip,
    "Second": lambda like, value: np.broadcast_arrays(like, value)[1],
    "Softplus": lambda x: np.logaddexp(0, x),
    "Log1mexp": lambda x: np.where(x < -0.7, np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
}


@contextmanager
def without_compiler() -> Iterator[None]:
    """Keep PyTensor from its C compiler, and NumPy from warning of far-out values."""
    with pytensor.config.change_flags(cxx=""), np.errstate(all="ignore"):
        yield


def widen(value: Any) -> Any:
    """Return numbers as 64-bit arrays, since PyTensor stores constants in the narrowest type."""
    if not isinstance(value, np.ndarray | np.generic | int | float):
        return value
    value = np.asarray(value)
    wide = {"f": np.float64, "i": np.int64, "u": np.int64}.get(value.dtype.kind)
    return value.astype(wide, copy=False) if wide else value


class Program:
    """The graph of ``outputs`` as a function of ``inputs``.

    Whatever follows from constants and from the values in ``known`` is computed once, here.
    """

    def __init__(
        self, inputs: Sequence[Any], outputs: Sequence[Any], known: Mapping[Any, Any] | None = None
    ) -> None:
        self._inputs, self._outputs = inputs, outputs
        self._known = {variable: widen(value) for variable, value in (known or {}).items()}
        self._pending = []
        nodes = list(toposort(outputs, blockers=[*inputs, *self._known]))
        for variable in [*outputs, *(v for node in nodes for v in node.inputs)]:
            if isinstance(variable, Constant):
                self._known[variable] = widen(variable.data)
            elif hasattr(variable, "get_value") and variable not in inputs:
                self._known[variable] = widen(variable.get_value(borrow=True))
        for node in nodes:
            operation = _operation(node)
            if all(variable in self._known for variable in node.inputs):
                results = operation(*(self._known[variable] for variable in node.inputs))
                self._known.update(zip(node.outputs, results))
            else:
                self._pending.append((operation, node))

    def __call__(self, *arguments: Any) -> list[Any]:
        values = self._known | dict(zip(self._inputs, map(widen, arguments)))
        for operation, node in self._pending:
            values.update(zip(node.outputs, operation(*[values[v] for v in node.inputs])))
        return [values[variable] for variable in self._outputs]


def _operation(node: Any) -> Callable[..., Sequence[Any]]:
    """Return a function from the node's inputs to its outputs."""
    op = node.op
    if isinstance(op, DimShuffle):
        order = [axis for axis in op.new_order if axis != "x"] + list(op.drop)
        index = tuple(None if axis == "x" else slice(None) for axis in op.new_order)
        index += (0,) * len(op.drop)  # type: ignore[assignment]
        return lambda x: (np.asarray(np.transpose(x, order)[index]),)

    if isinstance(op, Elemwise) and (function := _numpy_function(op.scalar_op)):
        dtype = widen(np.empty(0, node.outputs[0].dtype)).dtype
        if dtype.kind != "b" and function is not np.where:
            # NumPy refuses to subtract booleans, and takes their logarithm in half precision.
            return lambda *xs: (
                np.asarray(
                    function(*[x.astype(dtype) if x.dtype == bool else x for x in xs]), dtype
                ),
            )
        return lambda *xs: (np.asarray(function(*xs), dtype),)

    def perform(*arguments: Any) -> list[Any]:
        cells: list[list[Any]] = [[None] for _ in node.outputs]
        op.perform(node, list(arguments), cells)
        return [widen(cell[0]) for cell in cells]

    return perform


def _numpy_function(scalar_op: Any) -> Callable[..., Any] | None:
    if function := _ELEMENTWISE.get(type(scalar_op).__name__):
        return function
    path, _, outputs = getattr(scalar_op, "nfunc_spec", None) or ("", 0, 0)
    module = special if path.startswith("scipy.special.") else np
    return getattr(module, path.rpartition(".")[2], None) if outputs == 1 else None
