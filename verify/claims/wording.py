"""Statements, ranges and models, in the words and formulas of a report."""

from collections.abc import Iterable, Mapping

import sympy as sp

from ...model import Model
from ...model.expressions import SYMBOLIC, Call, to_sympy
from ...model.symbols import COUNT, TIME, Formula
from ..formulas import walk
from .ranges import Span

_KINDS = {"li": "L-I", "msite": "M-site", "hs-msite": "HS M-site", "li-msite": "L-I M-site"}
_LAWS = {
    "inverse_gaussian": "inverse Gaussian",
    "compound_poisson": "compound Poisson",
    "two_point": "two-point",
}
_PRIMED = {"dmu": "mu'", "dpsi": "psi'", "d2psi": "psi''"}


def typeset(statement: Call) -> Formula:
    """The statement with its quantities left as named functions."""
    meaning: dict[str, Formula] = {}
    for node in walk(statement):
        if isinstance(node, str):
            meaning[node] = sp.Symbol(node, positive=True)
        elif isinstance(node, Call) and node.name not in SYMBOLIC:
            meaning[node.name] = sp.Function(_PRIMED.get(node.name, node.name))
    meaning |= {"t": TIME, "m": COUNT}
    left, right = (to_sympy(side, meaning) for side in statement.arguments)
    return relation(left, statement.name, right)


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
        laws.setdefault(_KINDS.get(model.kind, type(model).__name__), {})[law] = None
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


def ranges(spans: Mapping[str, Span]) -> str:
    return ", ".join(
        f"{name} = {s.low:g}" if s.low == s.high else f"{name} from {s.low:g} to {s.high:g}"
        for name, s in spans.items()
    )
