"""Cumulatives and their inverses for many times at once, where a formula is slow or missing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError
from .symbols import Floats

Function: TypeAlias = Callable[[Floats], Floats]

_GRID = 2.0 ** np.union1d(np.arange(-200, 1023, 0.5), np.arange(-30, 30, 1 / 16))
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_MOST_HALVED = 20_000
_NEVER = 1e100
"""Where a formula overflows only after this time, what has not yet happened never does."""


@dataclass(frozen=True)
class Steps:
    """A rate that is `heights[j]` from `edges[j]` to the next edge, or for ever."""

    edges: Floats
    heights: Floats
    levels: Floats

    @classmethod
    def of(cls, edges: Floats, heights: Floats) -> Self:
        return cls(edges, heights, np.append(0, np.cumsum(heights[:-1] * np.diff(edges))))

    def cumulative(self, t: Floats) -> Floats:
        level = np.interp(t, self.edges, self.levels)
        if self.heights[-1] > 0:
            with np.errstate(over="ignore"):
                level = level + self.heights[-1] * np.maximum(t - self.edges[-1], 0)
        return np.asarray(level)

    def inverse(self, level: Floats) -> Floats:
        piece = np.searchsorted(self.levels[1:], level)
        with np.errstate(all="ignore"):
            time = self.edges[piece] + (level - self.levels[piece]) / self.heights[piece]
        return np.where(level == 0, 0.0, time)


@dataclass(frozen=True)
class Table:
    """A cumulative at the edges of short pieces, as far as it can be trusted."""

    rate: Function
    direct: Function
    """The cumulative without the table."""
    edges: Floats
    levels: Floats
    integrates: bool

    @classmethod
    def of_closed_form(cls, rate: Function, cumulative: Function, breaks: ArrayLike) -> Self:
        edges = np.union1d(_GRID, breaks)
        levels = np.maximum.accumulate(cumulative(edges))
        known = np.isfinite(levels)
        return cls(rate, cumulative, edges[known], levels[known], integrates=False)

    @classmethod
    def by_quadrature(cls, rate: Function, direct: Function, breaks: ArrayLike) -> Self:
        """Halve pieces until a Gauss rule on each agrees with the same rule on its halves."""
        edges = np.union1d(_GRID, breaks)
        first = direct(edges[:1])
        low, high, starts, masses = edges[:-1], edges[1:], [], []
        with np.errstate(all="ignore"):
            rough = first + np.cumsum(_gauss(rate, low, high)) + 1e-290
            # A rate as small as exp(-500) carries the rounding of its exponent.
            allowed = 1e-13 * rough * np.maximum(1, -np.log(rough))
            for halvings_left in reversed(range(20)):
                middle = (low + high) / 2
                mass = _gauss(rate, low, middle) + _gauss(rate, middle, high)
                error = np.abs(mass - _gauss(rate, low, high))
                loose = error > allowed[np.searchsorted(edges, low, side="right") - 1]
                halved = loose & (np.cumsum(loose) <= _MOST_HALVED) & (halvings_left > 0)
                starts.append(low[~halved])
                masses.append(np.where(loose, np.nan, mass)[~halved])
                cut = np.stack([low, middle, high], axis=1)[halved]
                low, high = cut[:, :2].ravel(), cut[:, 1:].ravel()
            order = np.argsort(np.concatenate(starts))
            levels = np.cumsum(np.append(first, np.concatenate(masses)[order]))
        edges, known = np.append(np.concatenate(starts)[order], edges[-1]), np.isfinite(levels)
        return cls(rate, direct, edges[known], levels[known], integrates=True)

    @cached_property
    def total(self) -> float:
        """The cumulative's limit; infinite unless it is seen to level off."""
        earlier = np.interp(self.edges[-1] / 2, self.edges, self.levels)
        # A table may have ended in a lull, where it could not follow what comes next.
        later = _GRID[self.edges[-1] < _GRID]
        with np.errstate(all="ignore"):
            to_come = np.nan_to_num(self.rate(later) * later, posinf=0).max(initial=0)
        is_flat = max(self.levels[-1] - earlier, to_come) <= 1e-15 * earlier
        is_late = self.edges[-1] > _NEVER > self.levels[-1]
        return float(self.levels[-1]) if is_flat or is_late else np.inf

    def cumulative(self, t: Floats) -> Floats:
        if not self.integrates:
            return self.direct(t)
        within = np.clip(t, self.edges[0], self.edges[-1])
        piece = np.searchsorted(self.edges, within, side="right") - 1
        level = np.where(
            t == 0, 0, self.levels[piece] + _gauss(self.rate, self.edges[piece], within)
        )
        outside = (t != within) & (t != 0)
        if outside.any():
            self.direct(t[outside].max())  # if any integral is refused, this one is, and quickly
            level[outside] = self.direct(t[outside])
        return level

    def inverse(self, level: Floats) -> Floats:
        flat, time = level.ravel(), np.full(level.size, np.inf)
        piece = np.searchsorted(self.levels, flat)
        (inside,) = np.nonzero((piece > 0) & (piece < len(self.levels)))
        time[inside] = self._solve(flat[inside], piece[inside])
        time[flat <= 0] = 0
        if (early := (piece == 0) & (flat > 0)).any():
            time[early] = bisect(self.direct, flat[early], 0.0, self.edges[0])
        if (late := (piece == len(self.levels)) & (flat < self.total)).any():
            time[late] = bisect(self.direct, flat[late], self.edges[-1], 2 * self.edges[-1])
            if not (self.direct(time[late]) >= flat[late]).all():
                raise InputError(
                    f"a baseline's cumulative cannot be computed past t = {self.edges[-1]:g}"
                )
        return time.reshape(level.shape)

    def _solve(self, level: Floats, piece: NDArray[np.intp]) -> Floats:
        """Newton's method from the chord; the few that it does not settle are bisected."""
        low, high = self.edges[piece - 1], self.edges[piece]
        below, above = self.levels[piece - 1], self.levels[piece]
        time = low + (high - low) * ((level - below) / (above - below))
        step = np.zeros(len(level))
        with np.errstate(all="ignore"):
            for _ in range(3):
                step = np.nan_to_num((self.cumulative(time) - level) / self.rate(time), nan=np.inf)
                time = np.clip(time - step, low, high)
        (slow,) = np.nonzero(~(np.abs(step) <= 1e-9 * time))
        if len(slow):
            time[slow] = bisect(self.cumulative, level[slow], low[slow], high[slow])
        return time


def _gauss(rate: Function, low: Floats, high: Floats) -> Floats:
    half = (high - low) / 2
    pairs = zip(_NODES, _WEIGHTS, strict=True)
    return half * sum(weight * rate(low + half * (1 + node)) for node, weight in pairs)


def bisect(cumulative: Function, level: Floats, start: ArrayLike, end: ArrayLike) -> Floats:
    """The first time in (start, end] at which the cumulative is no longer short of `level`."""
    # Positive doubles are ordered like their bit patterns, so 63 halvings find the exact one.
    low, high = (np.full(level.shape, edge, dtype=float).view(np.int64) for edge in (start, end))
    while (high - low > 1).any():
        middle = low + (high - low) // 2
        short = cumulative(np.asarray(middle).view(float)) < level
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return high.view(float)
