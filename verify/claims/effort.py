"""The size of a search. It follows from the formulas, so that every machine gives one result."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from ...model import Model
from ...model.expressions import Call
from ...theory.laws import law_of
from ...theory.nodes import NUMERIC_ONLY, Alive, Lifelong, Mean
from ...theory.quantities import QUANTITIES, formula_of
from ..formulas import leaves_of
from ..levels import LEVELS, Level
from .ranges import Span

# The cost of a value, in compiled means over the frailty.
_QUADRATURE, _FORWARD_EQUATIONS, _NODES_IN_TIME = 10, 1500, 80
_AFFORDABLE = 150
"""A statement that costs more than this at each point is searched at fewer points."""


def affordable(level: Level, model: Model, statement: Call, spans: Mapping[str, Span]) -> Level:
    """The level with its search scaled to the statement's cost, but never below that of `quick`."""
    varied = any(span.low < span.high for name, span in spans.items() if name not in ("t", "m"))
    names = [x.name for x in leaves_of(statement) if isinstance(x, Call) and x.name in QUANTITIES]
    share = _AFFORDABLE / max(sum(_cost(model, name, varied) for name in names), _AFFORDABLE)
    least = LEVELS["quick"]
    return replace(
        level,
        points=max(round(share * level.points), min(least.points, level.points)),
        rounds=max(round(share * level.rounds), min(least.rounds, level.rounds)),
    )


def _cost(model: Model, name: str, varied: bool) -> int:
    """The forward equations are solved again for each set of parameters and covariates."""
    formula = formula_of(law_of(model), name)
    each = _QUADRATURE if formula.has(Mean, *NUMERIC_ONLY) else 1
    solving = _FORWARD_EQUATIONS * (varied and formula.has(Alive, Lifelong))
    return each * (_NODES_IN_TIME if formula.has(sp.Integral) else 1) + solving
