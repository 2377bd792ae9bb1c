"""The quantities of the language, estimated from a tally of paths and from nothing else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model.symbols import Floats
from .tally import ANY_COUNT, AT_RISK, DEATHS, EVENTS, EXPOSURE, TIMES_COUNT, TIMES_SQUARE, Tally

STEPS = np.arange(-2, 3)
"""Around each time, the tally has edges at these multiples of a step in log time."""


class Estimate(NamedTuple):
    value: Floats
    """With the jackknife's axis first."""
    weight: Floats
    """What was observed: the time at risk for a rate, the subjects for a share."""
    support: Floats
    """How often the thing estimated was seen to happen."""


@dataclass(frozen=True)
class Reading:
    """A tally, read at the times and counts that a quantity's arguments take over a grid."""

    tally: Tally
    edges: NDArray[np.intp]
    """For each of `STEPS`, the position of that edge."""
    m: NDArray[np.intp]
    reach: int = 1
    """How many steps a window reaches to either side of its time."""

    @property
    def n(self) -> Floats:
        return self.tally.subjects[:, None, None]

    def at(self, kind: int, count: Any = ANY_COUNT, step: int = 0) -> Floats:
        return self.tally.sums[:, self.edges[2 + step], count, kind]

    def around(self, kind: int, count: Any = ANY_COUNT) -> Floats:
        return self.at(kind, count, self.reach) - self.at(kind, count, -self.reach)

    def ever(self, kind: int, count: Any = ANY_COUNT) -> Floats:
        return self.tally.sums[:, np.full_like(self.m, -1), count, kind]


def _ratio(top: Floats, bottom: Floats, support: Floats | None = None) -> Estimate:
    return Estimate(top / bottom, bottom[0], top[0] if support is None else support[0])


def _share(part: Floats, whole: Floats) -> Estimate:
    return _ratio(part, whole, np.minimum(part, whole - part))


def _rate(r: Reading, kind: int, count: Any) -> Estimate:
    return _ratio(r.around(kind, count), r.around(EXPOSURE, count))


def _mean_count(r: Reading, counted: Floats, subjects: Floats, power: int = 1) -> Estimate:
    """Its support is at most Lyapunov's ratio for that power of the count."""
    second, third = r.tally.count_powers[[2 * power, 3 * power]]
    return _ratio(counted, subjects, np.minimum(counted, subjects).clip(max=second**3 / third**2))


def _count_variance(r: Reading) -> Estimate:
    # The event that follows m others raises the square of the count by 2m + 1.
    mean = _mean_count(r, r.at(EVENTS), r.n, power=2)
    return mean._replace(value=2 * r.at(EVENTS, TIMES_COUNT) / r.n + mean.value - mean.value**2)


def _count_variance_alive(r: Reading) -> Estimate:
    mean = _mean_count(r, r.at(AT_RISK, TIMES_COUNT), r.at(AT_RISK), power=2)
    return mean._replace(value=r.at(AT_RISK, TIMES_SQUARE) / r.at(AT_RISK) - mean.value**2)


def _lifetime_mean(r: Reading, which: int) -> Estimate:
    """Its support is Lyapunov's ratio, which stays small where the variance is infinite."""
    first, second, third = r.tally.lifetimes[:, which].T[:, :, None, None]
    return _ratio(first, r.n, second**3 / third**2)


Estimator = Callable[[Reading], Estimate]

OVER_WINDOWS: Mapping[str, Estimator] = {
    "hazard": lambda r: _rate(r, DEATHS, r.m),
    "intensity": lambda r: _rate(r, EVENTS, r.m),
    "marginal_intensity": lambda r: _rate(r, EVENTS, ANY_COUNT),
    "marginal_hazard": lambda r: _rate(r, DEATHS, ANY_COUNT),
    "count_pmf_at_death": lambda r: _share(r.around(DEATHS, r.m), r.around(DEATHS)),
    "mean_count_at_death": lambda r: _mean_count(
        r, r.around(DEATHS, TIMES_COUNT), r.around(DEATHS)
    ),
}
AT_TIMES: Mapping[str, Estimator] = {
    "survival": lambda r: _share(r.at(AT_RISK), r.n),
    "count_pmf": lambda r: _share(r.at(AT_RISK, r.m), r.at(AT_RISK)),
    "mean_count": lambda r: _mean_count(r, r.at(EVENTS), r.n),
    "mean_count_alive": lambda r: _mean_count(r, r.at(AT_RISK, TIMES_COUNT), r.at(AT_RISK)),
    "count_variance": _count_variance,
    "count_variance_alive": _count_variance_alive,
    "rmst": lambda r: _ratio(r.at(EXPOSURE), r.n, r.at(DEATHS)),
}
OVER_LIFETIMES: Mapping[str, Estimator] = {
    "lifetime_pmf": lambda r: _share(r.ever(DEATHS, r.m), r.n),
    "lifetime_tail": lambda r: _share(r.ever(EVENTS, r.m), r.n),
    "never_dies": lambda r: _share(r.n - r.ever(DEATHS), r.n),
    "lifetime_count": lambda r: _lifetime_mean(r, 0),
    "mean_lifetime": lambda r: _lifetime_mean(r, 1),
}
ESTIMATORS = {**OVER_WINDOWS, **AT_TIMES, **OVER_LIFETIMES}

_RATES = {"hazard", "intensity", "marginal_intensity", "marginal_hazard"}
_SHARES = {"count_pmf_at_death", "survival", "count_pmf", "lifetime_pmf", "lifetime_tail"}
_SHARES |= {"never_dies"}


def expected_support(name: str, claimed: Floats, weight: Floats) -> Floats:
    """The occurrences that a claimed value predicts; 0 for a mean, whose spread it leaves open."""
    if name in _SHARES:
        return np.minimum(claimed, 1 - claimed) * weight
    return claimed * weight if name in _RATES else np.zeros_like(weight)
