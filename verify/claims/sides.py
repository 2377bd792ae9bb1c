"""The two sides of a statement in the quantity language, with bounds on their rounding error."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial, reduce
from operator import or_
from typing import Any

import mpmath
import numpy as np

from ... import theory
from ...model import InputError, Model
from ...model.expressions import ARITHMETIC, Call, Node
from ...model.symbols import Floats
from ..formulas import QUADRATURE, UNDERFLOW, Values, bounded, fold, leaves_of, sides_of
from ..montecarlo.cells import violation
from .search import Finding, Point, Sides
from .time_limit import within

DIGITS, TRUSTED = 30, 1e-22
"""Quantities are confirmed to so many digits, and trusted to this relative error."""
TYPED = 1e-14
"""A gap that a change this small in an input would close is taken for rounding by the author."""
_ARITHMETIC_DIGITS, _LOST = 300, 1e-200
_SECONDS = 60


def language_sides(model: Model, statement: Call) -> Sides:
    evaluate, confirm = partial(_evaluate, model, statement), partial(_confirm, model, statement)
    return Sides(statement.name, evaluate, confirm)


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


def _confirm(model: Model, statement: Call, point: Point) -> tuple[Finding, float, float]:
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


def _precisely(model: Model, statement: Call, point: Point) -> tuple[Finding, float, float]:
    strict, given, slack = statement.name in ("<", ">"), {}, {}
    for node in leaves_of(statement):
        if not isinstance(node, Fraction):
            given[node], error = _quantity(model, node, point)
            slack[node] = max(10 * error, abs(given[node]) * (TRUSTED if strict else TYPED))
    seen = list(given.values())

    def apply(name: str, *values: Any) -> Any:
        if name in ("exp", "gamma", "**", "sin", "cos") and abs(values[-1]) > 1e18:
            raise OverflowError
        function: Callable[..., Any] = ARITHMETIC.get(name) or getattr(mpmath, name)
        try:
            seen.append(function(*values))
        except ValueError:  # a pole of the gamma function
            raise ArithmeticError from None
        return seen[-1]

    def sides(leaves: Mapping[Node, Any]) -> list[Any]:
        def leaf(x: Node) -> Any:
            return mpmath.mpf(x.numerator) / x.denominator if isinstance(x, Fraction) else leaves[x]

        return [fold(side, leaf, apply) for side in sides_of(statement)]

    with mpmath.workdps(_ARITHMETIC_DIGITS):
        left, right = sides(given)
        if not all(isinstance(value, mpmath.mpf) for value in seen) or mpmath.isnan(left - right):
            return "unknown", np.nan, np.nan
        excess, sizes = violation(statement.name, left - right), [abs(x) for x in seen if x]
        if mpmath.isinf(excess):
            return "fails" if excess > 0 else "holds", float(left), float(right)
        error = max(sizes, default=0) * mpmath.mpf(10) ** (20 - _ARITHMETIC_DIGITS)
        for node, value in given.items():
            moved = sides(given | {node: value + slack[node]})
            error += abs(moved[0] - moved[1] - left + right)
    if not strict or abs(excess) > error:
        finding = "fails" if excess > error else "holds"
    else:  # equal, unless a term was too small to leave its mark
        finding = "unknown" if min(sizes, default=1) < _LOST * max(sizes, default=1) else "fails"
    return finding, float(left), float(right)
