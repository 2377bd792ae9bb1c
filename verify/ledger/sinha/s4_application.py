"""Model 1 and the reading of its parameters: section 4."""

from dataclasses import replace

import numpy as np
import sympy as sp

from ....model.seeds import stream
from ....model.symbols import Floats, Formula
from ...claims import Check, Claim, Mean, together, without_chart
from ...evidence import Verdict
from .event_times import history
from .joint import (
    ANYONE,
    GMPP,
    algebra,
    alpha,
    eta,
    event_times,
    exact_death,
    frailty,
    gamma_kernel,
    gamma_moment,
    symbol,
)
from .setting import DEATH, EVENTS, displayed, model, says

CHAPTER = "The application and its diagnostics"

_MODEL_1 = model("model1", alpha=0, recurrent=EVENTS, terminal=DEATH | {"count_effect": 0.3})
_NO_LINK = {"alpha": 0, "m": (0, 5), "t": (0.05, 2), "frailty.variance": 0.5, "x": 1}
_SHAPE = "terminal.baseline.shape"
_RATES = {"recurrent.baseline.rate": 1.5, "terminal.baseline.rate": 0.4}
_FALLING = [model("mpp", variance=0, recurrent=EVENTS, terminal=DEATH).with_values({_SHAPE: 0.5})]
_STEP = "marginal_hazard(2*t) {} marginal_hazard(t)"
_SHORT = {"t": (0.05, 1), "frailty.variance": 0}
_nu, _t = symbol("nu", -3, -0.1), symbol("t", 0.1, 4)


def _death_given_path() -> Formula:
    return exact_death(history(2, 1), _MODEL_1)


def _frailty_given_one_event() -> list[tuple[str, Formula]]:
    s = replace(history(1, 0), x=0)
    density = event_times(s, _MODEL_1) + exact_death(s, _MODEL_1) + frailty(s)
    text = (
        "At alpha = 1 the frailty's law after one event depends on when that was, through H0 at "
        "the event. So Theorem 2.4 does not carry over to Model 1."
    )
    return [(text, sp.Function("Ga")(*gamma_kernel(density.subs(alpha, 1), s.w)))]


def _squared_deviation(n: int, seed: int) -> Floats:
    return (np.asarray(GMPP.frailty.draw(stream(seed), n)) - 1) ** 2


def _variance_is(claimed: Formula) -> Check:
    def sides() -> tuple[Formula, Formula]:
        first, second = (gamma_moment(frailty(ANYONE), ANYONE.w, k) for k in (1, 2))
        return second - first**2, claimed

    value = float(claimed.subs(eta, 1 / GMPP.values["frailty.variance"]))
    return together(
        algebra("the variance of the frailty, from its density", sides, eta=(0.6, 2.9)),
        Mean("the variance of simulated frailties at eta = 2", _squared_deviation, value, effort=4),
    )


CLAIMS = [
    Claim(
        "sinha/4.1",
        "Model 1 is a CAR model at alpha = 0",
        [
            algebra(
                "at alpha = 0 the log density of death, given w and the events, has no slope in w",
                lambda: (sp.Derivative(_death_given_path().subs(alpha, 0), ANYONE.w), 0),
            ),
            without_chart(
                says(
                    "hazard(t, m) == h(t) * exp(beta_3 * m)",
                    [_MODEL_1],
                    _NO_LINK | _RATES,
                    {"beta_3": "terminal.count_effect"},
                    effort=0.02,
                )
            ),
        ],
        finding="At alpha = 0 death depends on the observed past alone, so later events say "
        "nothing of it. The exponent printed as a is alpha.",
        typographical=True,
        derivation=lambda: displayed(_frailty_given_one_event()),
    ),
    Claim(
        "sinha/4.1-shape",
        "Whether the Weibull hazard falls is decided by nu < 0",
        [
            without_chart(
                says(
                    _STEP.format(">="),
                    _FALLING,
                    _SHORT | {_SHAPE: (0.1, 3)},
                    note="So it would not fall for any nu from 0.1 to 3.",
                )
            ),
            algebra(
                "and for nu < 0 the formula would be a hazard, which is not negative",
                lambda: (_nu * _t ** (_nu - 1), 0),
                ">=",
            ),
        ],
        corrected=[
            without_chart(
                says(
                    _STEP.format("<"), _FALLING, _SHORT | {_SHAPE: (0.1, 0.99)}, note="For nu < 1."
                )
            ),
            says(
                _STEP.format(">="),
                _FALLING,
                _SHORT | {_SHAPE: (1, 3)},
                note="For nu from 1 to 3.",
                simulator=None,
            ),
        ],
        finding="The hazard falls for 0 < nu < 1. A negative nu gives a negative hazard.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/4-variance",
        "eta, with interval 0.6 to 2.9, is the frailty's variance parameter",
        [_variance_is(eta)],
        condition="eta is read as a precision.",
        under_condition=[_variance_is(1 / eta)],
        finding="The variance is 1 / eta, as the paper says elsewhere. Its interval is therefore "
        "0.34 to 1.67, and a larger eta means less heterogeneity.",
        expected=Verdict.CONDITIONAL,
    ),
]
