"""What the summaries of all fits share."""

from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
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
    index: pd.Index, estimates: Floats, se: Floats, level: float, positive: ArrayLike = False
) -> pd.DataFrame:
    """Wald intervals, and p-values against 0. Where `positive`: on the log scale, with no test."""
    half = special.ndtri((1 + check_level(level)) / 2) * se
    with np.errstate(all="ignore"):
        factor = np.exp(half / estimates)
        lower = np.where(positive, estimates / factor, estimates - half)
        upper = np.where(positive, estimates * factor, estimates + half)
        p_value = np.where(positive, np.nan, 2 * special.ndtr(-np.abs(estimates) / se))
    return pd.DataFrame(np.array([estimates, se, lower, upper, p_value]).T, index, _COLUMNS.copy())
