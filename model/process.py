"""What every kind of model comes down to: two rates, given the frailty and the past."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, Self

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from .curves import Curve
from .symbols import COUNT, FRAILTY, LEVEL, TIME, Floats, Formula, covariate, exact

Clock = Literal["calendar", "gap"]


def whole_periods(periods: Floats) -> Floats:
    """The floor, allowing for the rounding by which 0.3 / 0.1 falls short of 3."""
    return np.floor(periods * (1 + 1e-12))


@lru_cache(maxsize=64)
def _slope(factor: Formula) -> Formula | None:
    factor = sp.sympify(factor, strict=True)
    slope = factor.diff(COUNT) if factor.is_polynomial(COUNT) else COUNT
    return None if slope.has(COUNT) else slope


@dataclass(frozen=True)
class Process:
    """The rate of events or of death, in the symbols of the model's parameters.

    With frailty w, m earlier events and score z = exp(sum of effects * covariates), it is
    `count_factor(m) * w**frailty_power * d/dt link(z * baseline(t * w**time_power))`.
    In accelerated regression the score divides t, in place of multiplying the baseline.
    """

    baseline: Curve
    effects: Mapping[str, Formula] = field(hash=False)
    frailty_power: Formula = sp.S.One
    count_factor: Formula = sp.S.One
    time_power: Formula = sp.S.Zero
    link: Formula = LEVEL
    clock: Clock = "calendar"
    """With "gap", t is the time since the last event."""
    regression: Literal["proportional", "accelerated"] = "proportional"
    period: float | None = None
    """If given, time is discrete: what a period accrues falls at its end, and `rate` is void."""

    def at(self, values: Mapping[str, ArrayLike]) -> Self:
        return replace(self, baseline=self.baseline.at(values))

    @property
    def score(self) -> Formula:
        return sp.exp(sp.Add(*(effect * covariate(name) for name, effect in self.effects.items())))

    @property
    def is_mixed_poisson(self) -> bool:
        """Whether the rate is a power of w times a function of calendar time and covariates."""
        return self.count_factor == 1 and self.time_power == 0 and self.clock == "calendar"

    @property
    def count_slope(self) -> Formula | None:
        """What each event adds to `count_factor`; None unless that is the same for all."""
        return _slope(self.count_factor)

    @property
    def cumulative(self) -> Formula:
        """The integral of `rate` from 0 to t, with the count held at m."""
        score, speed = self._score_and_speed
        time = exact(self.period) * sp.floor(TIME / exact(self.period)) if self.period else TIME
        level = score * self.baseline.integral.subs(TIME, time * speed)
        return self.count_factor * FRAILTY**self.frailty_power * self.link.subs(LEVEL, level)

    @property
    def rate(self) -> Formula:
        """The rate in t, w, m, the covariates and the parameters."""
        score, speed = self._score_and_speed
        slope = sp.diff(self.link, LEVEL).subs(LEVEL, score * self.baseline.integral)
        unit = slope * score * self.baseline.rate_formula
        weight = self.count_factor * sp.powsimp(FRAILTY**self.frailty_power * speed)
        return weight * unit.subs(TIME, TIME * speed)

    @property
    def _score_and_speed(self) -> tuple[Formula, Formula]:
        """What multiplies the baseline, and what multiplies time."""
        speed = FRAILTY**self.time_power
        if self.regression == "accelerated":
            return sp.S.One, speed / self.score
        return self.score, speed


NO_EVENTS = Process(Curve(sp.S.Zero, sp.S.Zero), {})
"""The events of a model that has no recurrent part."""


@dataclass(frozen=True)
class Definition:
    """A model's conditional rates and the law of the frailty that they share."""

    events: Process
    death: Process | None
    """None if nobody dies."""
    density: Formula | None
    """The frailty's density in w; None if w is always 1."""

    @property
    def has_events(self) -> bool:
        return self.events != NO_EVENTS
