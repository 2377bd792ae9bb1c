"""The two sides of a statement in the quantity language, with bounds on their rounding error."""

import time
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial, reduce
from operator import or_
from typing import Any, Literal

import mpmath
import numpy as np

from ... import theory
from ...model import InputError, Model
from ...model.expressions import ARITHMETIC, Call, Node
from ...model.symbols import Floats
from ..formulas import QUADRATURE, UNDERFLOW, Values, bounded, fold, leaves_of, sides_of
from ..montecarlo.cells import STRICT, violation
from .search import Finding, Point, Sides
from .time_limit import within

DIGITS, TRUSTED = 30, 1e-22
"""Quantities are confirmed to so many digits, and trusted to this relative error."""
TYPED = 1e-14
"""A gap that a change this small in an input would close is taken for rounding by the author."""
_ARITHMETIC_DIGITS, _ROUNDING = 300, 1e-280
_SECONDS, _TIE_SECONDS = 60, 10
"""For one point at high precision, and for all the ties of one search."""
_Compared = tuple[Finding | Literal["tied"], Any, Any]


def language_sides(model: Model, statement: Call) -> Sides:
    """No number of digits tells equal sides from close ones, so only algebra settles a tie."""
    seconds = _TIE_SECONDS

    def confirm(point: Point) -> tuple[Finding, Any, Any]:
        nonlocal seconds
        finding, left, right = _confirm(model, statement, point)
        if finding != "tied":
            return finding, left, right
        values = dict.fromkeys(model.covariates, 0.0) | dict(model.values) | dict(point)
        start, prove = time.process_time(), partial(theory.prove, model, statement, values)
        proved = within(seconds, prove) if seconds > 0 else None
        seconds -= time.process_time() - start
        return "unknown" if proved is None else "holds" if proved else "fails", right, right

    return Sides(statement.name, partial(_evaluate, model, statement), confirm)


def _evaluate(model: Model, statement: Call, points: Mapping[str, Floats]) -> Values:
    leaves = {
        node: np.float64(node)
        if isinstance(node, Fraction)
        else theory.evaluate(model, node, **points)
        for node in leaves_of(statement)
    }
    values = bounded(statement, leaves)
    tiny = reduce(or_, (abs(x) < 1e-280 for n, x in leaves.items() if isinstance(n, Call)), False)
    vague = values.error > 1e-6 * (abs(values.left) + abs(values.right))
    lost = ~np.isfinite(values.left + values.right + values.error) | (tiny & vague)
    if not lost.any():
        return values
    # theory's numbers have a wider range, so a ratio survives where its terms overflow a float.
    left, right = (theory.evaluate(model, side, **points) for side in sides_of(statement))
    wide = left, right, 10 * QUADRATURE * (abs(left) + abs(right)) + UNDERFLOW
    return Values(*(np.where(lost, *pair) for pair in zip(wide, values, strict=True)))


def _confirm(model: Model, statement: Call, point: Point) -> _Compared:
    try:
        found = within(_SECONDS, lambda: _precisely(model, statement, point))
    except (InputError, ArithmeticError):
        found = None
    return found or ("unknown", np.nan, np.nan)


def _quantity(model: Model, node: Node, point: Point) -> tuple[Any, Any]:
    try:
        return theory.precise(model, node, point, DIGITS), 0
    except theory.Unavailable:  # some models are solved in doubles alone
        return theory.precise_with_error(model, node, point, DIGITS)


def _precisely(model: Model, statement: Call, point: Point) -> _Compared:
    strict, given, slack = statement.name in STRICT, {}, {}
    for node in leaves_of(statement):
        if not isinstance(node, Fraction):
            given[node], error = _quantity(model, node, point)
            slack[node] = max(10 * error, abs(given[node]) * (TRUSTED if strict else TYPED))
    seen: list[Any] = []

    def apply(name: str, *values: Any) -> Any:
        if name in ("exp", "gamma", "**", "sin", "cos") and abs(values[-1]) > 1e18:
            raise OverflowError
        function: Callable[..., Any] = ARITHMETIC.get(name) or getattr(mpmath, name)
        try:
            return function(*values)
        except ValueError:  # a pole of the gamma function
            raise ArithmeticError from None

    def sides(leaves: Mapping[Node, Any], rounded: int = -1) -> list[Any]:
        """With the value at step number `rounded` moved by far more than rounding moves it."""
        seen.clear()

        def step(value: Any) -> Any:
            seen.append(value + value * _ROUNDING if len(seen) == rounded else value)
            return seen[-1]

        def leaf(x: Node) -> Any:
            exact = isinstance(x, Fraction)
            return step(mpmath.mpf(x.numerator) / x.denominator if exact else leaves[x])

        return [fold(side, leaf, lambda *call: step(apply(*call))) for side in sides_of(statement)]

    with mpmath.workdps(_ARITHMETIC_DIGITS):
        left, right = sides(given)
        if not all(isinstance(value, mpmath.mpf) for value in seen) or mpmath.isnan(left - right):
            return "unknown", np.nan, np.nan
        excess = violation(statement.name, left - right)
        if mpmath.isinf(excess):
            return "fails" if excess > 0 else "holds", left, right
        moved = [sides(given, step) for step in range(len(seen))]
        moved += [sides(given | {node: value + slack[node]}) for node, value in given.items()]
        error = sum(abs(one - other - left + right) for one, other in moved)
    if not strict or abs(excess) > error:
        return "fails" if excess > error else "holds", left, right
    if error == 0 and all(given.values()):
        return "fails", left, right  # such as 1 / infinity against 0
    return "tied", left, right
