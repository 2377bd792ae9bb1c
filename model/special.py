"""Functions whose textbook formula loses its digits in a tail, or at a value such as growth 0.

Each has that formula, which derivations show and mpmath computes, and its own code for doubles.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import mpmath as mp
import numpy as np
import sympy as sp
from scipy import special

from .symbols import Floats, Formula

STEP = 2e-3
"""Over this share of its natural range, a fourth-order difference has about 12 digits."""


class Special(sp.Function):
    is_real = True  # pyright: ignore[reportAssignmentType, reportIncompatibleMethodOverride]
    _imp_: ClassVar[Callable[..., Floats]]
    """The value in doubles, under the name by which sympy's code generator finds it."""

    @staticmethod
    def written(*arguments: Any) -> Formula:
        """The textbook formula."""
        raise NotImplementedError

    def slope(self, index: int) -> Formula | None:
        """The derivative by one argument. Without a formula, it is taken by differences."""
        return None

    @staticmethod
    def step(index: int, *arguments: Floats) -> Floats:
        """The step of those differences."""
        raise NotImplementedError

    def undone(self, value: Formula) -> Formula | None:
        """The first argument at which the function has this value, if a formula gives it."""
        return None

    def fdiff(self, argindex: int = 1) -> Formula:
        known = self.slope(argindex - 1)
        return _differenced(type(self), argindex - 1)(*self.args) if known is None else known

    @classmethod
    def doubles(cls, *arguments: Any) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(cls._imp_(*(np.asarray(x, dtype=float) for x in arguments)))

    @classmethod
    def precise(cls, *arguments: Any) -> Any:
        """The value in mpmath, with as many more digits as the formula may cancel."""
        rough = float(cls.doubles(*map(float, arguments)))
        if not abs(rough) < 700 or not all(abs(x) < 1e6 for x in arguments):
            return mp.mpf(rough)  # only the far probes of an integral or a limit get here
        smallest = min((abs(x) for x in (*arguments, mp.exp(rough)) if x), default=1)
        with mp.extradps(10 + int(min(max(-mp.log10(smallest), 0), 320))):
            signs = tuple(int(mp.sign(x)) for x in arguments)
            return mp.re(_in_mpmath(cls, signs)(*arguments))

    def _eval_evalf(self, prec: int) -> Formula:
        return self.written(*self.args)._eval_evalf(prec)


def written_out(formula: Formula) -> Formula:
    """The formula in functions that sympy knows."""
    return formula.replace(lambda x: isinstance(x, Special), lambda x: x.written(*x.args))


@cache
def _in_mpmath(function: type[Special], signs: tuple[int, ...]) -> Callable[..., Any]:
    sizes = [sp.Dummy(positive=True) for _ in signs]
    formula = function.written(*(sign * size for sign, size in zip(signs, sizes, strict=True)))
    of_sizes = sp.lambdify(sizes, formula, "mpmath")
    return lambda *arguments: of_sizes(*map(abs, arguments))


@cache
def _differenced(function: type[Special], index: int) -> Any:
    def slope(*arguments: Floats) -> Floats:
        step = function.step(index, *arguments)

        def at(steps: int) -> Floats:
            moved = arguments[index] + steps * step
            return function._imp_(*arguments[:index], moved, *arguments[index + 1 :])

        return (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step)

    name = f"{function.__name__}_by_{index}"
    return type(sp.Function)(name, (sp.Function,), {"_imp_": staticmethod(slope)})


def unless_zero(rate: Formula, formula: Formula, limit: Formula) -> Formula:
    return sp.Piecewise((limit, sp.Eq(rate, 0)), (formula, True))


class Grown(Special):
    """The integral of exp(growth * s) from 0 to t."""

    @staticmethod
    def written(*arguments: Any) -> Formula:
        t, growth = arguments
        return unless_zero(growth, (sp.exp(growth * t) - 1) / growth, t)

    @staticmethod
    def _imp_(t: Floats, growth: Floats) -> Floats:  # pyright: ignore[reportIncompatibleVariableOverride]
        return np.where(np.abs(growth) < 1e-200, t, np.expm1(growth * t) / growth)

    def slope(self, index: int) -> Formula | None:
        arguments: Any = self.args
        return sp.exp(sp.Mul(*arguments)) if index == 0 else None

    @staticmethod
    def step(index: int, *arguments: Floats) -> Floats:
        return STEP / np.maximum(np.abs(arguments[0]), 1e-300)

    def undone(self, value: Formula) -> Formula:
        growth: Formula = self.args[1]
        return unless_zero(growth, sp.log(1 + growth * value) / growth, value)


class Blend(Special):
    """The cumulative hazard of a mixture, from the chance of its first part and each part's own."""

    is_positive = True  # pyright: ignore[reportAssignmentType, reportIncompatibleMethodOverride]

    @staticmethod
    def written(*arguments: Any) -> Formula:
        p, first, second = arguments
        return -sp.log(p * sp.exp(-first) + (1 - p) * sp.exp(-second))

    @staticmethod
    def _imp_(p: Floats, first: Floats, second: Floats) -> Floats:  # pyright: ignore[reportIncompatibleVariableOverride]
        dead = -p * np.expm1(-first) - (1 - p) * np.expm1(-second)
        late = -np.logaddexp(np.log(p) - first, np.log1p(-p) - second)
        return np.where(dead < 0.5, -np.log1p(-dead), late)

    def slope(self, index: int) -> Formula:
        p: Formula = self.args[0]
        ours, theirs = shares(*self.args)
        return (theirs / (1 - p) - ours / p, ours, theirs)[index]


class Share(Special):
    """A chance p, once its odds have been multiplied by exp(lead)."""

    is_positive = True  # pyright: ignore[reportAssignmentType, reportIncompatibleMethodOverride]

    @staticmethod
    def written(*arguments: Any) -> Formula:
        p, lead = arguments
        return p / (p + (1 - p) * sp.exp(-lead))

    @staticmethod
    def _imp_(p: Floats, lead: Floats) -> Floats:  # pyright: ignore[reportIncompatibleVariableOverride]
        return np.where((p == 0) | (p == 1), p, special.expit(special.logit(p) + lead))

    def slope(self, index: int) -> Formula:
        arguments: Any = self.args
        p, lead = arguments
        return self * Share(1 - p, -lead) / (1 if index else p * (1 - p))


def shares(p: Formula, first: Formula, second: Formula) -> tuple[Formula, Formula]:
    """Each part's share of the survivors of a mixture."""
    return Share(p, second - first), Share(1 - p, first - second)
