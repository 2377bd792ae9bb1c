"""The joint Laplace transform of the Henderson-Shimakura model's serially correlated frailties.

Both laws are stationary Markov chains, so the pieces are integrated out from last to first.
"""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import eigh_tridiagonal

from ..model import GammaFrailty
from ..model.symbols import Floats, Formula
from .arrays import Numbers
from .nodes import VARIANCE
from .wide import Wide

HERMITE_NODES = 256


def promoted(numbers: Numbers, formula: Formula) -> Wide:
    law = numbers.law
    time, multiple = (numbers.of(argument).floats for argument in formula.args)
    cuts = [0.0, *law.model.recurrent.promotion.cuts, np.inf]  # pyright: ignore[reportAttributeAccessIssue]
    loads = [
        multiple
        * numbers.of(law.symbols[f"recurrent.promotion.rates[{piece}]"]).floats
        * (np.clip(time, low, high) - low)
        for piece, (low, high) in enumerate(pairwise(cuts))
    ]
    variance, rho = (numbers.of(x).floats for x in (VARIANCE, law.symbols["correlation"]))
    chain = _gamma if isinstance(law.model.frailty, GammaFrailty) else _lognormal
    return Wide(chain(loads, np.maximum(variance, 1e-100), rho))


def _gamma(loads: list[Floats], variance: Floats, rho: Floats) -> Floats:
    """E[exp(-s Z') given Z] is exponential in Z, so each step only changes s and a constant."""
    carried = log = np.zeros(())
    for piece, load in reversed(list(enumerate(loads))):
        memory, s = rho if piece else 0, load + carried
        log = log - np.log1p((1 - memory) * variance * s) / variance
        carried = memory * s / (1 + (1 - memory) * variance * s)
    return -np.expm1(log)


@cache
def _hermite() -> Any:
    """Gauss nodes for a standard normal, and by row the Hermite functions at those nodes."""
    return eigh_tridiagonal(np.zeros(HERMITE_NODES), np.sqrt(np.arange(1, HERMITE_NODES)))


def _lognormal(loads: list[Floats], variance: Floats, rho: Floats) -> Floats:
    """A step of a Gaussian chain multiplies the n-th Hermite coefficient by rho**n."""
    z, basis = _hermite()
    spread = np.log1p(variance)[..., None]
    frailty = np.exp(np.sqrt(spread) * z - spread / 2)
    fading = rho[..., None] ** np.arange(HERMITE_NODES)
    later = np.zeros(HERMITE_NODES)
    for load in reversed(loads):
        spent = load[..., None] * frailty
        now = -np.expm1(-spent) * basis[0] + np.exp(-spent) * later
        later = (now @ basis.T * fading) @ basis
    return later @ basis[0]
