"""The sample size for a target power, from the rejections at a few sizes.

The probit of the power is taken to be linear in the root of n, as it is for a Wald test. The
interval holds the sizes that the binomial likelihood does not reject at 5%.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import optimize, special

from ...model.symbols import Floats

_LIMIT = special.chdtri(1, 0.05)
_REACH = 100
"""The search goes this many times below and above the sizes that were simulated."""
_LACK_OF_FIT = 0.001


def sample_size(
    sizes: Sequence[int], rejected: Sequence[int], replicates: int, power: float, level: float
) -> tuple[float, float, float, str]:
    """The size, its limits and a note. What the rejections cannot tell is NaN."""
    n, hits = np.array(sizes, float), np.array(rejected, float)
    if special.bdtrc(hits.sum() - 1, replicates * len(n), 1 - level) > 0.001:
        return math.nan, math.nan, math.nan, "The power is not clearly above the test's level."
    deviance = _profile(n, hits, replicates, special.ndtri(power), special.ndtri((1 + level) / 2))
    grid = np.linspace(math.log(n.min() / _REACH), math.log(n.max() * _REACH), 61)
    at = int(np.argmin([deviance(x) for x in grid]))
    best = _least(deviance, grid[max(at - 1, 0)], grid[min(at + 1, len(grid) - 1)])

    def edge(end: float, beyond: float) -> float:
        def excess(x: float) -> float:
            return deviance(x) - best.fun - _LIMIT

        return math.exp(optimize.brentq(excess, best.x, end)) if excess(end) > 0 else beyond  # pyright: ignore[reportArgumentType]

    found, lower, upper = math.exp(best.x), edge(grid[0], 0), edge(grid[-1], math.inf)
    notes = []
    if hits.min() == replicates or at in (0, len(grid) - 1):
        found, direction = math.nan, "smaller" if hits.mean() > power * replicates else "larger"
        notes.append(f"These sizes cannot locate it: simulate {direction} ones.")
    elif len(n) == 1:
        notes.append("From one size, by the normal approximation: simulate sizes around it.")
    elif not n.min() <= found <= n.max():
        notes.append("Outside the sizes simulated: simulate sizes around it.")
    if len(n) > 2 and special.chdtrc(len(n) - 2, best.fun) < _LACK_OF_FIT:
        notes.append("The curve fits badly: simulate only sizes near it.")
    return _whole(found), math.floor(lower), _whole(upper), " ".join(notes)


def _whole(size: float) -> float:
    return math.ceil(size) if math.isfinite(size) else size


def _least(function: Callable[[float], float], low: float, high: float) -> Any:
    return optimize.minimize_scalar(function, bounds=(low, high), options={"xatol": 1e-7})


def _profile(
    n: Floats, hits: Floats, replicates: int, target: float, critical: float
) -> Callable[[float], float]:
    """From the log of the size sought to the deviance of the best curve through it."""
    misses = replicates - hits
    perfect = special.xlogy(hits, hits / replicates) + special.xlogy(misses, misses / replicates)

    def deviance(probit: Floats) -> float:
        fitted = hits * special.log_ndtr(probit) + misses * special.log_ndtr(-probit)
        return float(2 * (perfect - fitted).sum())

    def profile(log_size: float) -> float:
        distance = np.sqrt(n / math.exp(log_size)) - 1
        if len(n) == 1:  # the curve must then start from the test's own level
            return deviance(target + (target + critical) * distance)
        return _least(lambda slope: deviance(target + slope * distance), 0, 50).fun

    return profile
