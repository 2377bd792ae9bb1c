"""The size of a search. It follows from the formulas, so that every machine gives one result."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import sympy as sp

from ...model import Model
from ...model.expressions import Call
from ...model.symbols import Floats, Formula
from ...theory.laws import law_of
from ...theory.nodes import NUMERIC_ONLY, Alive, Lifelong, Mean
from ...theory.quantities import QUANTITIES, formula_of
from ..formulas import Values, leaves_of
from ..levels import LEVELS, Level
from .declaration import Trial
from .ranges import Span
from .search import Sides

# The cost of a value, in compiled means over the frailty.
_QUADRATURE, _FORWARD_EQUATIONS, _NODES_IN_TIME = 10, 1500, 80
_AFFORDABLE = 150
"""A statement that costs more than this at each point is searched at fewer points."""
_STEP = 2
"""So few points that their solutions are still in theory's cache when the next term needs them."""


def affordable(level: Level, model: Model, statement: Call, spans: Mapping[str, Span]) -> Level:
    """The level with its search scaled to the statement's cost, but never below that of `quick`."""
    cost = sum(map(_cost, _formulas(model, statement)))
    cost += _FORWARD_EQUATIONS * is_slow(model, statement, spans)
    share = _AFFORDABLE / max(cost, _AFFORDABLE)
    least = LEVELS["quick"]
    return replace(
        level,
        points=max(round(share * level.points), min(least.points, level.points)),
        rounds=max(round(share * level.rounds), min(least.rounds, level.rounds)),
    )


def is_slow(model: Model, statement: Call, spans: Mapping[str, Span]) -> bool:
    """Whether each set of parameters and covariates needs its own solution of forward equations."""
    varied = any(span.low < span.high for name, span in spans.items() if name not in ("t", "m"))
    return varied and any(x.has(Alive, Lifelong) for x in _formulas(model, statement))


def in_steps(sides: Sides, trial: Trial) -> Sides:
    """The same sides, a few points at a time, so that the search shows its progress."""
    done = 0

    def evaluate(points: Mapping[str, Floats]) -> Values:
        nonlocal done
        size = len(next(iter(points.values())))
        parts, total = [], done + size
        for start in range(0, size, _STEP):
            some = {name: values[start : start + _STEP] for name, values in points.items()}
            count = min(_STEP, size - start)
            parts.append([np.broadcast_to(x, count) for x in sides.evaluate(some)])
            done += count
            trial.progress("points of a slow search", done, total)
        return Values(*np.concatenate(parts, axis=1))

    return replace(sides, evaluate=evaluate)


def _formulas(model: Model, statement: Call) -> list[Formula]:
    names = [x.name for x in leaves_of(statement) if isinstance(x, Call) and x.name in QUANTITIES]
    return [formula_of(law_of(model), name) for name in names]


def _cost(formula: Formula) -> int:
    each = _QUADRATURE if formula.has(Mean, *NUMERIC_ONLY) else 1
    return each * (_NODES_IN_TIME if formula.has(sp.Integral) else 1)
