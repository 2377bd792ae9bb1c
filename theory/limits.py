"""What the simple estimators converge to, with the treatment as their only term.

Each limit is the root of the estimator's equation with its sums replaced by their means under the
model and the design's censoring.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..model import Model
from ..model.errors import InputError, shown, suggestion
from ..model.symbols import Floats
from .nodes import Unavailable
from .trial import Trial, settled

_EVENTS = "survival(t) * marginal_intensity(t)"
_NO_EVENT_YET = "survival(t) * count_pmf(t, 0)"
_LOST_MASS = 1e-7


def _root(slope: Callable[[float], float], low: float = -50, high: float = 50) -> float:
    from scipy.optimize import brentq  # slow to import, and most commands have no use for it

    if not slope(low) > 0 > slope(high):
        raise Unavailable("the estimator has no finite limit")
    return brentq(slope, low, high, xtol=1e-11)  # pyright: ignore[reportReturnType]


def _cox_type(happening: str, at_risk: str, trial: Trial) -> float:
    t, weights = trial.times
    seen = (weights * trial.followed(t))[:, None] * trial.mean(happening, t=t) * trial.shares
    risk = trial.mean(at_risk, t=t) * trial.shares

    def score(beta: float) -> float:
        treated = risk[:, 1] * np.exp(beta)
        return np.nansum((seen[:, 1] * risk[:, 0] - seen[:, 0] * treated) / (risk[:, 0] + treated))

    return _root(score)


def _exits(trial: Trial) -> tuple[Floats, Floats]:
    """Times of exit, and the chance of each with each count, as (time, count, arm)."""
    t, weights = trial.times
    t, weights = np.append(t, trial.end), np.append(weights, 0)
    censored, followed = weights * trial.leaving(t), weights * trial.followed(t)
    censored[-1] = trial.followed(t)[-1]
    chances = np.zeros((len(t), 0, 2))
    while np.abs(chances.sum(axis=(0, 1)) - 1).max() > _LOST_MASS:
        known = chances.shape[1]
        point = {"t": t[:, None], "m": np.arange(known, max(32, 2 * known))}
        more = censored[:, None, None] * trial.mean("survival(t) * count_pmf(t, m)", **point)
        if trial.model.definition.death:
            dying = "survival(t) * marginal_hazard(t) * count_pmf_at_death(t, m)"
            more += followed[:, None, None] * trial.mean(dying, **point)
        chances = np.concatenate([chances, more], axis=1)
        if more.sum() < _LOST_MASS / 10 and chances.sum() > 1.99:
            break  # what is missing is the error of the quadrature, which `settled` judges
        if known >= 2048:
            raise Unavailable("the counts are too large to sum over")
    return t, chances


def _negative_binomial(trial: Trial) -> float:
    t, chances = _exits(trial)
    m = np.arange(chances.shape[1])
    mass, events = chances.sum(axis=1), m @ chances
    beyond = ((chances.sum(axis=0) @ trial.shares)[::-1].cumsum()[::-1])[1:]

    def log_rates(k: float) -> Floats:
        def score(arm: int, log_rate: float) -> float:
            mean = t * np.exp(log_rate)
            return ((events[:, arm] - mass[:, arm] * mean) / (1 + k * mean)).sum()

        return np.array([_root(partial(score, arm)) for arm in (0, 1)])

    def dispersion_score(log_k: float) -> float:
        k = np.exp(log_k)
        z = k * t[:, None] * np.exp(log_rates(k))
        by_exit = mass * (np.log1p(z) - z / (1 + z)) / k - events * z / (1 + z)
        return beyond @ (m[:-1] * k / (1 + m[:-1] * k)) + by_exit.sum(axis=0) @ trial.shares

    k = 0 if dispersion_score(-14) <= 0 else np.exp(_root(dispersion_score, -14, 14))
    return np.diff(log_rates(k))[0]


LIMITS: dict[str, Callable[[Trial], float]] = {
    "cox-first-event": partial(_cox_type, f"{_NO_EVENT_YET} * intensity(t, 0)", _NO_EVENT_YET),
    "cox-death": partial(_cox_type, "survival(t) * marginal_hazard(t)", "survival(t)"),
    "andersen-gill": partial(_cox_type, _EVENTS, "survival(t)"),
    "lwyy": partial(_cox_type, _EVENTS, "survival(t)"),
    "ghosh-lin": partial(_cox_type, _EVENTS, "1 + 0*t"),
    "negative-binomial": _negative_binomial,
}


def limit(model: Model, method: str, treatment: str = "x") -> float:
    """The log ratio that a method of `LIMITS` tends to as the number of subjects grows."""
    if method not in LIMITS:
        raise InputError(f"no limit is known for {shown(method)}; {suggestion(method, LIMITS)}")
    return settled(model, treatment, LIMITS[method])
