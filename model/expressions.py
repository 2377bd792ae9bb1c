"""Users' formulas: parsed against a whitelist, then interpreted. Their text is never run."""

import ast
import math
import operator
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import sympy as sp

from .errors import InputError, shown, suggestion
from .symbols import Formula

MAX_CHARACTERS = 2000
MAX_DEPTH = 60
MAX_EXPONENT = 1000
MAX_SUM_DEGREE = 100
MAX_BITS = 20_000
_EXPONENT_BITS = 64
DIGITS = 50


@dataclass(frozen=True)
class Call:
    """A function, operator or comparison, such as "exp", "+", "neg" or "<=", with its arguments."""

    name: str
    arguments: tuple["Node", ...]


Node: TypeAlias = Fraction | str | Call
"""A number, a name (which may be dotted), or a call."""

ARITHMETIC: Mapping[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "neg": operator.neg,
}
ELEMENTARY: Mapping[str, int] = {"exp": 1, "log": 1, "sqrt": 1, "gamma": 1, "sin": 1, "cos": 1}
"""The functions of every formula, with their numbers of arguments."""

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_RELATIONS = {ast.Eq: "==", ast.LtE: "<=", ast.GtE: ">=", ast.Lt: "<", ast.Gt: ">"}
RELATIONS = tuple(_RELATIONS.values())


def parse(
    text: str,
    names: Collection[str],
    functions: Mapping[str, int] = ELEMENTARY,
    relation: bool = False,
) -> Node:
    """The tree of a formula, or with `relation` of one comparison between two formulas."""
    if not isinstance(text, str):
        raise InputError(f"a formula must be text, not {shown(text)}")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a formula has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    try:
        with warnings.catch_warnings(action="ignore"):
            root = ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it is nested too deeply")
        raise InputError(f"{shown(text)} is not a formula: {reason}") from None
    reader = _Reader(names, functions)
    if not relation:
        return reader.read(root, 0)
    match root:
        case ast.Compare(left, [test], [right]) if type(test) in _RELATIONS:
            return Call(_RELATIONS[type(test)], (reader.read(left, 0), reader.read(right, 0)))
    raise InputError(f"{shown(text)} must compare two formulas by one of {' '.join(RELATIONS)}")


