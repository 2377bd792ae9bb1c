"""Statements, ranges and models, in the words and formulas of a report."""

import math
from collections.abc import Iterable, Mapping

import sympy as sp

from ...model import Model
from ...model.expressions import SYMBOLIC, Call, to_sympy
from ...model.symbols import COUNT, TIME, Formula, exact
from ..evidence import Counterexample
from ..formulas import walk
from .ranges import Span

_KINDS = {
    **{kind: kind.upper() for kind in ("mpp", "gmpp", "car")},
    "li": "L-I",
    "msite": "M-site",
    "hs-msite": "HS M-site",
    "li-msite": "L-I M-site",
    "model1": "Model 1",
}
_LAWS = {
    "inverse_gaussian": "inverse Gaussian",
    "compound_poisson": "compound Poisson",
    "two_point": "two-point",
}
_LISTED = 8
"""A point with more names than this lists those of one value together."""


def typeset(statement: Call) -> Formula:
    """The statement with its quantities left as named functions."""
    meaning: dict[str, Formula] = {}
    for node in walk(statement):
        if isinstance(node, str):
            meaning[node] = sp.Symbol(node, positive=True)
        elif isinstance(node, Call) and node.name not in SYMBOLIC:
            meaning[node.name] = sp.Function(node.name)
    meaning |= {"t": TIME, "m": COUNT}
    left, right = (_with_decimals(to_sympy(side, meaning)) for side in statement.arguments)
    return relation(left, statement.name, right)


def _with_decimals(formula: Formula) -> Formula:
    """1.0001 as it was typed, and not as 10001/10000."""
    long = (x for x in formula.atoms(sp.Rational) if 100 <= x.q < 1e300 and abs(x.p) < 1e15)
    return formula.xreplace({x: sp.Float(x) for x in long if exact(float(x)) == x})


def relation(left: Formula, sign: str, right: Formula) -> Formula:
    """A relation that sympy leaves as it is written."""
    return sp.Rel(left, right, sign, evaluate=False)


def law_name(model: Model) -> str:
    family = model.frailty.family
    return _LAWS.get(family, family.replace("_", " "))


def structure(model: Model) -> str:
    """Such as "GMPP, gamma frailty"."""
    return structures([model])


def structures(models: Iterable[Model]) -> str:
    """Such as "GMPP, gamma or lognormal frailty"."""
    laws: dict[str, dict[str, None]] = {}
    for model in models:
        law = "no" if model.frailty.degenerate else law_name(model)
        laws.setdefault(_KINDS.get(model.kind, f"{model.kind} model"), {})[law] = None
    listed = {kind: " or ".join(", ".join(names).rsplit(", ", 1)) for kind, names in laws.items()}
    return "; ".join(f"{kind}, {names} frailty" for kind, names in listed.items())


def setting(model: Model, covariates: Mapping[str, float]) -> str:
    """The structure, and the values that matter most."""
    main = {"variance": getattr(model.frailty, "variance", 0) or None}
    main |= {
        "alpha": getattr(model, "terminal", None) and getattr(model, "alpha", None),
        **covariates,
    }
    values = [f"{name} = {value:.4g}" for name, value in main.items() if value is not None]
    return ", ".join([structure(model), *values])


def ranges(spans: Mapping[str, Span]) -> list[str]:
    return [
        f"{name} = {_exact(span.low)}"
        if span.low == span.high
        else f"{name} from {_exact(span.low)} to {_exact(span.high)}"
        for name, span in spans.items()
    ]


def equations(point: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {_exact(value)}" for name, value in point.items())


def located(example: Counterexample) -> str:
    """Such as "at t = 1 (MPP, gamma frailty), where"."""
    place = equations(example.point)
    if len(example.point) > _LISTED:
        alike: dict[float, list[str]] = {}
        for name, value in example.point.items():
            alike.setdefault(value, []).append(name)
        place = equations({" = ".join(names): value for value, names in alike.items()})
    if place:
        return f"at {place}" + f" ({example.setting})" * bool(example.setting) + ", where"
    return f"for {example.setting}, where" if example.setting else "in that"


def described(example: Counterexample) -> str:
    """Where a statement fails, with enough digits to tell its two sides apart."""
    place, sides = located(example), (example.left, example.right)
    digits = next((d for d in range(3, 17) if len({_number(x, d) for x in sides}) > 1), 3) + 1
    left, right = example.written or (_number(x, digits) for x in sides)
    if left == right:
        return f"{place} both sides are {left}"
    return f"{place} the left side is {left} and the right {right}"


def _exact(value: float) -> str:
    return _number(value, 15)


def _number(value: float, digits: int) -> str:
    if math.isfinite(value):
        return f"{value + 0.0:.{digits}g}"
    return "undefined" if math.isnan(value) else "infinite" if value > 0 else "minus infinite"
