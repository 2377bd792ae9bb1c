"""Sums, products and powers in Typst maths, with the brackets that keep their meaning."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.printer import Printer

from ..model.symbols import Formula
from .notation import Letter, typst_name

_LINE = 44
"""About how many letters, digits and signs fill a line."""

_CONSTANTS = {
    sp.oo: "oo",
    -sp.oo: "-oo",
    sp.pi: "pi",
    sp.E: "e",
    sp.I: "i",
    sp.EulerGamma: 'gamma_"E"',
    sp.true: '"true"',
    sp.false: '"false"',
}
_OPERATORS = (sp.Integral, sp.Sum, sp.Product, sp.Limit, sp.Derivative, sp.Subs, sp.Piecewise)
"""Nodes whose reach to the right is unclear unless they come last or stand in brackets."""


class UnknownNodeError(NotImplementedError):
    """A formula has a part that cannot be typeset."""


def _width(source: str) -> int:
    words = re.findall(r'"((?:\\.|[^"\\])*)"', source)
    return sum(map(len, words)) + len(re.findall(r"[A-Za-z]+|[^\s_^(),\\]", source))


def _is_word(*sources: str) -> bool:
    return any(source.endswith('")') for source in sources)


class ArithmeticPrinter(Printer):
    printmethod = "_typst"

    def __init__(self, letters: Mapping[str, Letter | None], breakable: bool) -> None:
        super().__init__()
        self._breakable = breakable
        self._nested = False
        self._letters = letters

    def emptyPrinter(self, expr: Any) -> str:
        if expr in _CONSTANTS:
            return _CONSTANTS[expr]
        raise UnknownNodeError(f"cannot typeset {type(expr).__name__}: {expr}")

    def _too_wide(self, *sources: str) -> bool:
        return self._breakable and max(map(_width, sources)) > _LINE

    def _bracketed(self, expr: Formula, needed: bool = True) -> str:
        return f"({self._print(expr)})" if needed else self._print(expr)

    def _listed(self, items: Iterable[Formula]) -> str:
        return " \\, ".join(map(self._print, items))

    def _factor(self, expr: Formula, last: bool = True) -> str:
        """A formula that follows a sign, an operator or another factor."""
        source = self._print(expr)
        loose = expr.is_Add or expr.is_Relational or source.startswith("-")
        reaches = not last and (isinstance(expr, _OPERATORS) or expr.is_Mul)
        return f"({source})" if loose or reaches else source

    def _print_Symbol(self, expr: Formula) -> str:
        return typst_name(expr.name, self._letters.get(expr.name))

    def _print_Indexed(self, expr: Formula) -> str:
        return f"attach({self._print(expr.base.label)}, br: {self._listed(expr.indices)})"

    def _print_Idx(self, expr: Formula) -> str:
        return self._print(expr.label)

    def _print_Tuple(self, expr: Formula) -> str:
        if expr and all(item.is_Relational for item in expr):
            return " \\, wide ".join(map(self._print, expr))
        return f"({self._listed(expr)})"

    def _print_Rational(self, expr: Formula) -> str:
        return str(expr.p) if expr.q == 1 else self._print_Mul(expr)

    def _print_Float(self, expr: Formula) -> str:
        digits, _, power = sp.sstr(expr, full_prec=False).partition("e")
        digits = digits.removesuffix(".0")
        return f"({digits} times 10^({int(power)}))" if power else digits

    def _print_UnevaluatedExpr(self, expr: Formula) -> str:
        inner = expr.args[0]
        return self._bracketed(inner, not (inner.is_Symbol or inner.is_Function))

    def _print_Add(self, expr: Formula) -> str:
        terms = [self._bracketed(term, term.is_Add) for term in expr.as_ordered_terms()]
        first = next((i for i, term in enumerate(terms) if not term.startswith("-")), 0)
        head = terms.pop(first)
        return " ".join([head, *(x if x.startswith("-") else f"+ {x}" for x in terms)])

    def _print_Mul(self, expr: Formula) -> str:
        negative, above, below = False, [], []
        for factor in sorted(_factors(expr), key=_place):
            if (factor.is_Rational or factor.is_Float) and factor.is_negative:
                negative, factor = not negative, -factor
            if factor.is_Rational:
                above += [sp.Integer(factor.p)] * (factor.p != 1)
                below += [sp.Integer(factor.q)] * (factor.q != 1)
            elif factor.is_Pow and factor.exp.is_Rational and factor.exp.is_negative:
                whole = factor.exp == -1
                below.append(factor.base if whole else sp.Pow(factor.base, -factor.exp, False))
            else:
                above.append(factor)
        if not below:
            return "-" * negative + self._product(above)
        return "-" * negative + self._fraction(above, below)

    def _fraction(self, above: list[Formula], below: list[Formula]) -> str:
        if self._nested and len(below) == 1 and below[0].is_Atom:
            return f"{self._product(above)} slash {self._factor(below[0])}"
        with self._cramped():
            top = self._print(above[0]) if len(above) == 1 else self._product(above)
            bottom = self._print(below[0]) if len(below) == 1 else self._product(below)
        if self._too_wide(top, bottom):
            return f'([{top}] class("binary", slash) [{bottom}])'
        if not self._nested and re.search("frac|integral|sum|product", top + bottom):
            return f"frac(display({top}), display({bottom}))"
        return f"frac({top}, {bottom})"

    @contextmanager
    def _cramped(self) -> Iterator[None]:
        """Within an exponent or a fraction, a simple fraction is easier to read with a slash."""
        outer, self._nested = self._nested, True
        yield
        self._nested = outer

    def _exponent(self, expr: Formula) -> str:
        with self._cramped():
            return self._print(expr)

    def _product(self, factors: list[Formula]) -> str:
        sources = [self._factor(factor, i == len(factors)) for i, factor in enumerate(factors, 1)]
        wide = self._too_wide(" ".join(sources))
        # Lines break only at signs. Two numbers would read as one, and `rate (t)` as a function.
        joined = [
            (" dot " if wide or right[0].isdigit() or _is_word(left, right) else " thin ") + right
            for left, right in pairwise(sources)
        ]
        return "".join([*sources[:1], *joined]) or "1"

    def _print_Pow(self, expr: Formula) -> str:
        base, power = expr.args
        if power.is_Rational and power.is_negative:
            return self._print_Mul(expr)
        if power == sp.S.Half and not self._too_wide(root := self._print(base)):
            return f"sqrt({root})"
        source = self._print(base)
        closed = isinstance(base, AppliedUndef | sp.gamma | sp.Abs | sp.Symbol) or source.isalnum()
        if self._too_wide(source):  # no line breaks inside what carries an exponent
            source = f'({source}) ""'
        elif not closed or source.endswith("'") or "'_" in source:
            source = f"({source})"
        return f"{source}^({self._exponent(power)})"

    def _print_exp(self, expr: Formula) -> str:
        power = self._exponent(expr.args[0])
        small = _width(power) <= 9 and not re.search("frac|integral|sum|cases", power)
        return f"e^({power})" if small else f"exp({self._print(expr.args[0])})"


def _factors(expr: Formula) -> list[Formula]:
    if not expr.is_Mul:
        return [expr]
    return [factor for argument in expr.args for factor in _factors(argument)]


def _place(factor: Formula) -> int:
    """Factors run from numbers through symbols, brackets and functions to integrals and sums."""
    base = factor.base if factor.is_Pow else factor
    if isinstance(base, _OPERATORS):
        return 5
    places = [factor.is_Number, base.is_Atom, base.is_Add, not isinstance(base, sp.exp), True]
    return places.index(True)