@dataclass(frozen=True)
class _Reader:
    names: Collection[str]
    functions: Mapping[str, int]

    def read(self, node: ast.expr, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise InputError(f"a formula is nested more than {MAX_DEPTH} deep")
        match node:
            case ast.Constant(int() | float() as value) if not isinstance(value, bool):
                if not abs(value) < 1e308:
                    raise InputError("a number in a formula must be below 1e308")
                return Fraction(repr(value))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.read(operand, depth + 1)
            case ast.UnaryOp(ast.USub(), operand):
                name, arguments = "neg", [operand]
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                name, arguments = _OPERATORS[type(sign)], [left, right]
            case ast.BinOp(op=ast.BitXor()):
                raise InputError("write a power as a**b, not a^b")
            case ast.Call(ast.Name(name), arguments, []):
                self._check_call(name, len(arguments))
            case _:
                return self._name(node)
        return Call(name, tuple(self.read(argument, depth + 1) for argument in arguments))

    def _check_call(self, name: str, given: int) -> None:
        if name not in self.functions:
            raise InputError(f"unknown function {shown(name)}; {suggestion(name, self.functions)}")
        if given != self.functions[name]:
            raise InputError(f"{name} takes {self.functions[name]} argument(s), not {given}")

    def _name(self, node: ast.expr) -> str:
        try:
            text = ast.unparse(node)
        except RecursionError:
            raise InputError(f"a formula is nested more than {MAX_DEPTH} deep") from None
        if not isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            raise InputError(f"{shown(text)} is not part of the formula language")
        if text not in self.names:
            raise InputError(f"unknown name {shown(text)}; {suggestion(text, self.names)}")
        return text


def interpret(node: Node, number: Callable[[Fraction], Any], meaning: Mapping[str, Any]) -> Any:
    """The value of a tree, given what each name, operator and function means."""
    if isinstance(node, Fraction):
        return number(node)
    if isinstance(node, str):
        return meaning[node]
    return meaning[node.name](*(interpret(item, number, meaning) for item in node.arguments))


def is_long(number: Formula) -> bool:
    """Whether a fraction is too long to be an exponent: sympy factorises such powers in full."""
    return bool(number.is_Rational and (abs(number.p) > 2000 or number.q > 200))


def power(base: Formula, exponent: Formula) -> Formula:
    if exponent.is_Float:
        _sized(exponent, _EXPONENT_BITS)
    coefficient = base.as_coeff_Mul()[0]
    if is_long(exponent) and abs(coefficient) not in (0, 1):
        return base ** sp.Float(exponent, DIGITS)
    return base**exponent


def _largest(formula: Formula) -> Formula:
    return max((abs(number) for number in formula.atoms(sp.Rational)), default=0)


def _degree(formula: Formula) -> Formula:
    """The product of the exponents by which sums within sums are raised."""
    inner = max(map(_degree, formula.args), default=1)
    of_sum = formula.is_Pow and formula.base.has(sp.Add) and formula.exp.is_Rational
    return inner * max(abs(formula.exp), 1) if of_sum else inner


def _sized(formula: Formula, bits: int = MAX_BITS) -> Formula:
    """A function of a number costs sympy as many digits as that number has."""
    plain = formula.is_number and not formula.has(sp.Integral)
    if plain and (size := abs(formula.evalf(3))).is_Float and size > 2**bits:
        raise InputError(f"a number is too large: the limit here is 2**{bits}")
    return formula


def _power(base: Formula, exponent: Formula) -> Formula:
    """sympy works out exact powers at once, so one that would fill memory is refused first."""
    bits = max((math.log2(max(abs(n.p), n.q)) for n in base.atoms(sp.Rational)), default=0)
    if _largest(exponent) * _degree(base) > MAX_EXPONENT or bits * _largest(exponent) > MAX_BITS:
        raise InputError(
            f"a power is too large: exponents go up to {MAX_EXPONENT:,}, and nested ones multiply"
        )
    return _sized(power(base, _sized(exponent, _EXPONENT_BITS)))


def _exp(argument: Formula) -> Formula:
    for logarithm in argument.atoms(sp.log):  # sympy turns exp(k*log(b)) into b**k
        _power(logarithm.args[0], argument.coeff(logarithm))
    return _sized(sp.exp(_sized(argument, _EXPONENT_BITS)))


def _gamma(argument: Formula) -> Formula:
    if argument.is_number and _largest(argument) > MAX_EXPONENT:
        raise InputError(f"gamma of a number goes up to {MAX_EXPONENT:,}")
    return _sized(sp.gamma(_sized(argument, _EXPONENT_BITS)))


SYMBOLIC: Mapping[str, Callable[..., Formula]] = {
    **ARITHMETIC,
    "**": _power,
    "exp": _exp,
    "gamma": _gamma,
    "log": sp.log,
    "sqrt": sp.sqrt,
    "sin": sp.sin,
    "cos": sp.cos,
}


def to_sympy(node: Node, meaning: Mapping[str, Any]) -> Formula:
    """A tree as a sympy expression. `meaning` gives its names and any further functions."""
    return interpret(node, sp.Rational, {**SYMBOLIC, **meaning})


def _total_degree(formula: Formula) -> Formula:
    degrees = [_total_degree(part) for part in formula.args]
    if formula.is_Pow and formula.exp.is_Rational:
        return degrees[0] * abs(formula.exp)
    return sum(degrees) if formula.is_Mul else max(degrees, default=int(formula.is_Symbol))


def _sum(left: Formula, right: Formula) -> Formula:
    """To learn the sign of a polynomial, sympy finds all the roots of its derivative."""
    total = left + right
    if total.is_Add and _total_degree(total) > MAX_SUM_DEGREE:
        raise InputError(f"a sum has a degree above the limit of {MAX_SUM_DEGREE}")
    return total


def user_formula(text: str, variable: Formula, parameters: Mapping[str, Any]) -> Formula:
    """A formula in one variable, as given for a user's own family."""
    for name in parameters:
        if name in (variable.name, "pi", *SYMBOLIC):
            raise InputError(f"a parameter cannot be called {name!r}: the formula uses that name")
    meaning = {name: sp.sympify(value, strict=True) for name, value in parameters.items()}
    meaning |= {variable.name: variable, "pi": sp.pi}
    formula = to_sympy(parse(text, meaning), meaning | {"+": _sum, "-": lambda a, b: _sum(a, -b)})
    if formula.has(sp.zoo, sp.nan, sp.I):
        raise InputError(f"{shown(text)} is not a real, finite function of {variable.name}")
    return formula
