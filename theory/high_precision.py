"""The high-precision route: the derived formulas in mpmath, sharing no numerics with `evaluate`."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
import sympy as sp

from ..model import Model
from ..model.errors import whole_number
from ..model.expressions import ARITHMETIC, Node
from ..model.special import Special
from ..model.symbols import FRAILTY, TIME, Formula
from . import nodes, transforms
from .arrays import Numbers
from .language import full_point, interpret, parse
from .laws import Law, law_of
from .nodes import SPAN, VARIANCE, Unavailable
from .precise_quadrature import Real, integrate
from .quantities import DECLARED, formula_of
from .symbolic import Derivation, fixed_values, tidy
from .wide import Wide

Values = Mapping[Formula, Real]

DOUBLE_DIGITS = 7
"""What is vouched for where a quantity has no integral to derive, and doubles must serve."""


class Estimate(NamedTuple):
    value: Real
    error: Real
    """The change between two working precisions, plus one unit in the last digit asked for."""


def precise(
    model: Model, text: str | Node, point: Mapping[str, float] | None = None, digits: int = 30
) -> Real:
    """The value of a formula at one point, with each of its quantities good to `digits` digits."""
    run = _Run(model, text, point or {}, digits, guard=6)
    if run.used_doubles and digits > DOUBLE_DIGITS:
        raise Unavailable(
            f"this formula is known to {DOUBLE_DIGITS} digits only in a {model.kind} model; "
            "use precise_with_error"
        )
    return run.value


def precise_with_error(
    model: Model, text: str | Node, point: Mapping[str, float] | None = None, digits: int = 30
) -> Estimate:
    """As `precise`, with an estimate of the absolute error that sees through cancellation."""
    rough, fine = (_Run(model, text, point or {}, digits, guard).value for guard in (0, 6))
    if not mp.isfinite(fine):
        return Estimate(fine, mp.mpf(0))
    with mp.workdps(digits + 20):
        return Estimate(fine, abs(fine - rough) + abs(fine) * mp.mpf(10) ** -digits)


def _real(function: Callable[..., Real]) -> Callable[..., Real]:
    """The function with the conventions of doubles, where mpmath would raise or go complex."""

    def call(*arguments: Real) -> Real:
        try:
            value = function(*arguments)
        except (ZeroDivisionError, ValueError):
            return mp.inf * (mp.sign(arguments[0]) if function is operator.truediv else 1)
        return mp.nan if isinstance(value, mp.mpc) else value

    return call


def _exp(x: Real) -> Real:
    # mpmath's exponents are unbounded, so exp(exp(1000)) would be worked out in full.
    return mp.exp(x * mp.inf if abs(x) > 1e30 else x)


def _power(base: Real, exponent: Real) -> Real:
    return _exp(exponent * mp.log(base)) if abs(exponent) > 1e30 and base != 1 else base**exponent


_FUNCTIONS: dict[str, Callable[..., Real]] = {
    **{name: _real(function) for name, function in ARITHMETIC.items()},
    **{name: _real(getattr(mp, name)) for name in ("log", "sqrt")},
    "gamma": _real(lambda x: mp.gamma(x) if abs(x) < 1e30 else mp.inf),
    # Only the far probes of a tail or a limit get past 1e300, and there a wave counts as its mean.
    "sin": lambda x: mp.sin(x if abs(x) < 1e300 else 0),
    "cos": lambda x: mp.cos(x) if abs(x) < 1e300 else mp.mpf(0),
    "exp": _exp,
    "Add": lambda *xs: mp.fsum(xs),
    "Mul": lambda *xs: reduce(operator.mul, xs),
    **dict.fromkeys(("Pow", "**"), _real(_power)),
    "Abs": abs,
    "Spread": lambda second, mean: second if second == mp.inf else second - mean**2,
    "Min": min,
    "Max": max,
    "floor": lambda x: x if x > 1e300 else mp.floor(x * (1 + 1e-12)),
    "Heaviside": lambda x, at_zero: mp.mpf(x > 0) if x else at_zero,
    "factorial": mp.factorial,
    "tilted_moment": transforms.precise,
    "besselk": mp.besselk,
    "lowergamma": lambda k, x: mp.gamma(k) if x > 10 * (k + mp.mp.prec) else mp.gammainc(k, 0, x),
    "And": lambda *conditions: all(conditions),
    "LessThan": operator.le,
    "GreaterThan": operator.ge,
    "StrictLessThan": operator.lt,
    "StrictGreaterThan": operator.gt,
}


@lru_cache(maxsize=1024)
def _derived(law: Law, name: str, structure: tuple[tuple[Any, Formula], ...]) -> Formula:
    """A quantity with only the values that decide its form put in, which keeps sympy quick."""
    route = Derivation(
        law.model, {k: v for k, v in structure if isinstance(k, str)}, abstract=False
    )
    bound = {k: v for k, v in structure if not isinstance(k, str)}
    return tidy(route.closed(formula_of(law, name), bound))


class _Run:
    def __init__(
        self, model: Model, text: str | Node, point: Mapping[str, float], digits: int, guard: int
    ) -> None:
        self.law: Law = law_of(model)
        self.guard, self.used_doubles = guard, False
        self.digits = whole_number("digits", digits, 1, 200) + guard
        node, fixed = parse(model, text), fixed_values(model, point, symbolic=False)
        full_point(self.law, node, point)
        self.structure = tuple(
            (name, value)
            for name, value in fixed.items()
            if name in self.law.parameters and (value == 0 or (name == "alpha" and abs(value) == 1))
        )
        # A narrow density is a difference of terms as large as 1/variance.
        narrow = -math.floor(math.log10(min(fixed.get(VARIANCE.name) or 1, 1)))
        with mp.workdps(self.digits + 8 + narrow):
            named = {name: _fraction(value) for name, value in fixed.items()}
            self.values = {self.law.symbols[name]: value for name, value in named.items()}
            self.value = interpret(
                self.law, node, _fraction, named, _FUNCTIONS, self.quantity, self.floats
            )

    def floats(self, argument: Real) -> Any:
        return np.asarray(float(argument))

    def quantity(self, name: str, bound: dict[Formula, Real]) -> Real:
        zeros = tuple(
            (x, sp.S.Zero) for x in DECLARED[name].arguments if x.is_Dummy and not bound[x]
        )
        formula = _derived(self.law, name, self.structure + zeros)
        value = self.function(formula, self.values | bound, ())({})
        # Two runs would share a rounding error that is the same in both, so one is pushed off.
        return value if self.guard else value * (1 + self.wobble(value) * 10.0**-self.digits)

    def wobble(self, value: Real) -> Real:
        """A number from 1 to 2, different for different values, so that wobbles do not cancel."""
        return 1 + mp.frac(1000 * abs(mp.frexp(value)[0])) if mp.isfinite(value) else mp.mpf(0)

    def function(
        self, formula: Formula, values: Values, moving: tuple[Formula, ...]
    ) -> Callable[[Values], Real]:
        """The formula as a function of the `moving` symbols, with all else worked out once."""
        if formula in moving:
            return lambda at: at[formula]
        if moving and not formula.free_symbols & set(moving):
            constant = self.function(formula, values, ())({})
            return lambda at: constant
        if formula.is_Atom:
            atom = values[formula] if formula.is_Symbol else _number(formula)
            return lambda at: atom
        if isinstance(formula, sp.Integral):
            return lambda at: self.integral(formula, {**values, **at})
        if isinstance(formula, sp.Limit):
            return lambda at: self.limit(formula, {**values, **at})
        if formula.func in nodes.NUMERIC_ONLY:
            return lambda at: self.doubles(formula, {**values, **at})
        if isinstance(formula, sp.Piecewise):
            cases: Any = formula.args
            branches = [[self.function(x, values, moving) for x in case] for case in cases]
            return lambda at: next(value(at) for value, holds in branches if holds(at))
        special = isinstance(formula, Special)
        function = formula.precise if special else _FUNCTIONS[formula.func.__name__]
        arguments = [self.function(argument, values, moving) for argument in formula.args]
        return lambda at: function(*[argument(at) for argument in arguments])

    def doubles(self, formula: Formula, values: Values) -> Real:
        self.used_doubles = True
        numbers = Numbers(self.law, {symbol: Wide.of(float(x)) for symbol, x in values.items()})
        with np.errstate(all="ignore"):
            value = mp.exp(float(numbers.of(formula).log().value))
        return value if self.guard else value * (1 + self.wobble(value) * 10.0**-DOUBLE_DIGITS)

    def limit(self, formula: Formula, values: Values) -> Real:
        function = self.function(formula.args[0], values, (formula.args[1],))
        early, late = (function({formula.args[1]: mp.exp(log)}) for log in (10**6, 10**12))
        return late if late - early <= late * mp.eps and mp.isfinite(late) else mp.inf

    def integral(self, formula: Formula, values: Values) -> Real:
        if formula.has(*nodes.NUMERIC_ONLY):
            return self.doubles(formula, values)
        ((variable, _, until),) = formula.limits
        end = mp.log(self.function(until, values, ())({}))
        if end == -mp.inf:
            return mp.mpf(0)
        integrand = self.function(formula.function, values, (variable,))

        def in_logs(u: Real) -> Real:
            x = mp.exp(u)
            return integrand({variable: x}) * x

        breaks = [mp.log(str(cut)) for cut in self.law.breaks]
        if variable == FRAILTY:  # w moves a baseline's jumps only where it speeds up time
            time = values.get(SPAN, values.get(TIME)) if self.law.events.time_power else None
            breaks = [cut - mp.log(time) for cut in breaks] if time else []
        reach = 22 if variable == FRAILTY else 10
        return integrate(in_logs, end, breaks, mp.mpf(10) ** -self.digits, reach)


def _fraction(value: Any) -> Real:
    return mp.mpf(value.numerator) / value.denominator


def _number(atom: Formula) -> Real:
    if atom in (sp.true, sp.false):
        return bool(atom)
    return mp.inf if atom in (sp.oo, sp.zoo) else mp.mpmathify(atom.evalf(mp.mp.dps))
