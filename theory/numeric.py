"""The numeric route: formulas as arrays of doubles."""

import operator
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ..model import Model
from ..model.expressions import ARITHMETIC, Node
from ..model.symbols import FRAILTY, TIME, Floats, Formula
from . import nodes
from .kernel import log_kernel, standard_form
from .language import full_point, interpret, parse
from .laws import FOREVER, Law, law_of
from .nodes import SPAN, VARIANCE, Kernel, Mean, Unavailable
from .quadrature import log_integral
from .quantities import formula_of
from .rules import integrand_of, time_first
from .wide import Wide

Values = Mapping[Formula, Wide]

_FUNCTIONS: dict[str, Callable[..., Wide]] = {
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
    "Add": lambda *xs: reduce(operator.add, xs),
    "Mul": lambda *xs: reduce(operator.mul, xs),
    "Pow": operator.pow,
    "LessThan": lambda x, y: Wide.of(x.floats <= y.floats),
    "GreaterThan": lambda x, y: Wide.of(x.floats >= y.floats),
}
_LOG_FRAILTY_EDGES = np.array([-1e4, -500, -50, -12, -4, -1.5, 0, 1.5, 4, 12, 50, 500, 1e4])
_LOG_TIME_EDGES = np.array([-40, -12, -4, -1.5, 0, 1.5, 4, 12, 40])
_LOG_RANGE = 230.0
"""Time and the cumulative rates are followed from exp(-230) to exp(230), or 1e100."""


def evaluate(model: Model, text: str | Node, /, **point: ArrayLike) -> Floats:
    """The value of a formula of the quantity language. All arguments broadcast.

    `point` gives t, m, covariates (0 by default) and parameters (the model's by default).
    """
    law, node = law_of(model), parse(model, text)
    given = full_point(law, node, point)
    named = {name: Wide(value) for name, value in given.items()}
    values = {law.symbols[name]: value for name, value in named.items()}
    shape = np.broadcast_shapes(*(value.shape for value in given.values()))
    if 0 in shape:
        return np.empty(shape)
    with np.errstate(all="ignore"):
        result = interpret(
            law,
            node,
            lambda number: Wide.of(float(number)),
            named,
            _FUNCTIONS,
            lambda name, bound: Numbers(law, values | bound).of(formula_of(law, name)),
            lambda argument: argument.floats,
        )
        return np.broadcast_to(result.floats, shape).copy()


class Numbers:
    """Formulas of one law at given values of their symbols."""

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
            return self.at({TIME: self.of(arguments[0])}).of(self.law.curves[kind])
        if kind in _SPECIAL:
            return _SPECIAL[kind](self, formula)
        if kind == sp.log and arguments[0].is_Add and arguments[0].args[0] == 1:
            return self.of(arguments[0] - 1).log1p()
        if kind == sp.Add and len(arguments) == 2 and arguments[0] in (1, -1):
            one, other = arguments
            if (-one * other).func == sp.exp:
                exponent = self.of((-one * other).args[0]).floats
                if np.all(exponent < 700):
                    return Wide(-float(one) * np.expm1(exponent))
        if kind.__name__ not in _FUNCTIONS:
            raise Unavailable(f"{kind.__name__} cannot be evaluated")
        return _FUNCTIONS[kind.__name__](*map(self.of, arguments))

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
        return np.broadcast_to(self.of(formula).log().value, shape)


@lru_cache(maxsize=4096)
def _symbols(law: Law, formula: Formula) -> set[Formula]:
    if formula.has(nodes.Alive, nodes.Promoted, nodes.Lifelong):
        return formula.free_symbols | set(law.symbols.values())
    return law.concrete(formula).free_symbols


def _piecewise(numbers: Numbers, formula: Formula) -> Wide:
    result = np.nan
    for value, condition in reversed(formula.args):
        holds = True if condition == sp.true else numbers.of(condition).floats > 0
        result = np.where(holds, numbers.of(value).floats, result)
    return Wide.of(result)


def _spread(numbers: Numbers, formula: Formula) -> Wide:
    second, mean = (numbers.of(moment).floats for moment in formula.args)
    return Wide(np.where(second == np.inf, np.inf, np.maximum(second - mean**2, 0)))


def _final(numbers: Numbers, formula: Formula) -> Wide:
    times = (Wide.from_log(np.asarray(log)) for log in (175.0, 350.0, 700.0))
    early, middle, late = (numbers.at({SPAN: time}).of(formula.args[0]).floats for time in times)
    settled = late - middle <= 1e-12 * late
    grows = (late == np.inf) | (~settled & (late - middle >= 0.99 * (middle - early)))
    if not np.all(settled | grows):
        raise Unavailable("the cumulative hazard changes too slowly to tell its limit")
    return Wide(np.where(grows, np.inf, late))


