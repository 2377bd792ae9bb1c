"""Subjects' rates while their covariates stand still, and the points that these rates give."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np

from ..model.curves import Curve
from ..model.errors import InputError
from ..model.symbols import Floats
from .envelope import Envelope
from .kernels import EARLIEST, Flags, Ints, accept, arrivals
from .limits import Allowance

Method: TypeAlias = Literal["auto", "inversion", "thinning"]
Who: TypeAlias = Ints | Flags | slice
"""An index that picks some of the subjects."""

HEAVIEST = 1e300
"""A larger weight would leave no trace of an exponential draw that is divided by it."""


class Points(NamedTuple):
    """The next points of each subject, in one flat array."""

    counts: Ints
    times: Floats
    reached: Floats
    """The time up to which each subject's points are all here."""


class Link(NamedTuple):
    function: Curve
    """Concave, with slope 1 at 0."""
    score: Floats


@dataclass(frozen=True)
class Rate:
    """With m earlier points, `(weight + m * growth) * d/dt link(score * curve(speed * t))`."""

    curve: Curve | Envelope
    weight: Floats
    growth: Floats | None = None
    speed: Floats | None = None
    link: Link | None = None
    """Without a link the score is part of the weight."""
    envelope: Envelope | None = None
    """If given, points come by thinning those of this bound on the curve."""

    def take(self, who: Who) -> "Rate":
        growth, speed = (None if part is None else part[who] for part in (self.growth, self.speed))
        link = self.link and Link(self.link.function, self.link.score[who])
        return Rate(self.curve, self.weight[who], growth, speed, link, self.envelope)

    def after(self, count: Ints) -> Self:
        """The rate of subjects who have had this many points."""
        if self.growth is None:
            return self
        return replace(self, weight=self.weight + count * self.growth)

    def times(self, factor: Floats) -> Self:
        if not np.all(factor >= 0):
            raise InputError("a count_factor is negative or undefined at a count that is reached")
        return replace(self, weight=np.minimum(self.weight * factor, HEAVIEST))

    def level(self, t: Floats) -> Floats:
        """The cumulative at weight 1."""
        if not t.any():
            return np.zeros(len(t))
        t = self._hastened(t)
        if t.max() < np.inf:
            level = cumulative(self.curve, t)
        else:
            level = cumulative(self.curve, np.where(t < np.inf, t, 0))
            level[t == np.inf] = self.curve.total()
        return self.link.function.cumulative(self.link.score * level) if self.link else level

    def first(self, rng: np.random.Generator, start: Floats, stop: Floats) -> Floats:
        """Each subject's first point in (start, stop]; infinite if there is none."""
        if self.envelope is None:
            level = self.level(start) + rng.standard_exponential(len(start)) / self.weight
            if not self.curve.inverts_directly:
                level[~(level < self.level(stop))] = np.inf  # no search for what is not seen
            time = np.maximum(self._time(level), np.maximum(start, EARLIEST))
            return np.where(time <= stop, time, np.inf)
        found = np.full(len(start), np.inf)
        waiting, bound = np.arange(len(start)), self._bound(self.envelope)
        for _ in range(self.envelope.patience):
            candidates = bound.take(waiting)
            time = candidates.first(rng, start, stop)
            candidates._check_reach(np.minimum(time, stop))
            rejected = rng.random(len(time)) > self.take(waiting)._chance(self.envelope, time)
            found[waiting] = time
            again = np.flatnonzero(rejected & (time < np.inf))
            if not len(again):
                return found
            waiting, start, stop = waiting[again], time[again], stop[again]
        raise self.envelope.too_loose()

    def points(
        self,
        rng: np.random.Generator,
        start: Floats,
        stop: Floats,
        most: float,
        allowance: Allowance,
    ) -> Points:
        """The points in (start, stop], or a first part of them: at `most` so many a subject."""
        limits = np.full(len(start), most)
        if self.envelope is None:
            return self._by_inversion(rng, start, stop, limits, allowance)
        bound, ceiling, growth = self._bound(self.envelope), self.weight, np.zeros(len(start))
        if self.growth is not None:
            # So few candidates that the multiplier can about double, and the bound stays close.
            growth = self.growth
            limits = np.fmin(limits, np.ceil(self.weight / np.abs(growth)) + 1)
            bound = replace(bound, weight=bound.weight + np.maximum(growth, 0) * (limits - 1))
            ceiling = bound.weight
        counts, times, reached = bound._by_inversion(rng, start, stop, limits, allowance)
        bound._check_reach(reached)
        owner = owners(counts)
        needed = rng.random(len(times)) * ceiling[owner]
        needed /= self.take(owner)._chance(self.envelope, np.maximum(times, EARLIEST))
        kept = np.empty(len(times), dtype=bool)
        accept(needed, self.weight, growth, counts, kept)
        kept = np.flatnonzero(kept)
        return Points(np.bincount(owner[kept], minlength=len(counts)), times[kept], reached)

    def renewals(
        self, rng: np.random.Generator, last: Floats, start: Floats, stop: Floats, most: int
    ) -> Points:
        """Like `points`, on a clock that restarts at each point and last did so at `last`."""
        n = len(start)
        rate = self.take(np.tile(np.arange(n), most)).after(np.repeat(np.arange(most), n))
        ages = np.concatenate([start - last, np.zeros(n * (most - 1))])
        gaps = rate.first(rng, ages, np.tile(stop - last, most)).reshape(most, n)
        times = last + np.cumsum(gaps, axis=0)
        inside = (times <= stop) & (times < np.inf)
        return Points(inside.sum(axis=0), times.T[inside.T], np.minimum(times[-1], stop))

    def _by_inversion(
        self,
        rng: np.random.Generator,
        start: Floats,
        stop: Floats,
        most: Floats,
        allowance: Allowance,
    ) -> Points:
        n, low, high = len(start), self.level(start), self.level(stop)
        exposure = high - low
        if self.growth is not None:
            grown = np.expm1(self.growth * exposure) / self.growth
            exposure = np.where(self.growth == 0, exposure, grown)
        expected = np.minimum(np.fmax(self.weight * exposure, 0), most).sum()
        allowance.spend(expected, foreseen=most[0] == np.inf)
        # Each subject uses one draw more than it has points.
        draws = rng.standard_exponential(int(expected + 5 * expected**0.5) + n + 8)
        counts, complete = np.empty(n, dtype=np.int64), np.empty(n, dtype=bool)
        growth = np.zeros(n) if self.growth is None else self.growth
        levels = draws[: arrivals(draws, low, high, self.weight, growth, most, counts, complete)]
        is_shared = self.speed is None and self.link is None
        times = (self if is_shared else self.take(owners(counts)))._time(levels)
        if complete.all():
            return Points(counts, times, stop)
        latest = np.append(times, 0)[np.cumsum(counts) - 1]
        latest = np.where(counts > 0, np.clip(latest, start, stop), start)
        return Points(counts, times, np.where(complete, stop, latest))

    def _hastened(self, t: Floats) -> Floats:
        return t if self.speed is None else np.fmax(self.speed * t, 0)

    def _time(self, level: Floats) -> Floats:
        if self.link is not None:
            level = self.link.function.inverse(level) / self.link.score
        time = self.curve.inverse(level)
        return time if self.speed is None else time / self.speed

    def _bound(self, envelope: Envelope) -> "Rate":
        weight = self.weight * self.link.score if self.link else self.weight
        return Rate(envelope, weight, speed=self.speed)

    def _chance(self, envelope: Envelope, t: Floats) -> Floats:
        """The rate as a share of its bound."""
        t = self._hastened(t)
        chance = envelope.chance(t)
        if self.link is not None:
            level = cumulative(self.curve, np.where(t < np.inf, t, 0))
            chance *= self.link.function.rate(self.link.score * level)
        return chance

    def _check_reach(self, t: Floats) -> None:
        if isinstance(self.curve, Envelope):
            self.curve.check_reach(self._hastened(t)[self.weight > 0])


def cumulative(curve: Curve | Envelope, t: Floats) -> Floats:
    """The curve's cumulative at finite times, refused where a user's formula has no value."""
    level = curve.cumulative(t)
    if np.isnan(level.sum()):
        level[t == 0] = 0
        if len(undefined := t[np.isnan(level)]):
            raise InputError(
                f"a baseline's formula has no real value at t = {undefined.min():g}, which is "
                "within follow-up"
            )
    return level


def owners(counts: Ints) -> Ints:
    """For each point, the position of its subject."""
    return np.repeat(np.arange(len(counts)), counts)
