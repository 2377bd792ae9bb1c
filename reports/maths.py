"""sympy formulas as Typst maths. A node that has no rule here is an error, never a guess."""

from collections.abc import Iterable

import sympy as sp
from sympy.core.function import AppliedUndef

from ..model.symbols import Formula
from .arithmetic import ArithmeticPrinter
from .notation import letters, typst_function

_RELATIONS = {"==": "=", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_FUNCTIONS = {
    **{name: name for name in ("log", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: f'op("{name}")' for name in ("erf", "erfc", "erfi", "Ei", "re", "im", "Heaviside")},
    **{name: f"arc{name[1:]}" for name in ("asin", "acos", "atan")},
    **{name: f'op("{name}")' for name in ("digamma", "trigamma", "polygamma", "LambertW")},
    "Min": "min",
    "Max": "max",
    "sign": 'op("sign")',
    "gamma": "Gamma",
    "loggamma": "log Gamma",
    "uppergamma": "Gamma",
    "lowergamma": "gamma",
    "beta": "upright(B)",
    "DiracDelta": "delta",
    "KroneckerDelta": "delta",
}
_WITH_ORDER = {"besselj": "J", "bessely": "Y", "besseli": "I", "besselk": "K", "expint": "E"}
_FENCES = {"Abs": "abs", "floor": "floor", "ceiling": "ceil"}


def to_typst(formula: Formula, breakable: bool = False) -> str:
    """Source for Typst's maths mode. `breakable` unstacks what is wider than a line."""
    formula = sp.sympify(formula, strict=True)
    return TypstPrinter(letters(formula), breakable).doprint(formula)


class TypstPrinter(ArithmeticPrinter):
    """Adds functions, logic and calculus."""

    def _print_Function(self, expr: Formula) -> str:
        name, arguments = type(expr).__name__, expr.args
        if isinstance(expr, AppliedUndef):
            return self._applied(typst_function(name), arguments)
        if name in _FUNCTIONS:
            return self._applied(_FUNCTIONS[name], arguments)
        if name in _WITH_ORDER:
            return self._applied(
                f"{_WITH_ORDER[name]}_({self._print(arguments[0])})", arguments[1:]
            )
        if name in _FENCES:
            return f"{_FENCES[name]}({self._print(arguments[0])})"
        return self.emptyPrinter(expr)

    _print_MinMaxBase = _print_Function

    def _applied(self, name: str, arguments: Iterable[Formula]) -> str:
        # The space keeps the brackets out of a subscript, and from calling a Typst function.
        return f"{name} ({self._listed(arguments)})"

    def _print_factorial(self, expr: Formula) -> str:
        (n,) = expr.args
        return self._bracketed(n, not (n.is_Symbol or (n.is_Integer and n >= 0))) + " !"

    def _print_binomial(self, expr: Formula) -> str:
        return f"binom({self._print(expr.args[0])}, {self._print(expr.args[1])})"

    def _print_RisingFactorial(self, expr: Formula) -> str:
        return f"({self._print(expr.args[0])})^(overline({self._print(expr.args[1])}))"

    def _print_Relational(self, expr: Formula) -> str:
        left, right = (self._bracketed(side, side.is_Relational) for side in expr.args)
        return f"{left} {_RELATIONS[expr.rel_op]} {right}"

    def _connected(self, word: str, expr: Formula) -> str:
        parts = [self._bracketed(x, x.is_Boolean and not x.is_Atom) for x in expr.args]
        return f' quad class("relation", {word}) quad '.join(parts)

    def _print_And(self, expr: Formula) -> str:
        return self._connected('"and"', expr)

    def _print_Or(self, expr: Formula) -> str:
        return self._connected('"or"', expr)

    def _print_Implies(self, expr: Formula) -> str:
        return self._connected("==>", expr)

    def _print_Not(self, expr: Formula) -> str:
        return f'"not" {self._bracketed(expr.args[0])}'

    def _print_Piecewise(self, expr: Formula) -> str:
        cases = [
            (self._print(value), '"otherwise"' if when is sp.true else f'"if" {self._print(when)}')
            for value, when in expr.args
        ]
        if self._too_wide(*map(" ".join, cases)) or (self._breakable and len(cases) > 20):
            return "{" + " \\; quad ".join(map(" quad ".join, cases)) + "}"
        return f"cases({', '.join(f'display({value}) & quad {when}' for value, when in cases)})"

    def _print_Integral(self, expr: Formula) -> str:
        signs, steps = [], []
        for variable, *ends in expr.limits:
            marks = zip("_^"[2 - len(ends) :], ends, strict=True)
            signs.insert(0, "integral" + "".join(f"{m}({self._print(end)})" for m, end in marks))
            steps.append(f"dif {self._print(variable)}")
        return " ".join([*signs, self._factor(expr.function), *steps])

    def _indexed(self, sign: str, expr: Formula) -> str:
        signs = [
            f"{sign}_({self._print(index)} = {self._print(low)})^({self._print(high)})"
            for index, low, high in reversed(expr.limits)
        ]
        return " ".join([*signs, self._factor(expr.function)])

    def _print_Sum(self, expr: Formula) -> str:
        return self._indexed("sum", expr)

    def _print_Product(self, expr: Formula) -> str:
        return self._indexed("product", expr)

    def _print_Limit(self, expr: Formula) -> str:
        body, variable, target, side = expr.args
        mark = "" if target.is_infinite or str(side) == "+-" else f"^({side})"
        goal = self._bracketed(target, bool(mark) and not target.is_Atom) + mark
        return f"lim_({self._print(variable)} -> {goal}) {self._factor(body)}"

    def _primed(self, expr: Formula, at: Formula) -> str | None:
        """f'(at), if the formula is a derivative of a named function by its one argument."""
        if not (expr.is_Derivative and isinstance(expr.args[0], AppliedUndef)):
            return None
        (variable, order), *others = expr.variable_count
        if others or expr.expr.args != (variable,):
            return None
        name = typst_function(expr.expr.name)
        mark = f"prime{['', '.double', '.triple'][order - 1]}" if order in (1, 2, 3) else None
        return self._applied(f"attach({name}, tr: {mark or self._bracketed(order)})", [at])

    def _print_Derivative(self, expr: Formula) -> str:
        if primed := self._primed(expr, expr.variable_count[0][0]):
            return primed
        steps = []
        for variable, order in expr.variable_count:
            power = "" if order == 1 else f"^({self._print(order)})"
            below = self._bracketed(variable, not variable.is_Symbol)
            steps.append(f"frac(partial{power}, partial {below}{power})")
        return " ".join([*steps, self._bracketed(expr.expr, expr.expr.is_Add or expr.expr.is_Mul)])

    def _print_Subs(self, expr: Formula) -> str:
        body, variables, points = expr.args
        alone = isinstance(body, sp.Derivative) and body.expr.args == tuple(variables)
        if alone and (primed := self._primed(body, points[0])):
            return primed
        pairs = zip(variables, points, strict=True)
        where = " \\, ".join(f"{self._print(old)} = {self._print(new)}" for old, new in pairs)
        return f"[{self._print(body)}]_({where})"
