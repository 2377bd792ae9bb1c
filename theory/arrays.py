"""Formulas as arrays of doubles: the walk over a sympy tree."""

import operator
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from ..model.expressions import ARITHMETIC
from ..model.log_time import LogHazard
from ..model.process import whole_periods
from ..model.special import Special
from ..model.symbols import COUNT, TIME, Floats, Formula
from . import nodes
from .laws import Law
from .nodes import Unavailable
from .wide import Wide

Values = Mapping[Formula, Wide]

FUNCTIONS: dict[str, Callable[..., Wide]] = {
    **ARITHMETIC,
    "exp": Wide.exp,
    "log": Wide.log,
    "gamma": Wide.gamma,
    "sqrt": lambda x: x ** Wide.of(0.5),
    "sin": lambda x: Wide(np.sin(x.floats)),
    "cos": lambda x: Wide(np.cos(x.floats)),
    "Abs": lambda x: Wide(np.abs(x.value), x.scale),
    "factorial": lambda x: (x + Wide.of(1)).gamma(),
    "Min": lambda *xs: Wide(reduce(np.minimum, (x.floats for x in xs))),
    "Max": lambda *xs: Wide(reduce(np.maximum, (x.floats for x in xs))),
    "floor": lambda x: Wide(whole_periods(x.floats)),
    "Add": lambda *xs: reduce(operator.add, xs),
    "Mul": lambda *xs: reduce(operator.mul, sorted(xs, key=lambda x: x.size)),
    "Pow": operator.pow,
    "LessThan": lambda x, y: Wide.of(x.floats <= y.floats),
    "GreaterThan": lambda x, y: Wide.of(x.floats >= y.floats),
}


class Numbers:
    """Formulas of one law at given values of their symbols."""

    special: ClassVar[dict[Any, Callable[["Numbers", Formula], Wide]]] = {}
    """How to evaluate the pieces that need more than their arguments' values."""

    def __init__(self, law: Law, values: Values) -> None:
        self.law, self.values = law, values
        self._known: dict[Formula, Wide] = dict(values)

    def at(self, changes: Values) -> "Numbers":
        return Numbers(self.law, {**self.values, **changes})

    def of(self, formula: Formula) -> Wide:
        if formula not in self._known:
            self._known[formula] = self._compute(formula)
        return self._known[formula]

    def _compute(self, formula: Formula) -> Wide:
        if formula.is_Atom:
            return Wide.of(float(formula))
        kind, arguments = formula.func, formula.args
        if kind in self.law.curves:
            cumulative = kind in (nodes.mu, nodes.H)
            return self._curve(self.law.curves[kind], self.of(arguments[0]), cumulative)
        if kind in self.special:
            return self.special[kind](self, formula)
        if isinstance(formula, Special):
            return Wide(formula.doubles(*(self.of(x).floats for x in arguments)))
        if kind == sp.log and arguments[0].is_Add and arguments[0].args[0] == 1:
            return self.of(arguments[0] - 1).log1p()
        if kind == sp.Add and len(arguments) == 2 and arguments[0] in (1, -1):
            one, other = arguments
            if (-one * other).func == sp.exp:
                exponent = self.of((-one * other).args[0]).floats
                if np.all(exponent < 700):
                    return Wide(-float(one) * np.expm1(exponent))
        if kind.__name__ not in FUNCTIONS:
            raise Unavailable(f"{kind.__name__} cannot be evaluated")
        return FUNCTIONS[kind.__name__](*map(self.of, arguments))

    def _curve(self, curve: Formula, time: Wide, cumulative: bool) -> Wide:
        """A rate such as the lognormal's is 0/0 at t = 0, so its limit is taken from just after."""
        value = self.at({TIME: time}).of(curve)
        if time.value.all():
            return value
        lost = (time.value == 0) & (np.isnan(value.value) | curve.has(LogHazard))
        if not lost.any():
            return value
        if cumulative:
            return Wide(np.where(lost, 0, value.floats))
        limit = self.at({TIME: Wide.from_log(np.asarray(-1e5))}).of(curve).floats
        return Wide(np.where(lost, limit, value.floats))

    def rows(self, *formulas: Formula) -> tuple[tuple[int, ...], Callable[[Any], "Numbers"]]:
        """The shape over which these formulas vary, and the values at chosen flat rows of it."""
        used = set().union(*(_symbols(self.law, formula) for formula in formulas))
        values = {symbol: value for symbol, value in self.values.items() if symbol in used}
        shapes = [np.shape(part) for value in values.values() for part in value.parts]
        shape = np.broadcast_shapes(*shapes)

        def flatten(x: Floats) -> Floats:
            return np.broadcast_to(x, shape).reshape(-1, 1) if np.ndim(x) else x

        flat = {symbol: value.map(flatten) for symbol, value in values.items()}

        def chosen(rows: Any) -> Numbers:
            pick = lambda x: x[rows] if np.ndim(x) else x  # noqa: E731
            return Numbers(self.law, {symbol: value.map(pick) for symbol, value in flat.items()})

        return shape, chosen

    def logs(self, formula: Formula, shape: tuple[int, ...]) -> Floats:
        return np.broadcast_to(self._log(formula), shape)

    def _log(self, formula: Formula) -> Floats:
        """As `of(formula).log()`, with no exponential taken only to be undone."""
        if formula.func == sp.exp:
            return self.of(formula.args[0]).floats
        if formula.is_Mul and all(factor.is_positive for factor in formula.args):
            logs = sorted(map(self._log, formula.args), key=np.size)
            if np.isnan(total := reduce(operator.add, logs)).any():
                # Where a rate is 0, so is its mean, even over a frailty that has no mean.
                return np.where(reduce(np.fmin, logs) == -np.inf, -np.inf, total)
            return total
        return self.of(formula).log().value


@lru_cache(maxsize=4096)
def _symbols(law: Law, formula: Formula) -> set[Formula]:
    if formula.has(*nodes.NUMERIC_ONLY):
        return formula.free_symbols | set(law.symbols.values()) - {TIME, COUNT}
    # Curve by curve, since one that is 0 would take the others with it if written out.
    curves = (law.curves[call.func] for call in formula.atoms(*law.curves))
    return formula.free_symbols.union(*(curve.free_symbols - {TIME} for curve in curves))


def _piecewise(numbers: Numbers, formula: Formula) -> Wide:
    result = np.nan
    for value, condition in reversed(formula.args):
        holds = True if condition == sp.true else numbers.of(condition).floats > 0
        result = np.where(holds, numbers.of(value).floats, result)
    return Wide.of(result)


def _spread(numbers: Numbers, formula: Formula) -> Wide:
    second, mean = (numbers.of(moment).floats for moment in formula.args)
    return Wide(np.where(second == np.inf, np.inf, np.maximum(second - mean**2, 0)))


Numbers.special |= {sp.Piecewise: _piecewise, nodes.Spread: _spread}
