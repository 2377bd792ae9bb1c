"""The partial likelihood, and the accelerated model: section 2.6."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import brentq

from .... import fit
from ....events import EventTable
from ....model.seeds import child_seed
from ....model.symbols import Floats, Formula
from ...claims import Check, Claim, Mean, Numbers
from ...evidence import Verdict
from .samples import FITTED, SAMPLES, one_by_one, partial_loglik, sample, table
from .single_event import (
    ACCELERATED,
    PROPORTIONAL,
    WEIBULL,
    algebra,
    beta,
    shown,
    survives,
    symbol,
    t,
    usual,
    x,
)

CHAPTER = "The review: Cox regression"

_XS = [symbol(f"x_{i}", -2, 2) for i in (1, 2, 3)]
_THREE = {"x_1": 1, "x_2": 0, "x_3": 0.5}
_ORDERS = [(0, 1, 2), (0, 2, 1), (2, 0, 1)]

_j, _k, _r, _n = sp.symbols("j k r n")
_x, _L = sp.Function("x"), sp.Function("L")(beta)
_RISK_SET = sp.Sum(sp.exp(beta * _x(_k)), (_k, _j, _n))
_IN_ORDER = "subjects are numbered as they fail, so those from j on are at risk at failure j"


@cache
def _four() -> EventTable:
    return table(time=[1, 2, 3, 4], death=1, x=[1, 0, 1, 0])


def _share(xs: list[Formula]) -> Formula:
    return sp.exp(beta * xs[0]) / sum(sp.exp(beta * other) for other in xs)


def _product(xs: list[Formula]) -> Formula:
    return sp.Mul(*(_share(xs[j:]) for j in range(len(xs))))


def _first_at_t() -> Formula:
    """Each subject's density of failing at t while the others live on, as a share of their sum."""
    alive = [PROPORTIONAL.survival().subs(x, each) for each in _XS]
    densities = [sp.powsimp(-own.diff(t) * sp.Mul(*alive) / own) for own in alive]
    return densities[0] / sp.factor_terms(sum(densities))


def _triples(n: int, seed: int) -> Floats:
    drawn = [PROPORTIONAL.simulate(n, child_seed(seed, name), x) for name, x in _THREE.items()]
    return np.array([each.exit for each in drawn])


def _fails_first(n: int, seed: int) -> Floats:
    times = _triples(n, seed)
    first = times.min(axis=0)
    return np.where([first <= 0.3, first > 0.3], times[0] == first, np.nan)


def _fail_in_order(n: int, seed: int) -> list[Floats]:
    times = _triples(n, seed)
    return [(times[a] < times[b]) & (times[b] < times[c]) for a, b, c in _ORDERS]


def _by_risk_sets(number: int, effect: int) -> tuple[float, float]:
    data = sample(number)
    risk = np.exp(effect * data.fixed["x"].to_numpy())
    shares = risk / ((data.exit >= data.exit[:, None]) @ risk)
    return partial_loglik(data, effect), np.log(shares[data.died]).sum()


def _over_failures(term: Formula) -> Formula:
    return sp.Sum(term, (_j, 1, _r))


def _is_log_likelihood(text: str, outer: Callable[[Formula], Formula]) -> Check:
    """`outer` is what is done to each risk set's sum."""

    def printed(xs: list[Formula]) -> Formula:
        sums = (sum(sp.exp(beta * other) for other in xs[j:]) for j in range(len(xs)))
        return beta * sum(xs) - sum(map(outer, sums))

    def estimates() -> tuple[float, Any]:
        score = printed(_four().fixed["x"].astype(int).tolist()).diff(beta)
        return fit.cox(_four(), "x").estimates[0], brentq(lambda b: usual(score, beta=b), -5, 5)

    return shown(
        text,
        sp.log(_L),
        lambda: _over_failures(beta * _x(_j)) - _over_failures(outer(_RISK_SET)),
        algebra(
            "for three subjects, this is the logarithm of (2.21)",
            lambda: (sp.expand_log(sp.log(_product(_XS))), printed(_XS)),
        ),
        Numbers(
            "the estimate of fit.cox against this maximum, for x = 1, 0, 1, 0",
            estimates,
            accuracy=FITTED,
        ),
    )


