"""Baseline families. Each is one formula, from which its rate, inverse and numbers follow."""

from functools import lru_cache
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np
import sympy as sp
from pydantic import AfterValidator, Field, model_validator

from .curves import Curve
from .domains import NonNegative, Positive, Real, Shape
from .expressions import user_formula
from .spec import Choice, Named, dotted
from .symbols import TIME, Formula, exact

MAX_TIMES = 1000
MAX_CUTS = 200


def _increasing(times: tuple[float, ...]) -> tuple[float, ...]:
    if any(later <= earlier for earlier, later in pairwise(times)):
        raise ValueError("must increase")
    return times


Times = Annotated[tuple[Positive, ...], Field(max_length=MAX_TIMES), AfterValidator(_increasing)]


class Unit(NamedTuple):
    """`(unbounded(parameter) + offset) * factor` is the same in any unit of time."""

    offset: Formula = sp.S.Zero
    factor: Formula = sp.S.One

    @classmethod
    def of_log_time(cls, time: Formula) -> Self:
        """For the log of a typical lifetime. Like a level, the result rises with the rate."""
        return cls(-sp.log(time), sp.S.NegativeOne)


Units: TypeAlias = dict[Formula, Unit]


class Baseline(Choice):
    """A cumulative rate that starts at 0. As a lifetime, its survival is exp(-cumulative)."""

    family: str

    def formula(self, t: Formula) -> Formula:
        """The cumulative rate at t."""
        raise NotImplementedError

    def define(self) -> Curve:
        """The curve, when called on a `symbolic()` copy."""
        return Curve.from_cumulative(self.formula(TIME))

    def units(self, time: Formula, score: Formula) -> Units:
        """The parameters that have a unit, when called on a `symbolic()` copy.

        `time` is a typical time, and `score` a typical log multiplier of the curve. Unless a family
        says otherwise, they are its levels: positive parameters in which the cumulative is linear.
        """
        cumulative = self.define().cumulative_formula
        if cumulative is None:
            return {}
        slopes = {x: sp.diff(cumulative, x) for x in cumulative.free_symbols - {TIME}}
        levels = {x: y for x, y in slopes.items() if x.is_positive and not y.has(x)}
        ones = dict.fromkeys(levels, sp.S.One) | {TIME: time}
        return {x: Unit(sp.expand_log(sp.log(y.xreplace(ones))) + score) for x, y in levels.items()}

    def curve(self) -> Curve:
        """The curve of this baseline on its own, ready to give numbers."""
        return _curve(self)


@lru_cache(maxsize=256)
def _curve(baseline: Baseline) -> Curve:
    return baseline.symbolic().define().at({dotted(p.path): p.value for p in baseline.numbers()})


class Exponential(Baseline):
    """Cumulative `rate * t`."""

    family: Literal["exponential"] = "exponential"
    rate: Positive

    def formula(self, t: Formula) -> Formula:
        return self.rate * t


class Weibull(Baseline):
    """Cumulative `rate * t**shape`. The usual Weibull scale is `rate**(-1/shape)`."""

    family: Literal["weibull"] = "weibull"
    rate: Positive
    shape: Shape

    def formula(self, t: Formula) -> Formula:
        return self.rate * t**self.shape


class Piecewise(Baseline):
    """The rate is `rates[j]` on (cuts[j-1], cuts[j]], and the last rate holds for ever."""

    settings: ClassVar[frozenset[str]] = frozenset({"cuts"})
    family: Literal["piecewise"] = "piecewise"
    cuts: Annotated[Times, Field(max_length=MAX_CUTS)]
    rates: tuple[NonNegative, ...]

    @model_validator(mode="after")
    def _one_rate_a_piece(self) -> Self:
        if len(self.rates) != len(self.cuts) + 1:
            raise ValueError(
                f"{len(self.cuts)} cuts need {len(self.cuts) + 1} rates, not {len(self.rates)}"
            )
        return self

    def formula(self, t: Formula) -> Formula:
        edges = [0, *map(exact, self.cuts)]
        reached = [*(sp.Min(t, edge, evaluate=False) if edge else 0 for edge in edges), t]
        spans = zip(self.rates, pairwise(reached), strict=True)
        return sp.Add(*(rate * (high - low) for rate, (low, high) in spans))

    def define(self) -> Curve:
        return _stepped(self)

    def units(self, time: Formula, score: Formula) -> Units:
        return dict.fromkeys(self.rates, Unit(sp.log(time) + score))


@lru_cache(maxsize=64)
def _stepped(steps: Piecewise) -> Curve:
    """Slow with many cuts, and asked for again by each copy of a model with other values."""
    within = [*(exact(cut) >= TIME for cut in steps.cuts), True]
    rate = sp.Piecewise(*zip(steps.rates, within, strict=True))
    return Curve(rate, steps.formula(TIME), steps.cuts)


class CustomBaseline(Baseline):
    """The user's own baseline: a formula in `t` for either its `cumulative` or its `rate`."""

    family: Literal["custom"] = "custom"
    cumulative: str | None = None
    rate: str | None = None
    parameters: Named[Real] = Field(default_factory=dict)

    def define(self) -> Curve:
        if self.cumulative is not None:
            return Curve.from_cumulative(user_formula(self.cumulative, TIME, self.parameters))
        return Curve.from_rate(user_formula(self.rate or "", TIME, self.parameters))

    @model_validator(mode="after")
    def _is_a_baseline(self) -> Self:
        if (self.cumulative is None) == (self.rate is None):
            raise ValueError("give one of 'cumulative' and 'rate', as a formula in t")
        curve = self.curve()
        times = np.geomspace(1e-6, 1e6, 1201)
        rates = curve.rate(times)
        if np.isnan(rates[times <= 1]).all():
            raise ValueError("the rate is not a real number for small t")
        negative = rates < -1e-12 * np.fmax.accumulate(rates)  # beyond rounding
        if negative.any():
            raise ValueError(f"the rate is negative at t = {times[np.argmax(negative)]:.3g}")
        curve.check_start()
        return self
