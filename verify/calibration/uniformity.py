"""Are ranks uniform? The ECDF test of Sailynoja, Burkner and Vehtari (2022), computed exactly."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

from ...model.symbols import Floats

Counts = NDArray[np.int64]
GROSS_SHIFT = 2.0


def levels(draws: int) -> Floats:
    """The chance that a uniform rank is at most 0, 1, ..., draws - 1."""
    return np.arange(1, draws + 1) / (draws + 1)


def ecdf_counts(ranks: ArrayLike, draws: int) -> Counts:
    return np.cumsum(np.bincount(np.asarray(ranks), minlength=draws + 1))[:-1]


def _limits(gamma: float, n: int, draws: int) -> tuple[Counts, Counts]:
    """At each level, the counts whose two-sided binomial p-value is above gamma."""
    lower = stats.binom.ppf(gamma / 2 * (1 + 1e-9), n, levels(draws)).astype(np.int64)
    return lower, n - lower[::-1]


def _chance_within(lower: Counts, upper: Counts, n: int, shares: Floats) -> float:
    """The chance that the ECDF of n ranks with these cumulative probabilities stays in limits.

    Multinomial counts are independent Poisson counts given their total, so this is a chain of
    convolutions.
    """
    mass, first = np.ones(1), 0
    cells = np.diff(shares, prepend=0, append=1) * n
    for mean, low, high in zip(cells, [*lower, n], [*upper, n], strict=True):
        low = max(low, first)
        if high < low:
            return 0.0
        k = np.arange(high - first + 1)
        poisson = np.exp(special.xlogy(k, mean) - mean - special.gammaln(k + 1))
        mass, first = np.convolve(mass, poisson)[low - first : high - first + 1], low
    return float(mass[0] / stats.poisson.pmf(n, n))


def _chance_of_leaving(gamma: float, n: int, draws: int) -> float:
    union_bound = min(1.0, draws * gamma)
    if gamma == 1 or union_bound < 1e-8:  # 1 minus a probability cannot resolve the latter
        return union_bound
    return 1 - _chance_within(*_limits(gamma, n, draws), n, levels(draws))


def p_value(ranks: ArrayLike, draws: int) -> float:
    """The chance of an ECDF this far out anywhere, if ranks are uniform on 0, ..., draws."""
    counts, n, shares = ecdf_counts(ranks, draws), np.size(ranks), levels(draws)
    tails = np.minimum(stats.binom.cdf(counts, n, shares), stats.binom.sf(counts - 1, n, shares))
    return _chance_of_leaving(min(1.0, 2 * float(tails.min())), n, draws)


@lru_cache(maxsize=64)
def band(false_alarm: float, n: int, draws: int) -> tuple[Counts, Counts]:
    """The limits that uniform ranks leave, anywhere, with at most this probability."""
    low, high = false_alarm / draws, false_alarm
    for _ in range(14):
        middle = math.sqrt(low * high)
        fits = _chance_of_leaving(middle, n, draws) <= false_alarm
        low, high = (middle, high) if fits else (low, middle)
    return _limits(low, n, draws)


def power(false_alarm: float, n: int, draws: int, shift: float = 0, width: float = 1) -> float:
    """The chance of catching a normal posterior moved by `shift` SDs and scaled by `width`."""
    z, weights = np.polynomial.legendre.leggauss(300)
    z, weights = 8 * z, 8 * weights * stats.norm.pdf(8 * z)
    below = stats.norm.cdf((z - shift) / width)
    shares = special.bdtr(np.arange(draws)[:, None], draws, below) @ weights
    return 1 - _chance_within(*band(false_alarm, n, draws), n, np.minimum(shares, 1))


def catches(false_alarm: float, n: int, draws: int, shift: float = 0, width: float = 1) -> bool:
    """Whether one quantity shows this error nine times in ten."""
    return power(false_alarm, n, draws, shift, width) >= 0.9


@lru_cache(maxsize=64)
def detectable(false_alarm: float, n: int, draws: int) -> tuple[float, float]:
    """The least shift in SDs, and share too narrow, that a run `catches`."""

    def least(is_caught: Callable[[float], bool], high: float) -> float:
        low = 0.0
        for _ in range(9):
            middle = (low + high) / 2
            low, high = (low, middle) if is_caught(middle) else (middle, high)
        return high

    return (
        least(lambda shift: catches(false_alarm, n, draws, shift=shift), GROSS_SHIFT),
        least(lambda share: catches(false_alarm, n, draws, width=1 - share), 1),
    )
