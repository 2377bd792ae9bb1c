"""A rate over time with its integral and the inverse of that, as formulas and as numbers."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from .errors import InputError
from .symbols import LEVEL, TIME, Floats, Formula, compute
from .tabulation import Steps, Table, bisect

_FEW = 200
"""Up to this many integrals are quicker one by one than through a table."""


@dataclass(frozen=True)
class Curve:
    """A baseline. Formulas are in `t` and the parameters, whose numbers are in `values`."""

    rate_formula: Formula
    cumulative_formula: Formula | None
    """None where the rate has no closed-form integral."""
    breaks: tuple[float, ...] = ()
    """Times at which the rate jumps."""
    values: Mapping[str, ArrayLike] = field(default_factory=dict, compare=False)

    @classmethod
    def from_cumulative(cls, cumulative: Formula) -> Self:
        return cls(_derivative(cumulative), cumulative)

    @classmethod
    def from_rate(cls, rate: Formula, breaks: tuple[float, ...] = ()) -> Self:
        return cls(rate, _integral(rate), breaks)

    def scaled(self, factor: Formula) -> Self:
        cumulative = None if self.cumulative_formula is None else factor * self.cumulative_formula
        return replace(self, rate_formula=factor * self.rate_formula, cumulative_formula=cumulative)

    def plus(self, other: "Curve") -> Self:
        """The sum of two curves of one model."""
        parts: tuple[Formula, ...] = (self.cumulative_formula, other.cumulative_formula)
        return replace(
            self,
            rate_formula=self.rate_formula + other.rate_formula,
            cumulative_formula=None if None in parts else sp.Add(*parts),
            breaks=tuple(sorted({*self.breaks, *other.breaks})),
        )

    def at(self, values: Mapping[str, ArrayLike]) -> Self:
        """The curve with these parameter values. Arrays broadcast against the times."""
        return replace(self, values=values)

    @property
    def integral(self) -> Formula:
        """The cumulative as a formula, left as an integral where it has no closed form."""
        if self.cumulative_formula is not None:
            return self.cumulative_formula
        s = sp.Symbol("s", positive=True)
        return sp.Integral(self.rate_formula.subs(TIME, s), (s, 0, TIME))

    @property
    def inverts_directly(self) -> bool:
        """Whether `inverse` needs no search."""
        return _inverse(self.cumulative_formula) is not None or self._is_stepped

    @property
    def key(self) -> Hashable:
        """What a cache of numbers needs beside the curve, which compares by its formulas alone."""
        names = sorted(symbol.name for symbol in _parameters(self.rate_formula))
        return tuple(np.asarray(self.values[name], dtype=float).item() for name in names)

    def rate(self, t: ArrayLike) -> Floats:
        return self._compute(self.rate_formula, TIME, t)

    def cumulative(self, t: ArrayLike) -> Floats:
        t = np.asarray(t, dtype=float)
        if self._is_stepped:
            return self._steps.cumulative(t)
        if self.cumulative_formula is not None:
            return self._compute(self.cumulative_formula, TIME, t)
        if t.size > _FEW and self._is_one_curve:
            return _table(self, self.key).cumulative(t)
        return self._quadrature(t)

    def total(self) -> float:
        """The limit of the cumulative as time goes on."""
        limit = np.nan if self.cumulative_formula is None else float(self.cumulative(np.inf))
        return _table(self, self.key).total if np.isnan(limit) else limit

    def inverse(self, level: ArrayLike) -> Floats:
        """The first time at which the cumulative reaches `level`; infinite if it never does."""
        formula, level = _inverse(self.cumulative_formula), np.asarray(level, dtype=float)
        if self._is_stepped:
            return self._steps.inverse(level)
        if formula is None and self._is_one_curve:
            return _table(self, self.key).inverse(level)
        if formula is None:
            return bisect(self.cumulative, level, 0.0, np.inf)
        time = self._compute(formula, LEVEL, level)
        # Past a bounded curve's limit the formula leaves the positive reals.
        return time if time.size == 0 or time.min() >= 0 else np.where(time >= 0, time, np.inf)

    def check_start(self) -> None:
        """Refuse a closed form that does not start at 0, as when the rate is not integrable."""
        if self.cumulative_formula is not None:
            start = self.cumulative([0.0, 1e-300])
            start = start[1] if np.isnan(start[0]) else start[0]
            if not abs(start) <= 1e-12:
                raise InputError(f"the cumulative rate must be 0 at t = 0, not {start:g}")

    @property
    def _is_one_curve(self) -> bool:
        return all(np.ndim(self.values[s.name]) == 0 for s in _parameters(self.rate_formula))

    @cached_property
    def _is_stepped(self) -> bool:
        return bool(self.breaks) and _is_flat(self.rate_formula) and self._is_one_curve

    @cached_property
    def _steps(self) -> Steps:
        edges = np.array([0, *self.breaks])
        return Steps.of(edges, self.rate(edges + np.diff(edges, append=2 * edges[-1]) / 2))

    def _compute(self, formula: Formula, variable: Formula, at: ArrayLike) -> Floats:
        result = compute(formula, {**self.values, variable.name: at})
        return result if formula.has(variable) else result + np.zeros(np.shape(at))

    def _quadrature(self, t: Floats) -> Floats:
        from scipy.integrate import tanhsinh

        names = sorted(symbol.name for symbol in _parameters(self.rate_formula))

        def rate(s: Floats, *values: Floats) -> Floats:
            return self.at(dict(zip(names, values, strict=True))).rate(s)

        given = tuple(np.asarray(self.values[name], dtype=float) for name in names)
        total = np.zeros(())
        for low, high in zip((0.0, *self.breaks), (*self.breaks, np.inf), strict=True):
            piece = tanhsinh(
                rate, low, np.clip(t, low, high), args=given, rtol=1e-13, minlevel=4, maxlevel=14
            )
            if not np.all((t <= low) | (piece.error <= 1e-10 * np.abs(piece.integral) + 1e-300)):
                raise InputError(
                    f"the rate {self.rate_formula} cannot be integrated accurately up to "
                    f"t = {np.max(t):g}; give its cumulative instead"
                )
            total = total + np.where(t <= low, 0, piece.integral)
        return total


@lru_cache(maxsize=32)
def _table(curve: Curve, key: Hashable) -> Table:
    if curve.cumulative_formula is None:
        return Table.by_quadrature(curve.rate, curve._quadrature, curve.breaks)
    return Table.of_closed_form(curve.rate, curve.cumulative, curve.breaks)


@lru_cache(maxsize=256)
def _parameters(formula: Formula) -> frozenset[Formula]:
    return frozenset(formula.free_symbols - {TIME})


@lru_cache(maxsize=256)
def _is_flat(rate: Formula) -> bool:
    """Whether t appears only in the conditions that choose a piece."""
    pieces = rate.atoms(sp.Piecewise)
    rest = rate.xreplace({piece: sp.Dummy() for piece in pieces})
    return not rest.has(TIME) and not any(case[0].has(TIME) for p in pieces for case in p.args)


@lru_cache(maxsize=256)
def _derivative(cumulative: Formula) -> Formula:
    # Merging powers gives t**(shape - 1), which is right at t = 0 where t**shape / t is not.
    return sp.powsimp(sp.diff(cumulative, TIME))


@lru_cache(maxsize=256)
def _integral(rate: Formula) -> Formula | None:
    """The integral from 0 of a sum of powers of t and of sines, cosines or exponentials of b*t.

    sympy's general integrator can run for minutes, so other rates are left to quadrature.
    """
    total: Formula = sp.S.Zero
    for term in sp.Add.make_args(sp.expand_mul(rate)):
        merged: Formula = sp.powsimp(term)
        factor, varying = merged.as_independent(TIME, as_Add=False)
        base, exponent = varying.as_base_exp()
        if varying == 1:
            total += factor * TIME
        elif base == TIME and not exponent.has(TIME) and (exponent + 1).is_positive is not False:
            # Where the power is not integrable this is not 0 at t = 0, which models check.
            total += factor * TIME ** (exponent + 1) / (exponent + 1)
        elif isinstance(varying, sp.sin | sp.cos | sp.exp) and _is_linear(varying.args[0]):
            total += factor * sp.integrate(varying, (TIME, 0, TIME))
        else:
            return None
    return total


def _is_linear(formula: Formula) -> bool:
    slope = sp.diff(formula, TIME)
    return not slope.has(TIME) and slope.is_zero is False


@lru_cache(maxsize=256)
def _inverse(cumulative: Formula | None) -> Formula | None:
    """Undo the formula from the outside in, which works where t appears in it once."""
    if cumulative is None or cumulative.count(TIME) != 1:
        return None
    inner: Formula = cumulative
    level: Formula = LEVEL
    while inner != TIME:
        if inner.is_Add or inner.is_Mul:
            rest, part = inner.as_independent(TIME, as_Add=inner.is_Add)
            inner, level = part, level - rest if inner.is_Add else level / rest
        elif inner.func == sp.exp:
            inner, level = inner.args[0], sp.log(level)
        elif inner.func == sp.log:
            inner, level = inner.args[0], sp.exp(level)
        elif hasattr(inner, "undone") and inner.args[0].has(TIME):
            inner, level = inner.args[0], inner.undone(level)
            if level is None:
                return None
        elif inner.is_Pow and inner.base.is_positive and not inner.exp.has(TIME):
            # An even root of a negative level must not come back as a real time.
            root = level ** (1 / inner.exp)
            guarded = (
                root if level.is_positive else sp.Piecewise((root, level >= 0), (sp.nan, True))
            )
            inner, level = inner.base, guarded
        else:
            return None
    return level
