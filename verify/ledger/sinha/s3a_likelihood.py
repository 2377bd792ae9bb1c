"""The likelihoods, the posterior and the gamma-process prior: (3.1) to (3.5)."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import sympy as sp

from .... import events, sim
from ....model.symbols import Floats, Formula, compute
from ...claims import Claim, Mean, Numbers, Shown, in_words, together
from ...evidence import Verdict
from ..fitted import log_likelihoods
from . import draws
from .checks import likelihood
from .gamma_process import PRECISION, covariance, gamma, increment, simulated
from .joint import (
    ANYONE,
    EXACT,
    GMPP,
    STUDY,
    Subject,
    algebra,
    alpha,
    beta_1,
    beta_2,
    c,
    eta,
    event_times,
    exact_death,
    joint,
    log,
)
from .printed import complete, l_1, l_2
from .setting import DEATH, EVENTS, displayed

CHAPTER = "Likelihoods and priors"

_UP, _HALF = sp.Rational(3, 2), sp.Rational(1, 2)
_EVENT_MOVES = {
    "beta_1 lower by 0.5": {beta_1: beta_1 - _HALF},
    "mu0 lower by a third": {
        ANYONE.mu: ANYONE.mu / _UP,
        ANYONE.jumps: ANYONE.jumps / _UP**ANYONE.m,
    },
}
_DEATH_MOVES = {
    "beta_2 higher by 1": {beta_2: beta_2 + 1},
    "alpha doubled": {alpha: 2 * alpha},
    "H0 higher by half": {ANYONE.H: _UP * ANYONE.H, ANYONE.h: _UP * ANYONE.h},
}
_ALL_MOVES = {
    "eta doubled": {eta: 2 * eta},
    "eta, alpha and beta_1 moved": {eta: _UP * eta, alpha: _UP * alpha, beta_1: beta_1 - _HALF},
}
_ROWS = {"id": [1, 1, 1, 2, 2], "time": [0.3, 0.8, 1.5, 0.6, 2], "status": [1, 1, 2, 1, 0]}
_LOG_W = np.arange(-45, 5, 0.125)[:, None, None]
_FITTED_MOVES = {"alpha": [1, 2, 1], "frailty.variance": [0.5, 0.5, 0.1]}


def _censoring_indicator(s: Subject) -> Formula:
    return l_2(replace(s, delta=1 - s.delta))


@cache
def _two_subjects() -> events.EventTable:
    return events.read(pd.DataFrame(_ROWS | {"x": [1, 1, 1, 0, 0]}))


def _marginal(alpha: Floats, eta: Floats, beta_1: Floats, beta_2: Floats) -> tuple[Floats, Floats]:
    """The printed integral by the trapezoid rule in log w, for a death and a censored subject."""
    table, given = _two_subjects(), {"alpha": alpha, "eta": eta, "beta_1": beta_1, "beta_2": beta_2}

    def rate(of: dict, t: Floats) -> Floats:
        return of["baseline"]["shape"] * draws.cumulative(of, t) / t

    jumps = np.where(table.status == events.EVENT, rate(EVENTS, table.stop), 1)
    seen = {"x": table.fixed["x"], "m": table.counts, "delta": table.died}
    seen |= {"mu_0": draws.cumulative(EVENTS, table.exit), "h_0": rate(DEATH, table.exit)}
    seen |= {"H_0": draws.cumulative(DEATH, table.exit)}
    seen |= {"Pi": np.multiply.reduceat(jumps, table.offsets[:-1])}
    values = given | {name: np.asarray(x)[:, None] for name, x in seen.items()}
    integrand = np.exp(compute(log(complete(ANYONE)), values | {"w": np.exp(_LOG_W)}) + _LOG_W)
    effects = {"recurrent.effects.x": beta_1, "terminal.effects.x": beta_2}
    fitted = log_likelihoods(GMPP, table, {"alpha": alpha, "frailty.variance": 1 / eta, **effects})
    return np.exp(fitted.sum(axis=1)), np.trapezoid(integrand, _LOG_W, axis=0).prod(axis=0)


def _marginal_ratios(n: int, seed: int) -> Floats:
    logs = log_likelihoods(GMPP, sim.simulate(draws.designed(GMPP), n, seed), _FITTED_MOVES)
    return np.exp(logs[1:] - logs[0])


def _moments(n: int, seed: int) -> list[Floats]:
    total = simulated(n, seed).sum(axis=0)
    return [total, (total - _PRIOR_MEAN) ** 2]


_PRIOR_MEAN = float(draws.cumulative(EVENTS, draws.VISITS[-1]))

CLAIMS = [
    Claim(
        "sinha/3.1",
        "The likelihood of the event times",
        [
            likelihood(
                "one subject's factor, where Pi is the product of dmu0 over its events",
                l_1,
                event_times,
                draws.exact,
                _EVENT_MOVES,
            )
        ],
        finding="It is the density that the rate (2.1) gives, with nothing left out.",
        derivation=lambda: displayed(
            [("Two events, gap by gap, as a logarithm", event_times(STUDY[0]))]
        ),
    ),
    Claim(
        "sinha/3.2",
        "The likelihood of the time of death",
        [
            likelihood(
                'with "the indicator for censoring" as its exponent, where delta is 1 for a death',
                _censoring_indicator,
                exact_death,
                draws.exact,
                _DEATH_MOVES,
            )
        ],
        condition="the exponent is 1 for a death, and 0 for a censored time.",
        under_condition=[
            likelihood("one subject's factor", l_2, exact_death, draws.exact, _DEATH_MOVES)
        ],
        finding="The text calls delta the indicator for censoring. It must indicate death.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/3.3",
        "The observed likelihood integrates the frailties out",
        [
            Shown(
                "with Pi the product of dmu0 over its events, a subject contributes",
                lambda: sp.Integral(complete(ANYONE), (ANYONE.w, 0, sp.oo)),
                together(
                    Numbers(
                        "against the likelihood that recurra fits, for a death and a survivor",
                        _marginal,
                        {"alpha": (-1, 2), "eta": (0.6, 5), "beta_1": (-1, 1), "beta_2": (-1, 1)},
                        accuracy=1e-7,
                    ),
                    Mean(
                        "the likelihood ratio, with the frailties unseen",
                        _marginal_ratios,
                        1,
                        ["alpha doubled", "a fifth of the variance"],
                        effort=0.15,
                    ),
                ),
            )
        ],
        finding="The multiple integral is a product of one-dimensional ones, one for each subject.",
    ),
    Claim(
        "sinha/3.5",
        "The posterior is the likelihoods times the frailty density times the prior",
        [
            likelihood(
                "one subject's factor, with exp(-w, eta) read as a product and Pi as in (3.1)",
                complete,
                lambda s: joint(EXACT, [s]),
                draws.exact,
                _ALL_MOVES,
            )
        ],
        finding="It is the joint density of the data and the frailties, times the prior. The "
        "text has a comma for the product in the frailty's exponent.",
        typographical=True,
    ),
    Claim(
        "sinha/3.5-gp",
        "The gamma process has mean gamma(t) and variance gamma(t) / c",
        [
            algebra(
                "the derived mean of a sum of two increments Ga(c gamma_j, c)",
                lambda: (increment(0, 1) + increment(1, 1), gamma[0] + gamma[1]),
            ),
            algebra(
                "the derived variance of that sum",
                lambda: (covariance((0, 1), (0, 1)), (gamma[0] + gamma[1]) / c),
            ),
            in_words(
                "simulated processes have these moments.",
                Mean(
                    f"gamma processes with c = {PRECISION}, at t = 2",
                    _moments,
                    [_PRIOR_MEAN, _PRIOR_MEAN / PRECISION],
                    ["the mean", "the variance"],
                ),
            ),
        ],
        finding="These are the moments of a process with independent Ga(c dgamma, c) increments.",
    ),
]
