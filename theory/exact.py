"""Putting numbers into formulas without starting exact arithmetic that would not end."""

from collections.abc import Mapping

import sympy as sp

from ..model.expressions import DIGITS, is_long, power
from ..model.symbols import Formula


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
