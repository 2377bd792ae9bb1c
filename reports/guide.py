"""What a reader needs to follow the claims of a report: the routes, and the notation."""

from collections.abc import Iterator, Sequence

import sympy as sp
from sympy.core.function import AppliedUndef

from ..theory.quantities import QUANTITIES
from ..verify.evidence import ClaimResult
from . import prose
from .claims import is_built_in
from .document import Block, Column, Heading, Math, Paragraph, Span, Table, Text
from .notation import is_parameter

_ROUTES = {
    "Symbolic.": "Both sides are derived from the model's definition and compared by algebra. Only "
    "this route proves.",
    "Numeric.": "The stated ranges are searched for a violation beyond the error of the "
    "quadrature. The worst that is found is made as simple as it can be.",
    "Monte Carlo.": "The model is simulated, by code that is independent of the theory, and the "
    "sides are compared in cells of time and count. A cell refutes if its simultaneous interval "
    "excludes the statement, and holds if the interval lies within the tolerance. Other cells are "
    "too noisy to say. A gap is relative to the larger side.",
}
_PRINTED = (
    "The parts marked “as printed” test the source's claim as it stands. They restate it, or draw "
    "a consequence from it, in the notation below, and are not quotations. Only extracted text was "
    "examined, so a defect that is called typographical may not be the authors'."
)
_LETTERS = (
    "T is the time of death, N(t) the number of events by t, m a value of that count, and W or w "
    "the frailty."
)


def guide(claims: Sequence[ClaimResult]) -> Iterator[Block]:
    yield Heading("How to read the evidence")
    opening = "A claim is tested by each route that applies, and a refutation by any route decides."
    yield Paragraph(opening, keep_with_next=True)
    rows = [[Span(route, "strong"), text] for route, text in _ROUTES.items()]
    yield Table([Column(), Column(stretch=1)], rows)
    if any(map(is_built_in, claims)):
        yield Paragraph(_PRINTED)
    if notation := list(_notation(claims)):
        yield Heading("Notation", 3)
        yield Paragraph(_LETTERS, keep_with_next=True)
        yield Table([Column("Symbol"), Column("Meaning", 1)], notation)


def _notation(claims: Sequence[ClaimResult]) -> Iterator[list[Text]]:
    displays = [x for claim in claims for x in (*claim.statements, *claim.derivation)]
    formulas = sp.Tuple(*(x.formula for x in displays if x.formula is not None))
    used = {(call.name, len(call.args)) for call in formulas.atoms(AppliedUndef)}
    for name, quantity in QUANTITIES.items():
        if (name, len(quantity.arguments)) in used and name not in ("dpsi", "d2psi"):
            call = sp.Function(name)(*(sp.Symbol(x.name) for x in quantity.arguments))
            yield [Math(call), prose.typeset(quantity.meaning)]
    for name in sorted({x.name for x in formulas.atoms(sp.Symbol) if is_parameter(x.name)}):
        yield [Math(sp.Symbol(name)), ["the model's ", Span(name, "code")]]
