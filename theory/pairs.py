"""The joint law of two lifetimes in one cluster, for members with the same covariates.

A correlated gamma frailty is a common part, whose Laplace transform is psi**correlation, plus a
part of one's own. A shared frailty of any law is the case of correlation 1.
"""

import numpy as np
import sympy as sp

from ..model import Shared
from ..model.frailties import power_form
from ..model.symbols import FRAILTY, Formula
from .arrays import Numbers
from .laws import FOREVER, ONE, ZERO, Law
from .nodes import SPAN, VARIANCE, CorrelatedTau, H, Unavailable
from .wide import Wide


def _correlation(law: Law) -> Formula:
    if not isinstance(law.model, Shared):
        raise Unavailable("it needs clusters: use kind 'shared' or 'correlated'")
    return law.symbols.get("correlation", ONE)


def _tilted(law: Law, order: int, u: Formula) -> Formula:
    return law.mean(FRAILTY**order * sp.exp(-u * FRAILTY))


def joint_survival(law: Law, s: Formula, t: Formula) -> Formula:
    rho = _correlation(law)
    both, first, second = (_tilted(law, 0, u) for u in (H(s) + H(t), H(s), H(t)))
    return both**rho * (first * second) ** (1 - rho)


def cross_ratio(law: Law, s: Formula, t: Formula) -> Formula:
    rho, both = _correlation(law), H(s) + H(t)

    def among_survivors(order: int, u: Formula) -> Formula:
        return _tilted(law, order, u) / _tilted(law, 0, u)

    mean, square = among_survivors(1, both), among_survivors(2, both)
    if rho == 1:
        return square / mean**2
    first, second = (rho * mean + (1 - rho) * among_survivors(1, H(x)) for x in (s, t))
    return 1 + rho * (square - mean**2) / (first * second)


def kendall_tau(law: Law) -> Formula:
    if (rho := _correlation(law)) != 1:
        return CorrelatedTau(rho, VARIANCE)
    tau = 1 - 4 * sp.Integral(SPAN * _tilted(law, 1, SPAN) ** 2, (SPAN, 0, FOREVER))
    if (form := power_form(law.density)) and form[2] == 1:
        # Two pairs that are both immune are tied: neither concordant nor discordant.
        decay, level, _, spread = form
        immune = sp.exp(-2 * level / (spread * (decay - 1)))
        tau -= sp.Piecewise((ZERO, decay <= 1), (immune, True))
    return tau


def correlated_tau(numbers: Numbers, formula: Formula) -> Wide:
    """A `CorrelatedTau` node, by the trapezoid rule.

    With p and q twice the shapes of the common and the own part, it is p times the integral of
    (1 + a + b)**(-p - 2) ((1 + a) (1 + b))**-q, taken here over log(a + b) and log(a / b).
    """
    x, odds = np.arange(-3.2, 8, 0.04)[:, None], np.arange(0.15, 40, 0.3)
    log_shares = -np.logaddexp(0, [[odds], [-odds]])

    def one(rho: float, variance: float) -> float:
        p, q = 2 * rho / variance, 2 * (1 - rho) / variance
        log_sum = 2 * np.sinh(x) - np.log1p(p + q)
        logs = 2 * log_sum - (p + 2) * np.logaddexp(0, log_sum)
        logs = logs + (log_shares - q * np.logaddexp(0, log_sum + log_shares)).sum(axis=0)
        return p * 4 * 0.04 * 0.3 * float((np.exp(logs) * np.cosh(x)).sum())

    rho, variance = (numbers.of(x).floats for x in formula.args)
    if np.any(variance > 50):
        raise Unavailable("with correlated frailties it is computed up to a variance of 50")
    return Wide(np.vectorize(one, [float])(rho, np.maximum(variance, 1e-100)) * (variance > 0))