def _kernel(numbers: Numbers, formula: Formula) -> Wide:
    density = formula.args[0]
    if (form := standard_form(density)) is None:
        return _mean(numbers, formula)
    values = {s.name: numbers.of(s).floats for s in density.free_symbols - {FRAILTY}}
    logs = log_kernel(form, values, *(numbers.of(x).floats for x in formula.args[1:]))
    return _mean(numbers, formula) if np.isnan(logs).any() else Wide.from_log(logs)


def _mean(numbers: Numbers, formula: Formula) -> Wide:
    density, averaged = formula.args[0], integrand_of(formula)
    shape, chosen = numbers.rows(formula)
    everyone = np.arange(np.prod(shape, dtype=int))
    logs, broad = np.empty(len(everyone)), everyone
    if density.has(VARIANCE):
        # So narrow a density is lost to rounding, while two points err by its variance squared.
        variance = np.broadcast_to(chosen(everyone).of(VARIANCE).floats, (len(everyone), 1))
        pair = 1 + np.sqrt(np.minimum(variance, 1e-6)) * [-1, 1]
        ends = chosen(everyone).at({FRAILTY: Wide(pair)}).logs(averaged, pair.shape)
        logs, broad = np.logaddexp(*ends.T) - np.log(2), everyone[variance[:, 0] >= 1e-6]

    def log_integrand(rows: Any, u: Floats) -> Floats:
        at = chosen(broad[rows]).at({FRAILTY: Wide.from_log(u)})
        logs = at.logs(density, u.shape) + u + at.logs(averaged, u.shape)
        return np.where(np.isnan(logs) & (np.abs(u) > 700), -np.inf, logs)

    edges = np.tile(_LOG_FRAILTY_EDGES, (len(broad), 1))
    logs[broad] = log_integral(log_integrand, edges, (True, True))
    return Wide.from_log(logs.reshape(shape))


@lru_cache(maxsize=256)
def _lifetime_rule(law: Law, integral: Formula) -> Formula | None:
    """A closed form over all time leaves a moment of w, whose divergence is then exact."""
    return time_first(law, law.concrete(integral))


def _integral(numbers: Numbers, formula: Formula) -> Wide:
    """An integral over time from 0, in log time."""
    law, integrand, (variable, _, until) = numbers.law, formula.function, formula.limits[0]
    if until == FOREVER and (closed := _lifetime_rule(law, formula)) is not None:
        return numbers.of(closed)
    shape, chosen = numbers.rows(formula)
    count = np.prod(shape, dtype=int)
    everyone = chosen(slice(None))
    end = everyone.logs(until, (count, 1))
    started = end > -np.inf
    end = np.where(started, end, 0)
    low, high = _safe_times(everyone, integrand, end)
    high = high if until == FOREVER else end
    low = np.minimum(low, high - 12)
    inner = np.clip(np.concatenate([_LOG_TIME_EDGES, np.log(law.breaks)]), low, high)

    def log_integrand(rows: Any, u: Floats) -> Floats:
        return chosen(rows).at({variable: Wide.from_log(u)}).logs(integrand, u.shape) + u

    edges = np.sort(np.hstack([low, inner, high]), axis=1)
    logs = log_integral(log_integrand, edges, (True, until == FOREVER))
    return Wide.from_log(np.where(started[:, 0], logs, -np.inf).reshape(shape))


def _safe_times(numbers: Numbers, integrand: Formula, end: Floats) -> tuple[Floats, Floats]:
    """The range of log time within which the kernel's arguments are ordinary doubles."""
    reach = _LOG_RANGE * 0.8 ** np.arange(24)
    grid = np.minimum(np.concatenate([-reach, reach]), end)
    safe = np.ones(grid.shape, dtype=bool)
    at = numbers.at({SPAN: Wide.from_log(grid)})
    for cumulative in (nodes.mu(SPAN), nodes.H(SPAN)):
        if integrand.has(cumulative):
            logs = at.logs(cumulative, grid.shape)
            safe &= (np.abs(logs) <= _LOG_RANGE) | (logs == -np.inf)
    low, high = np.where(safe, grid, 0).min(axis=1), np.where(safe, grid, 0).max(axis=1)
    return low[:, None], high[:, None]


_SPECIAL: dict[Any, Callable[[Numbers, Formula], Wide]] = {
    sp.Piecewise: _piecewise,
    sp.Integral: _integral,
    Kernel: _kernel,
    Mean: _mean,
    nodes.Spread: _spread,
    nodes.Final: _final,
}
