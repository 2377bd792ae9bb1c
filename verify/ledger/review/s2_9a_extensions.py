"""Cure, mixtures and change points: section 2.9."""

import numpy as np
import sympy as sp

from ....model.seeds import child_seed, stream
from ....model.symbols import Floats, Formula
from ...claims import Check, Claim, Numbers, in_words
from ...evidence import Verdict
from .s2_8_bayes import CHAPTER as CHAPTER
from .single_event import (
    CURE,
    MIXTURE,
    WEIBULL,
    Draw,
    Law,
    h,
    lam_0,
    lam_1,
    outlive,
    p,
    shown,
    survives,
    t,
    usual,
)

_GROUPS = [Law("exponential", rate=rate) for rate in (lam_0, lam_1)]
_PIECES = [_GROUPS[0], WEIBULL, _GROUPS[1]]
_CHANGING = Law("change_point", cuts=[0.5, 1], pieces=[x.terminal["baseline"] for x in _PIECES])
_ACROSS = np.array([0.25, 0.75, 1.1])


def _either(first: Draw, second: Draw) -> Draw:
    """Each subject joins a group, so no formula for the whole is used."""

    def draw(n: int, seed: int) -> Floats:
        lifetimes = first(n, child_seed(seed, 0)), second(n, child_seed(seed, 1))
        return np.where(stream(seed).random(n) < usual(p), *lifetimes)

    return draw


def _is_changing_hazard(text: str, last_closed: Formula) -> Check:
    """With k = n = 2. `last_closed` is the condition for the piece that ends at the last point."""
    within = [t <= sp.S.Half, (t > sp.S.Half) & last_closed, t > 1]

    def written(hazards: list[Formula]) -> Formula:
        return sp.Piecewise(*zip(hazards, within, strict=True), (0, True))

    def sides(**point: Floats) -> tuple[Floats, Floats]:
        printed = written([law.hazard() for law in _PIECES])
        return usual(_CHANGING.hazard(), **point), usual(printed, **point)

    return shown(
        text,
        h(t),
        lambda: written([sp.Function(f"h_{j}")(t) for j in (1, 2, 3)]),
        Numbers("the model's hazard against this, up to the last point", sides, {"t": (0.05, 1)}),
    )


CLAIMS = [
    Claim(
        "review/2.24",
        "The survival of a population in which some are cured",
        [
            survives(
                "a share p never fail, and the others have Weibull lifetimes",
                CURE,
                lambda: p + (1 - p) * WEIBULL.survival(),
                _either(lambda n, seed: np.full(n, np.inf), WEIBULL.times),
            )
        ],
        finding="It holds. Survival tends to p, so the mean lifetime is infinite.",
    ),
    Claim(
        "review/2.25",
        "The survival of a mixture of two groups",
        [
            survives(
                "a share p have one exponential lifetime, and the others another",
                MIXTURE,
                lambda: p * _GROUPS[0].survival() + (1 - p) * _GROUPS[1].survival(),
                _either(*(law.times for law in _GROUPS)),
            )
        ],
        finding="Survival functions mix with the groups' shares at the start.",
    ),
    Claim(
        "review/2.27",
        "A change-point hazard as a sum of indicators",
        [_is_changing_hazard("with n read as k, and change points at 1/2 and 1", t < 1)],
        corrected=[
            _is_changing_hazard("each piece includes its upper end", t <= 1),
            in_words(
                "lifetimes thinned from that hazard have the model's survival.",
                outlive(_CHANGING.thinned, _CHANGING.survival, _ACROSS),
            ),
        ],
        finding="The change-point hazard mixes n with k, and no piece covers the last change "
        "point. A failure recorded at that time has likelihood 0.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
]
