"""Reading an integrand as a sum of terms c * x**p * exp(-sum of b * x**e), for a positive x."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce

import sympy as sp

from ..model.symbols import Formula

Sum = dict[Formula, Formula]
"""The parts of a sum that vary with x, each with its constant coefficient."""


@dataclass(frozen=True)
class Term:
    """`constant * x**power * exp(-sum(b * x**e for e, b in decay) - bell * log(x)**2) * rest`."""

    x: Formula
    constant: Formula
    power: Formula
    decay: Sum
    bell: Formula
    rest: Formula

    @property
    def varying(self) -> Formula:
        decay = sp.Add(*(-b * self.x**e for e, b in self.decay.items()))
        return self.x**self.power * sp.exp(decay - self.bell * sp.log(self.x) ** 2) * self.rest


def terms(formula: Formula, x: Formula) -> list[Term]:
    return [_term(c, part, x) for part, c in _expanded(formula, x).items() if c != 0]


def _expanded(formula: Formula, x: Formula) -> Sum:
    """Multiply out what varies with x, and leave the coefficients as they were written."""
    if x not in formula.free_symbols:
        return {sp.S.One: formula}
    if formula.is_Add:
        return _collected([item for part in formula.args for item in _expanded(part, x).items()])
    if formula.is_Mul:
        return reduce(_product, (_expanded(part, x) for part in formula.args))
    if formula.is_Pow and x not in formula.exp.free_symbols:
        base = _expanded(formula.base, x)
        if formula.exp == 2:
            return _product(base, base)
        if len(base) == 1:
            ((part, coefficient),) = base.items()
            if (power := _power_of(part, x)) is not None:
                return {x ** (power * formula.exp): coefficient**formula.exp}
    return {formula: sp.S.One}


def _collected(items: list[tuple[Formula, Formula]]) -> Sum:
    total: Sum = defaultdict(lambda: sp.S.Zero)
    for part, coefficient in items:
        total[part] += coefficient
    return {part: coefficient for part, coefficient in total.items() if coefficient != 0}


def _product(left: Sum, right: Sum) -> Sum:
    if len(left) * len(right) > 64:
        whole = [sp.Add(*(part * c for part, c in side.items())) for side in (left, right)]
        return {sp.Mul(*whole): sp.S.One}
    return _collected([(a * b, c * d) for a, c in left.items() for b, d in right.items()])


def _power_of(part: Formula, x: Formula) -> Formula | None:
    pairs = [factor.as_base_exp() for factor in sp.Mul.make_args(part) if factor != 1]
    if all(base == x and x not in exponent.free_symbols for base, exponent in pairs):
        return sp.expand_mul(sp.Add(*(exponent for _, exponent in pairs)))
    return None


def _term(constant: Formula, part: Formula, x: Formula) -> Term:
    zero: Formula = sp.S.Zero
    power, bell, exponent, rest, decay = zero, zero, zero, sp.S.One, []
    for factor in sp.Mul.make_args(part):
        if (more := _power_of(factor, x)) is not None:
            power += more
        elif factor.func == sp.exp:
            exponent += factor.args[0]
        else:
            rest *= factor
    for piece, coefficient in _expanded(exponent, x).items():
        order = _power_of(piece, x)
        if order == 0:
            constant *= sp.exp(coefficient)
        elif order is not None:
            decay.append((order, -coefficient))
        elif piece == sp.log(x):
            power += coefficient
        elif piece == sp.log(x) ** 2:
            bell -= coefficient
        else:
            rest *= sp.exp(coefficient * piece)
    return Term(x, constant, power, _collected(decay), bell, rest)