def _score_test_is(name: str, weights: Any) -> Check:
    def sides(number: int) -> tuple[Any, float]:
        data = sample(number)
        score = fit.cox(data, "x").tests().loc["score", "statistic"]
        return score, fit.log_rank(data, "x", weights=weights).statistic

    return shown(
        "for two groups without ties, with the score U and the information I",
        sp.Function("U")(0) ** 2 / sp.Function("I")(0),
        lambda: sp.Symbol(name),
        one_by_one(
            f"the score statistic of fit.cox against the {name}", sides, {"sample": SAMPLES}
        ),
    )


CLAIMS = [
    Claim(
        "review/2.18-2.20",
        "The chance of being the one to fail is one's share of the hazard",
        [
            shown(
                "of three at risk, given that one fails at t",
                sp.Symbol("P_1"),
                lambda: _share(_XS),
                algebra(
                    "this is (2.18) under proportional hazards",
                    lambda: (_first_at_t(), _share(_XS)),
                    t=(0.05, 1),
                    beta=(-1, 1),
                ),
                Mean(
                    "how often the first of three fails first",
                    _fails_first,
                    lambda: usual(_share(_XS), **_THREE),
                    ["failures up to t = 0.3", "later failures"],
                ),
            )
        ],
        finding="It holds without ties, whatever the time. It follows from (2.17), where the "
        "review cites (2.6).",
        typographical=True,
    ),
    Claim(
        "review/2.21",
        "The partial likelihood is the product of the shares (2.20)",
        [
            shown(
                _IN_ORDER,
                _L,
                lambda: sp.Product(sp.exp(beta * _x(_j)) / _RISK_SET, (_j, 1, _r)),
                one_by_one(
                    "its logarithm is what fit.cox maximises, under censoring",
                    _by_risk_sets,
                    {"sample": SAMPLES, "beta": range(-2, 3)},
                ),
                Mean(
                    "it is the chance of the order in which three subjects fail",
                    _fail_in_order,
                    lambda: [usual(_product([_XS[i] for i in x]), **_THREE) for x in _ORDERS],
                    [f"the order {a + 1}, {b + 1}, {c + 1}" for a, b, c in _ORDERS],
                ),
            )
        ],
        finding="It holds. The text then cites it as (2.12).",
        typographical=True,
    ),
    Claim(
        "review/2.22",
        "The log partial likelihood subtracts the sums over risk sets",
        [_is_log_likelihood(_IN_ORDER, lambda risk: risk)],
        corrected=[_is_log_likelihood("each sum has its logarithm taken", sp.log)],
        finding="The log partial likelihood lacks the logarithm of each risk set's sum. That can "
        "reverse an effect: on four subjects the estimate is -0.69 in place of 0.94.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/2.22-wilcoxon",
        "The test from the partial likelihood is the Wilcoxon",
        [_score_test_is("Gehan-Wilcoxon", "gehan"), _score_test_is("Peto-Wilcoxon", "peto")],
        corrected=[_score_test_is("log-rank", "equal")],
        finding="The score test of the Cox model is the log-rank, not the Wilcoxon, which gives "
        "early failures more weight.",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/2.6.1-aft",
        "In an accelerated model, log T is beta x",
        [
            survives(
                "everyone would fail at exp(beta x), here against Weibull lifetimes",
                ACCELERATED,
                lambda: sp.Piecewise((1, sp.log(t) < beta * x), (0, True)),
            )
        ],
        corrected=[
            survives(
                "log T is beta x plus an error, which is the log of a baseline lifetime",
                ACCELERATED,
                lambda: WEIBULL.survival(sp.exp(sp.log(t) - beta * x)),
            )
        ],
        finding="The accelerated model lacks its random error. Without it, all who share x fail "
        "at one instant.",
        expected=Verdict.REFUTED,
    ),
]
