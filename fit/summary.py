"""What the summaries of all fits share."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy import special

from ..model.errors import InputError, shown
from ..model.symbols import Floats

_COLUMNS = pd.Index(["estimate", "se", "lower", "upper", "p_value"])


def check_level(level: float) -> float:
    """The probability that an interval is meant to hold."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level = {shown(level)}: must be between 0 and 1, such as 0.95")
    return float(level)


def wald_summary(
    index: pd.Index,
    estimates: Floats,
    se: Floats,
    level: float,
    low: Floats | float = -np.inf,
    high: Floats | float = np.inf,
) -> pd.DataFrame:
    """Wald intervals, and p-values against 0. With limits: on the log or logit scale, untested."""
    half = special.ndtri((1 + check_level(level)) / 2) * se
    with np.errstate(all="ignore"):
        above, bounded = estimates - low, np.isfinite(low)
        share = above / (high - low)
        factors = np.exp(half / (above * (1 - share)) * np.array([[-1], [1]]))
        within = low + above / ((1 - share) / factors + share)
        lower, upper = np.where(bounded, within, [estimates - half, estimates + half])
        p_value = np.where(bounded, np.nan, 2 * special.ndtr(-np.abs(estimates) / se))
    return pd.DataFrame(np.array([estimates, se, lower, upper, p_value]).T, index, _COLUMNS.copy())


def with_ratios(summary: pd.DataFrame) -> pd.DataFrame:
    """A summary of log ratios as it is printed: with the exponential of each estimate."""
    with np.errstate(over="ignore"):
        return summary.assign(ratio=np.exp(summary["estimate"]))
