"""Interval arithmetic on a formula in t, over thousands of intervals at once.

Every result is widened by more than its rounding error. NaN means that nothing is known.
"""

from collections.abc import Mapping
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import sympy as sp
from scipy import special

from ..model.symbols import TIME, Formula, compute

Interval: TypeAlias = tuple[Any, Any]

_ROUNDING = 1e-14
_GAMMA_MINIMUM = (1.4616321449683623, 0.8856031944108886)


def bounds(formula: Formula, values: Mapping[str, Any], low: Any, high: Any) -> Interval:
    """Limits between which the formula stays for low < t <= high."""

    def enclose(node: Formula) -> Interval:
        if node == TIME:
            return low, high
        if not node.has(TIME):
            value = compute(node, values)
            return value, value
        if isinstance(node, sp.Piecewise):
            # Callers put the breaks at the ends of intervals, so one branch holds throughout.
            middle = {**values, TIME.name: (low + high) / 2}
            pieces: Any = node.args
            holds = [compute(case, middle) + np.zeros(np.shape(low)) > 0 for _, case in pieces]
            lows, highs = zip(*(enclose(branch) for branch, _ in pieces), strict=True)
            return np.select(holds, lows, np.nan), np.select(holds, highs, np.nan)
        return _apply(node, [enclose(argument) for argument in node.args])

    with np.errstate(all="ignore"):
        lower, upper = enclose(formula)
    return lower + np.zeros(np.shape(low)), upper + np.zeros(np.shape(low))


def power_bound(formula: Formula, values: Mapping[str, Any], end: float) -> tuple[float, float]:
    """(p, c) such that the formula is at most c * t**p for 0 < t <= end."""

    def factored(node: Formula) -> tuple[float, Interval]:
        """(p, limits) such that node / t**p stays within the limits."""
        if node == TIME:
            return 1, (1.0, 1.0)
        if node.is_Pow and not node.exp.has(TIME):
            (power, base), exponent = factored(node.base), float(compute(node.exp, values))
            return power * exponent, _widened(_power(base, (exponent, exponent)))
        if node.is_Mul or node.is_Add:
            powers, parts = zip(*map(factored, node.args), strict=True)
            if node.is_Mul:
                return sum(powers), _apply(node, list(parts))
            least = min(powers)
            rests = [(float(power == least), end ** (power - least)) for power in powers]
            return least, _apply(node, list(map(_product, parts, rests)))
        if isinstance(node, sp.sin):
            power, argument = factored(node.args[0])
            if power > 0:  # sin(x) / x lies in [-1, 1]
                return power, _product(argument, (-1.0, 1.0))
        return 0, bounds(node, values, np.float64(0), np.float64(end))

    with np.errstate(all="ignore"):
        power, (_, upper) = factored(formula)
    return power, float(np.maximum(upper, 0))


def _apply(node: Formula, parts: list[Interval]) -> Interval:
    low, high = parts[0]
    if node.is_Add:
        return reduce(lambda a, b: _widened((a[0] + b[0], a[1] + b[1])), parts)
    if node.is_Mul:
        return reduce(lambda a, b: _widened(_product(a, b)), parts)
    if node.is_Pow:
        return _widened(_power(*parts))
    match node:
        case sp.exp():
            return _widened((np.exp(low), np.exp(high)))
        case sp.log():
            return _widened((np.log(np.maximum(low, 0)), np.log(high)))
        case sp.sin():
            return _wave(np.sin, low, high, crest=np.pi / 2)
        case sp.cos():
            return _wave(np.cos, low, high, crest=0)
        case sp.Min():
            return reduce(lambda a, b: (np.minimum(a[0], b[0]), np.minimum(a[1], b[1])), parts)
        case sp.Abs():
            return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)
        case sp.gamma():
            least, most = _hull(*(special.gamma(np.where(low >= 0, x, np.nan)) for x in parts[0]))
            at, value = _GAMMA_MINIMUM
            return _widened((np.where((low < at) & (at < high), value, least), most))
    return np.nan, np.nan


def _widened(interval: Interval) -> Interval:
    low, high = interval
    return low * (1 - _ROUNDING * np.sign(low)), high * (1 + _ROUNDING * np.sign(high))


def _hull(*corners: Any) -> Interval:
    return reduce(np.minimum, corners), reduce(np.maximum, corners)


def _product(a: Interval, b: Interval) -> Interval:
    # An infinite limit stands for a number too large to hold, so its product with 0 is 0.
    return _hull(*(np.where((x == 0) | (y == 0), 0.0, x * y) for x in a for y in b))


def _power(base: Interval, exponent: Interval) -> Interval:
    (low, high), (least, most) = base, exponent
    whole = (least == most) & (least == np.round(least))
    # A real rate takes no root of a negative number: a limit below 0 is only the arithmetic's.
    low = np.where(whole | (high < 0), low, np.maximum(low, 0))
    lower, upper = _hull(*(np.power(x, y) for x in (low, high) for y in exponent))
    crosses = (low < 0) & (high >= 0)
    lower = np.where(crosses, np.where(least < 0, -np.inf, np.minimum(lower, 0)), lower)
    return lower, np.where(crosses & (least < 0), np.inf, upper)


def _wave(function: Any, low: Any, high: Any, crest: float) -> Interval:
    margin = _ROUNDING * (1 + np.abs(low) + np.abs(high))

    def misses(phase: float) -> Any:
        turns = [np.floor((x - phase) / (2 * np.pi)) for x in (low - margin, high + margin)]
        return turns[0] == turns[1]

    least, most = _widened(_hull(function(low), function(high)))
    return np.where(misses(crest + np.pi), least, -1.0), np.where(misses(crest), most, 1.0)
