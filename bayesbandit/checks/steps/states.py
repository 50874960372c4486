"""The states at which steps are tested: ones that the sampler itself can reach.

They are taken from the sweep, just before each step runs. So they meet every constraint, and
hold derived quantities exactly as fresh or as stale as the step will find them.
"""

import contextlib
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesbandit.checks.steps.quantiles import QuantileGenerator
from bayesbandit.gibbs.sampler import Gibbs
from bayesbandit.gibbs.steps import Step, StepError

# What each sweep is: None is burn-in. Far-out sweeps draw with their normal scores inflated.
_SWEEPS = ("early", *[None] * 5, "typical", "typical", "typical", *["far-out"] * 3)
_INFLATION, _FARTHEST = 3.0, 5.0
# In the last two sweeps a scalar's normal score lies in this range, in one tail and then the other.
_TAIL = (3.0, 4.0)


@dataclass(frozen=True)
class State:
    """The value of every variable, at an "early", "typical" or "far-out" point of a chain."""

    kind: str
    values: dict[str, Any]


def states_before_steps(gibbs: Gibbs, rng: np.random.Generator) -> dict[Step, list[State]]:
    """Run a short chain, and return the states that each step met, a typical one first."""

    def inflated(to_go: int, used: int, count: int) -> np.ndarray:
        # Only a call's first variate, so that a rejection sampler's loop still ends.
        if (used, count) == (0, 1) and to_go < 2:
            return (-1) ** to_go * rng.uniform(*_TAIL, 1)
        return _FARTHEST * np.tanh(rng.normal(0, _INFLATION / _FARTHEST, count))

    met: dict[Step, list[State]] = {step: [] for step in gibbs.steps}
    values = gibbs.initial_state(rng)
    # A wrong step can drive the chain to where another raises. The states so far still serve.
    with contextlib.suppress(StepError):
        for done, kind in enumerate(_SWEEPS, 1):
            scores = functools.partial(inflated, len(_SWEEPS) - done)
            for step in gibbs.steps:
                if kind:
                    met[step].append(State(kind, values))
                new = None
                if kind == "far-out":
                    stand_in = QuantileGenerator(scores, rng.bit_generator)
                    with contextlib.suppress(StepError):
                        new = gibbs.apply(step, stand_in, values)
                values = values | (new or gibbs.apply(step, rng, values))
    for step, states in met.items():
        states.reverse()
        # The latest of each kind come first, so that the first few are varied.
        turns = [sum(s.kind == state.kind for s in states[:i]) for i, state in enumerate(states)]
        order = sorted(range(len(states)), key=lambda i: (turns[i], states[i].kind != "typical"))
        states = [states[i] for i in order]
        met[step] = states or [State("early", values)]
    return met
