"""Intervals from the profile likelihood."""

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from ...model.errors import InputError, shown, suggestion
from ..problem import ALPHA
from ..summary import check_level
from .hypotheses import check_likelihood, likelihood_ratio, unit_of

if TYPE_CHECKING:
    from .result import MLFit

_DOUBLINGS = 8


def intervals(fit: "MLFit", names: str | Sequence[str] | None, level: float) -> pd.DataFrame:
    check_likelihood(fit, "a profile interval")
    names = fit.names if names is None else [names] if isinstance(names, str) else list(names)
    for name in names:
        if name not in fit.names:
            raise InputError(f"{shown(name)} is not estimated; {suggestion(name, fit.names)}")
    reach = float(special.ndtri((1 + check_level(level)) / 2))
    rows = [
        (fit.estimates[fit.names.index(name)], *(_limit(fit, name, x, reach) for x in (-1, 1)))
        for name in names
    ]
    columns = pd.Index(["estimate", "lower", "upper"])
    return pd.DataFrame(rows, pd.Index(names, object, name="parameter"), columns)


def _limit(fit: "MLFit", name: str, side: int, reach: float) -> float:
    """Step outwards until the likelihood has fallen far enough, or else to the end."""
    from scipy.optimize import brentq

    domain, best = fit.problem.parameters[name].domain, float(fit.reached[name][0])
    error = fit.se[fit.names.index(name)]
    if domain.high < math.inf:
        forward, back, unit = special.logit, special.expit, 1.0
    elif domain.low == 0:
        forward, back, unit = np.log, np.exp, 1.0
    elif name == ALPHA:
        forward, back, unit = np.arcsinh, np.sinh, 1.0
    else:
        forward, back, unit = float, float, unit_of(fit, name)
    centre = inside = float(forward(best))
    step = np.fmin(abs(forward(best + 1e-6 * error) - centre) * 1e6 * reach, unit)

    @cache
    def excess(x: float) -> float:
        if x == centre:
            return -reach
        return math.sqrt(likelihood_ratio(fit, fit.fixing({name: float(back(x))}))) - reach

    furthest = 7.0 if name == ALPHA else math.inf
    while abs(inside - centre) < 2**_DOUBLINGS * unit / 4 and side * inside < furthest:
        outside = inside + side * (min(step, 1) if name == ALPHA else step)
        if back(outside) not in domain:
            break
        if excess(outside) > 0:
            root: Any = brentq(excess, inside, outside, xtol=1e-5 * step)
            return float(back(root))
        inside, step = outside, 2 * step
    return domain.high if side > 0 else domain.low
