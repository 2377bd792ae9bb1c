"""The symbolic route: a quantity's formula, integrated wherever a rule applies."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp

from ..model import Model
from ..model.errors import InputError
from ..model.expressions import MAX_EXPONENT, SYMBOLIC, Node, is_long
from ..model.frailties import power_form
from ..model.special import written_out
from ..model.symbols import FRAILTY, TIME, Formula, exact
from .exact import stand_in, substitute
from .language import checked_point, interpret, parse
from .laws import FOREVER, Law, law_of
from .nodes import NUMERIC_ONLY, SPAN, VARIANCE, Final, Kernel, Mean, Spread, Unavailable
from .quantities import formula_of
from .rules import integrand_of, over_frailty, time_first
from .terms import terms
from .transforms import Tilted, tilted, written
from .wide import Wide


def derive(
    model: Model, text: str | Node, /, symbolic: bool = False, abstract: bool = False, **point: Any
) -> Formula:
    """A formula of the quantity language as a sympy expression, by default in t and m alone.

    `symbolic` keeps every parameter and covariate that `point` does not give. `abstract` writes
    the baselines as the functions mu, dmu, H and h, so that the result holds for any baseline.
    """
    route = Derivation(model, fixed_values(model, point, symbolic), abstract)
    formula = route.finished(route.of(parse(model, text)))
    if formula.has(*NUMERIC_ONLY):
        raise Unavailable(f"in a {model.kind} model this has values but no formula; use evaluate")
    return formula


def fixed_values(model: Model, point: Mapping[str, Any], symbolic: bool) -> dict[str, Formula]:
    """The exact value of each name that is not to stay a symbol."""
    given = checked_point(law_of(model), point)
    for name, value in given.items():
        if value.ndim:
            raise InputError(f"{name} must be one number here, not an array")
    defaults = {} if symbolic else dict.fromkeys(model.covariates, 0.0) | model.values
    return {name: exact(float(value)) for name, value in (defaults | given).items()}


class TimeIntegral(sp.Integral):
    """Not marked as a number, or sympy would spend minutes on its value just to print a sum."""

    is_number = False  # pyright: ignore[reportAssignmentType, reportIncompatibleMethodOverride]

    def _eval_evalf(self, prec: int) -> Formula:
        return sp.Integral(*self.args)._evalf(prec)


def _unvalued(formula: Formula, *also_over: Formula) -> Formula:
    constants = (x for x in formula.atoms(sp.Integral) if x.is_number and x.has(SPAN, *also_over))
    return formula.xreplace({x: TimeIntegral(*x.args) for x in constants})


class Derivation:
    """Formulas of one model, with some names given values or replaced by narrower symbols."""

    def __init__(
        self, model: Model, fixed: Mapping[str, Formula], abstract: bool, guarded: bool = True
    ) -> None:
        self.law: Law = law_of(model)
        self.abstract, self.guarded = abstract, guarded
        self._held: dict[Formula, Formula] = {}
        self.named = {
            name: self._hold(fixed[name]) if name in fixed else symbol
            for name, symbol in self.law.symbols.items()
        }
        self.values = {
            self.law.symbols[name]: self.named[name] for name in fixed if name not in ("t", "m")
        }

    def _hold(self, value: Formula) -> Formula:
        """Keep a long fraction or a finished integral out of the algebra until the end."""
        if not (is_long(value) or value.has(sp.Integral)):
            return value
        if value not in self._held:
            self._held[value] = stand_in(value)
        return self._held[value]

    def finished(self, formula: Formula) -> Formula:
        for value, symbol in reversed(self._held.items()):
            formula = substitute(formula, {symbol: _unvalued(value, FRAILTY)})
        return _unvalued(formula)

    def of(self, node: Node, quantity: Callable[..., Formula] | None = None) -> Formula:
        def number(value: Any) -> Formula:
            # A large number stays in sight of the limits on powers.
            return sp.Rational(value) if value > MAX_EXPONENT else self._hold(sp.Rational(value))

        def floats(argument: Formula) -> Any:
            argument = self.finished(argument)
            if argument.has(sp.Integral) or not argument.is_number:
                return None
            value = argument.evalf()
            return Wide.of(float(value) if value.is_Number else math.nan).floats

        return interpret(
            self.law, node, number, self.named, SYMBOLIC, quantity or self.quantity, floats
        )

    def quantity(self, name: str, bound: Mapping[Formula, Formula]) -> Formula:
        closed = self.closed(formula_of(self.law, name), bound).replace(Tilted, written)
        if bound.get(TIME) == 0:  # sympy gives no sign to a negative power of 0
            closed = closed.xreplace({sp.zoo: sp.oo})
        return tidy(written_out(closed).replace(Spread, _spread))

    def closed(self, formula: Formula, bound: Mapping[Formula, Formula]) -> Formula:
        """A formula of nodes.py at these arguments, with its means and limits worked out."""
        if not self.abstract:
            formula = self.law.concrete(formula).replace(
                lambda part: isinstance(part, sp.Integral) and part.variables == [SPAN],
                self._over_time,
            )
        values = self.values | {symbol: self._hold(value) for symbol, value in bound.items()}
        formula = formula.replace(Final, lambda f: _limit(substitute(f, values)))
        # In one pass: a second would turn an argument such as m + 1 into m + 2.
        means = {mean: self._mean(mean, values) for mean in formula.atoms(Kernel, Mean)}
        return substitute(formula, values | means)

    def _over_time(self, integral: Formula) -> Formula:
        # The variance stays a symbol for now, since at 0 it would break the density.
        known = {symbol: value for symbol, value in self.values.items() if symbol != VARIANCE}
        integral = substitute(integral, known)
        closed = time_first(self.law, integral)
        return integral if closed is None else closed

    def _mean(self, mean: Formula, values: Mapping[Formula, Formula]) -> Formula:
        density, averaged = mean.args[0], substitute(integrand_of(mean), values)
        if not averaged.has(FRAILTY) or (density.has(VARIANCE) and values.get(VARIANCE) == 0):
            return averaged.xreplace({FRAILTY: sp.S.One})
        if power_form(density):
            law = self.law.model, substitute(density, values)
            return sp.Add(*(tilted(*law, term) for term in terms(averaged, FRAILTY)))
        return over_frailty(substitute(density, values) * averaged, self.guarded)


def _limit(formula: Formula) -> Formula:
    limit = formula.subs(SPAN, FOREVER)
    if limit.has(FOREVER) and limit.is_extended_positive and limit.is_finite is False:
        return FOREVER
    unclear = limit.has(sp.nan, sp.zoo, sp.AccumBounds, FOREVER, -FOREVER)
    return sp.Limit(formula, SPAN, FOREVER) if unclear else limit


def _spread(second: Formula, mean: Formula) -> Formula:
    if second == FOREVER:
        return FOREVER
    guards = (part.args for part in second.atoms(sp.Piecewise))
    finite = [cases[0].cond for cases in guards if cases[-1].expr == FOREVER]
    return sp.Piecewise((second - mean**2, sp.And(*finite)), (FOREVER, True))


def tidy(formula: Formula) -> Formula:
    """Cancel gamma functions a whole step apart, and powers of one base."""
    formula = lowered_gammas(formula)
    return formula.replace(lambda part: part.is_Mul, _merged_powers)


def lowered_gammas(formula: Formula) -> Formula:
    """Write each gamma function through the lowest that is a few whole steps below it."""
    families: dict[Formula, list[tuple[Formula, Formula]]] = defaultdict(list)
    for call in formula.atoms(sp.gamma):
        number, rest = sp.expand_mul(call.args[0]).as_coeff_Add()
        families[rest + number % 1].append((number // 1, call))
    lowered = {}
    for start, members in families.items():
        lowest = min(step for step, _ in members)
        for step, call in members:
            if step - lowest <= 12:
                rising = sp.Mul(*(start + k for k in range(int(lowest), int(step))))
                lowered[call] = rising * sp.gamma(start + lowest)
    return formula.xreplace(lowered)


def _merged_powers(product: Formula) -> Formula:
    exponents: dict[Formula, Formula] = defaultdict(lambda: sp.S.Zero)
    kept = []
    for factor in product.args:
        base, exponent = factor.as_base_exp()
        if factor.is_number:
            kept.append(factor)
        else:
            exponents[base] += exponent
    return sp.Mul(*kept, *(base**exponent for base, exponent in exponents.items()))
