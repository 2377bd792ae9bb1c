"""The standard laws of log time as formulas. `tails.py` has their numbers.

The arguments are (w) for the normal, (w, q) for the log-gamma and (w, q, p) for the log-F.
"""

from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from . import tails
from .special import STEP, Grown, Special
from .symbols import Floats, Formula


def _survival_and_density(w: Formula, q: Formula = sp.S.Zero, p: Formula = sp.S.Zero) -> Formula:
    if not p.is_zero:
        delta: Formula = sp.sqrt(q**2 + 2 * p)
        first, second = (2 / (delta * (delta + sign * q)) for sign in (1, -1))
        odds = first / second * sp.exp(delta * w)
        beta = sp.gamma(first) * sp.gamma(second) / sp.gamma(first + second)  # pyright: ignore[reportOperatorIssue]
        survival = sp.betainc(second, first, 0, 1 / (1 + odds)) / beta
        return survival, delta * odds**first / (1 + odds) ** (first + second) / beta
    normal = sp.erfc(w / sp.sqrt(2)) / 2, sp.exp(-(w**2) / 2) / sp.sqrt(2 * sp.pi)  # pyright: ignore[reportOperatorIssue]
    if q.is_zero:
        return normal
    shape = 1 / q**2
    x = shape * sp.exp(sp.expand_mul(q * w))
    # sympy writes a whole shape as a sum with that many terms.
    short = not shape.is_number or bool(shape <= 10)
    whole: Formula = sp.gamma(shape, evaluate=short)
    upper, lower = (
        tail(shape, x, evaluate=short) / whole for tail in (sp.uppergamma, sp.lowergamma)
    )
    density = abs(q) * x**shape * sp.exp(-x) / whole
    return (
        sp.Piecewise((upper, q > 0), (lower, q < 0), (normal[0], True)),
        sp.Piecewise((density, sp.Ne(q, 0)), (normal[1], True)),
    )


class _OfLogTime(Special):
    @staticmethod
    def step(index: int, *arguments: Floats) -> Floats:
        if index == 2:
            return STEP * arguments[2]
        w, skew = np.abs(arguments[0]), np.abs(arguments[1])
        return STEP / (1 + skew) if index == 0 else STEP * (1 + skew) / (1 + w * (1 + skew) / 4)


class LogCumulative(_OfLogTime):
    _imp_ = staticmethod(tails.log_cumulative)

    @staticmethod
    def written(*arguments: Any) -> Formula:
        return sp.log(-sp.log(_survival_and_density(*arguments)[0]))

    def slope(self, index: int) -> Formula | None:
        return sp.exp(LogHazard(*self.args) - self) if index == 0 else None  # pyright: ignore[reportOperatorIssue]

    def undone(self, value: Formula) -> Formula | None:
        return _NormalPoint(sp.exp(value)) if len(self.args) == 1 else None


class LogHazard(_OfLogTime):
    _imp_ = staticmethod(tails.log_hazard)

    @staticmethod
    def written(*arguments: Any) -> Formula:
        survival, density = _survival_and_density(*arguments)
        return sp.log(density / survival)

    def slope(self, index: int) -> Formula | None:
        if index > 0 or len(self.args) == 3:
            return None
        fall: Formula = Grown(*self.args) if len(self.args) == 2 else self.args[0]
        return sp.exp(self) - fall


class _NormalPoint(Special):
    """Where the normal law has this cumulative hazard."""

    _imp_ = staticmethod(lambda level: -special.ndtri_exp(-level))
