"""The one formula of chapter 1 that can be checked."""

import sympy as sp

from ....model.symbols import Formula
from ...claims import Check, Claim
from ...evidence import Verdict
from .single_event import algebra, p, symbol

CHAPTER = "The review: survival, hazard and censoring"

_eta, _chance = symbol("eta", -10, 10), symbol("p_t", 0, 1)


def _inverse(predictor: Formula) -> Formula:
    return 1 / (1 + sp.exp(-predictor))


def _is_reached(**where: tuple[float, float]) -> Check:
    text = "so a chance that solves (1.2) for some predictor must satisfy"
    return algebra(text, lambda: (_chance * (1 - _chance), 0), ">", **where)


CLAIMS = [
    Claim(
        "review/1.2",
        "The logit is a linear predictor for 0 <= p <= 1",
        [
            algebra(
                "at any predictor eta, the inverse of the logit keeps p (1 - p) above 0",
                lambda: (_inverse(_eta) * _inverse(-_eta), 0),
                ">",
            ),
            _is_reached(),
        ],
        condition="0 < p < 1.",
        under_condition=[
            algebra(
                "the logit is a real number, and its inverse gives p back",
                lambda: (_inverse(sp.log(p / (1 - p))), p),
                p=(1e-6, 1 - 1e-6),
            )
        ],
        finding="The logit is infinite at p = 0 and p = 1, which the printed range includes.",
        typographical=True,
        expected=Verdict.CONDITIONAL,
    )
]
