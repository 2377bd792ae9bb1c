"""A proven upper bound on a rate, whose points are thinned to give those of the rate."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from ..model.curves import Curve
from ..model.errors import InputError
from ..model.special import Special
from ..model.symbols import Floats
from .intervals import bounds, power_bound

_OCTAVES = 2.0 ** np.arange(-60, 1000)
_SLACK = 1.2
"""A piece is halved while its bound is more than this many times the rate on it."""
_HALVINGS = 30
_MOST_HALVED = 2000


@dataclass(frozen=True)
class Envelope:
    """A rate that is `heights[j]` on (edges[j], edges[j + 1]], and never below that of `curve`.

    On the first piece it is `heights[0] * (t / edges[1])**(power - 1)`, which can also cover a
    rate that is infinite at 0. It is proven up to the last edge, and is 0 from there on.
    """

    curve: Curve
    edges: Floats
    heights: Floats
    levels: Floats
    """The cumulative at each edge."""
    power: float
    reach: float
    """The time from which no bound is known; infinite if only the range of doubles ends it."""

    inverts_directly: ClassVar[bool] = True
    patience: ClassVar[int] = 20_000
    """How many candidates in a row may be rejected."""

    def cumulative(self, t: Floats) -> Floats:
        t = np.minimum(t, self.edges[-1])
        level = np.interp(t, self.edges, self.levels)
        early = np.flatnonzero((t < self.edges[1]) & (t > 0))
        level[early] = self.levels[1] * (t[early] / self.edges[1]) ** self.power
        return level

    def total(self) -> float:
        return float(self.levels[-1])

    def inverse(self, level: Floats) -> Floats:
        piece = np.maximum(np.searchsorted(self.levels, level) - 1, 0)
        time = self.edges[piece] + (level - self.levels[piece]) / self.heights[piece]
        early = np.flatnonzero(piece == 0)
        time[early] = self.edges[1] * np.fmax(level[early] / self.levels[1], 0) ** (1 / self.power)
        return time

    def chance(self, t: Floats) -> Floats:
        """The chance that a candidate at t is kept; NaN, which keeps it, where both underflow."""
        piece = np.maximum(np.searchsorted(self.edges, t) - 1, 0)
        height = self.heights[piece]
        early = np.flatnonzero(piece == 0)
        height[early] *= (t[early] / self.edges[1]) ** (self.power - 1)
        rate = self.curve.rate(t)
        if (rate < -1e-9 * height)[t < np.inf].any():
            raise InputError(f"the rate {self.curve.rate_formula} is negative at some times")
        return np.maximum(rate, 0) / height

    def check_reach(self, t: Floats) -> None:
        if (t > self.reach).any():
            raise _unbounded(self.curve, self.reach)

    def too_loose(self) -> InputError:
        return InputError(
            f"thinning rejected {self.patience:,} candidates in a row, as its bound on the rate "
            f"{self.curve.rate_formula} is too loose; give the baseline's cumulative and use "
            "method='inversion'"
        )


def envelope(curve: Curve) -> Envelope:
    if curve.rate_formula.has(Special):
        raise InputError(
            "thinning has no bound for the gamma, lognormal, generalised, cure and mixture "
            "families: use method='inversion'"
        )
    with np.errstate(all="ignore"):
        return _envelope(curve, curve.key)


@lru_cache(maxsize=64)
def _envelope(curve: Curve, key: Hashable) -> Envelope:
    edges = np.union1d(_OCTAVES, curve.breaks)
    power, height = power_bound(curve.rate_formula, curve.values, edges[0])
    if not (power > -1 and 0 <= height < np.inf):
        raise _unbounded(curve, 0)
    starts, heights = _steps(curve, edges[:-1], edges[1:])
    edges = np.concatenate([[0], starts, edges[-1:]])
    heights = np.concatenate([[height * edges[1] ** power], heights])
    masses = heights * np.diff(edges)
    masses[0] /= power + 1
    levels = np.concatenate([[0], np.cumsum(masses)])
    known = np.count_nonzero(levels < np.inf)
    # A subject who needs a cumulative of over 1e200 to die does not die within a double's range.
    reach = np.inf if known == len(levels) or levels[known - 1] > 1e200 else edges[known - 1]
    heights = np.append(heights[: known - 1], 0)
    return Envelope(curve, edges[:known], heights, levels[:known], power + 1, float(reach))


def _steps(curve: Curve, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The starts and bounds of pieces that cover these, halved until the bound is close."""
    starts, heights = [], []
    for halvings_left in reversed(range(_HALVINGS)):
        height = np.maximum(bounds(curve.rate_formula, curve.values, low, high)[1], 0)
        inner = low + (high - low) * np.array([[0.1], [0.5], [0.9]])
        typical = curve.rate(inner).mean(axis=0)
        close = (height <= _SLACK * typical + 1e-300) & (height < np.inf)
        loose = ~close & np.isfinite(curve.rate(low))
        # The earliest pieces matter most, and no number of them follows a sine for ever.
        loose &= (np.cumsum(loose) <= _MOST_HALVED) & (halvings_left > 0)
        starts.append(low[~loose])
        heights.append(height[~loose])
        if not loose.any():
            break
        cut = np.stack([low[loose], inner[1, loose], high[loose]], axis=1)
        low, high = cut[:, :2].ravel(), cut[:, 1:].ravel()
    order = np.argsort(np.concatenate(starts))
    return np.concatenate(starts)[order], np.concatenate(heights)[order]


def _unbounded(curve: Curve, time: float) -> InputError:
    return InputError(
        f"thinning is refused: no valid bound was found for the rate {curve.rate_formula} near "
        f"t = {time:g}. Give its cumulative and use method='inversion'"
    )
