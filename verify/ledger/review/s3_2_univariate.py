"""One lifetime with a frailty: sections 3.1 and 3.2."""

import numpy as np
import sympy as sp

from .... import sim
from ....model.symbols import Floats, Formula
from ...claims import Claim, Mean, Statement, together
from .frail import CHAPTER as CHAPTER
from .frail import (
    EFFECT,
    GAMMA,
    HIGH,
    OTHERS,
    STABLE,
    TWO_POINT,
    Z,
    algebra,
    beta,
    frail,
    hazard_ratio,
    renamed,
    t,
    x,
)

_GAMMA, _OTHERS = frail(GAMMA), [frail(law) for law in OTHERS]
_WHERE = {
    "t": (0.05, 2),
    "frailty.variance": (0.05, 4),
    "frailty.log_ratio": (0.2, 2),
    "x": (-1, 0),
}
_TIMES = np.array([0.1, 0.3])
_rate = sp.Symbol("lambda", positive=True)


def _given_frailty() -> tuple[Formula, Formula]:
    death = _GAMMA.definition.death
    assert death
    return sp.exp(-sp.integrate(renamed(death.rate), (t, 0, t))), sp.exp(
        -Z * _rate * t * sp.exp(beta * x)
    )


def _frail_survive(n: int, seed: int) -> Floats:
    design = {"horizon": 2, "covariates": {"x": {"family": "constant", "value": 1}}}
    truth = sim.simulate(frail(TWO_POINT, design=design), n, seed, latent=True).latent
    return np.where(truth.frailty > 1, truth.death_time.to_numpy() > _TIMES[:, None], np.nan)


CLAIMS = [
    Claim(
        "review/3.1-selection",
        "Ignoring frailty understates the hazard, more so in time, and biases effects",
        [
            Statement("marginal_hazard(t) == h(t) / (1 + variance*H(t))", [_GAMMA], _WHERE),
            Statement(
                "marginal_hazard(2*t) / h(2*t) < marginal_hazard(t) / h(t)",
                [_GAMMA, *_OTHERS, frail(STABLE)],
                _WHERE,
                effort=0.3,
                simulator=None,
            ),
            Statement("marginal_hazard(t) < h(t)", _OTHERS, _WHERE, effort=0.3, simulator=None),
            algebra(
                "under gamma frailty a harmful covariate seems less so in the population",
                lambda: (hazard_ratio(GAMMA), sp.exp(beta)),
                "<",
                beta=(0.05, 2),
            ),
        ],
        finding="The frail die first, so the mean frailty of survivors falls. With gamma variance "
        "1, by H = 1 the hazard is halved, and a hazard ratio of 2 has shrunk to 4/3.",
    ),
    Claim(
        "review/3.2",
        "Survival given the frailty, and in the population",
        [
            together(
                algebra(
                    "survival given Z, for a constant baseline hazard",
                    _given_frailty,
                ),
                Mean(
                    "the survival of the frail half of a two-point population",
                    _frail_survive,
                    np.exp(-HIGH * _TIMES * np.exp(EFFECT)),
                    [f"t = {time:g}" for time in _TIMES],
                ),
            ),
            Statement(
                "survival(t) == psi(H(t))",
                _OTHERS,
                _WHERE,
                "psi(u) is the mean of exp(-u Z).",
                effort=0.3,
            ),
        ],
        finding="The population's survival is the frailty's Laplace transform at the cumulative "
        "hazard.",
    ),
]
