"""Putting numbers into formulas without starting exact arithmetic that would not end."""

from collections.abc import Mapping

import sympy as sp

from ..model.expressions import SYMBOLIC
from ..model.symbols import Formula

DIGITS = 50


def is_long(number: Formula) -> bool:
    """Whether a fraction is too long to be an exponent: sympy factorises such powers in full."""
    return bool(number.is_Rational and (abs(number.p) > 2000 or number.q > 200))


def power(base: Formula, exponent: Formula) -> Formula:
    coefficient = base.as_coeff_Mul()[0]
    if is_long(exponent) and abs(coefficient) not in (0, 1):
        return base ** sp.Float(exponent, DIGITS)
    return base**exponent


def substitute(formula: Formula, values: Mapping[Formula, Formula]) -> Formula:
    """`xreplace`, except that a number to a long power, or gamma of one, becomes a decimal."""
    if formula in values:
        return values[formula]
    arguments = [substitute(argument, values) for argument in formula.args]
    if all(new is old for new, old in zip(arguments, formula.args, strict=True)):
        return formula
    if formula.is_Pow:
        return power(*arguments)
    if formula.func in (sp.gamma, sp.lowergamma, sp.factorial) and is_long(arguments[0]):
        arguments[0] = sp.Float(arguments[0], DIGITS)
    return formula.func(*arguments)


def stand_in(formula: Formula) -> Formula:
    """A new symbol with the formula's sign."""
    signs = ("positive", "negative", "nonnegative", "nonpositive", "integer")
    return sp.Dummy(real=True, **{sign: True for sign in signs if getattr(formula, f"is_{sign}")})


def _user_power(base: Formula, exponent: Formula) -> Formula:
    long = is_long(exponent) and abs(exponent) <= 1000
    return power(base, exponent) if long else SYMBOLIC["**"](base, exponent)


FUNCTIONS = {**SYMBOLIC, "**": _user_power}
"""The language's operators and elementary functions."""
