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
from .hypotheses import check_likelihood, unit_of
from .search import nearby

if TYPE_CHECKING:
    from .result import MLFit

_FAR = 64
"""A limit beyond this many natural units, such as a factor of 1e28, is the end of the range."""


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
    if (low := domain.low) > -math.inf:
        # The log of the excess over `low`, which a finite width turns into a logit.
        width, unit = domain.high - low, 1.0
        forward = lambda x: np.log(x - low) - np.log1p((low - x) / width)  # noqa: E731
        back = lambda x: low + 1 / (np.exp(-x) + 1 / width)  # noqa: E731
    elif name == ALPHA:
        forward, back, unit = np.arcsinh, np.sinh, 1.0
    else:
        forward, back, unit = float, float, unit_of(fit, name)
    centre = inside = float(forward(best))
    step = np.fmin(abs(forward(best + 1e-6 * error) - centre) * 1e6 * reach, unit)

    track = fit.reached

    def excess(loglik: float) -> float:
        return math.sqrt(2 * np.clip(fit.loglik - loglik, 0, 1e4)) - reach

    @cache
    def followed(x: float) -> float:
        """The excess on the peak that was last seen inside the interval."""
        nonlocal track
        if x == inside:
            return inside_excess
        loglik, reached = nearby(
            fit.objective_type(fit.problem.fixing({name: float(back(x))})), track
        )
        track = reached if excess(loglik) < 0 else track
        return excess(loglik)

    furthest, inside_excess = 7.0 if name == ALPHA else math.inf, -reach
    for _ in range(60):
        if abs(inside - centre) >= _FAR * unit or side * inside >= furthest:
            break
        outside = inside + side * (min(step, 1) if name == ALPHA else step)
        if back(outside) not in domain:
            break
        if (found := followed(outside)) > 0:
            root: Any = brentq(followed, inside, outside, xtol=1e-4 * step, maxiter=12, disp=False)
            # Another peak may be higher here, and then the interval goes on.
            searched = type(fit)(fit.problem.fixing({name: float(back(root))}), guess=track)
            if (found := excess(searched.loglik)) > -0.001:
                # A search that stopped while still rising would make the interval too short.
                settled = searched.peak.gap < 0.002 and found < 0.02
                return float(back(root)) if settled else math.nan
            outside, track = root, searched.reached
            followed.cache_clear()
        inside, inside_excess, step = outside, found, min(2 * step, _FAR * unit / 4)
    return domain.high if side > 0 else domain.low
