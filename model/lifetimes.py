"""The classical lifetime families. Each is also a baseline of the recurrent models."""

from typing import Annotated, Literal

import sympy as sp
from pydantic import Field

from .baselines import Baseline, Unit, Units
from .curves import Curve
from .domains import Domain, NonNegative, Positive, Shape
from .log_time import LogCumulative, LogHazard
from .special import Grown
from .symbols import TIME, Formula

MAX_DEGREE = 10

Location = Annotated[float, Domain(typical=(-1, 1), spread=2.5)]
Skew = Annotated[float, Domain(typical=(-1, 1), spread=1)]


class PolynomialHazard(Baseline):
    """The rate is the sum of `coefficients[k] * t**k`."""

    family: Literal["polynomial"] = "polynomial"
    coefficients: Annotated[tuple[NonNegative, ...], Field(min_length=1, max_length=MAX_DEGREE + 1)]

    def formula(self, t: Formula) -> Formula:
        return sp.Add(*(c * t**k / k for k, c in enumerate(self.coefficients, start=1)))


class LinearHazard(Baseline):
    """The rate is `intercept + slope * t`. With intercept 0, this is Rayleigh's law."""

    family: Literal["linear"] = "linear"
    intercept: NonNegative
    slope: NonNegative

    def formula(self, t: Formula) -> Formula:
        return self.intercept * t + self.slope * t**2 / 2


class Gompertz(Baseline):
    """The rate is `rate * exp(growth * t)`. With a negative growth, some never die."""

    family: Literal["gompertz"] = "gompertz"
    rate: Positive
    growth: Annotated[float, Domain(typical=(-1, 1), spread=1.5)]

    def define(self) -> Curve:
        rate: Formula = self.rate
        return Curve(rate * sp.exp(self.growth * TIME), rate * Grown(TIME, self.growth))

    def units(self, time: Formula, score: Formula) -> Units:
        return {self.rate: Unit(sp.log(time) + score), self.growth: Unit(factor=time)}


class LogLogistic(Baseline):
    """Survival `1 / (1 + (t/scale)**shape)`, so `scale` is the median."""

    family: Literal["loglogistic"] = "loglogistic"
    scale: Positive
    shape: Shape

    def formula(self, t: Formula) -> Formula:
        return sp.log(1 + (t / self.scale) ** self.shape)

    def units(self, time: Formula, score: Formula) -> Units:
        return {self.scale: Unit.of_log_time(time)}


class Pareto(Baseline):
    """Survival `(1 + t/scale)**-shape`: Pareto's second kind, or Lomax's law, which starts at 0."""

    family: Literal["pareto"] = "pareto"
    scale: Positive
    shape: Positive

    def formula(self, t: Formula) -> Formula:
        return self.shape * sp.log(1 + t / self.scale)

    def units(self, time: Formula, score: Formula) -> Units:
        return {self.scale: Unit.of_log_time(time), self.shape: Unit(score)}


def _log_linear(location: Formula, scale: Formula, *shapes: Formula) -> Curve:
    """The curve of a time whose log is `location + scale * W`, for a standard law W."""
    w = (sp.log(TIME) - location) / scale
    rate: Formula = sp.exp(LogHazard(w, *shapes))
    return Curve(rate / (scale * TIME), sp.exp(LogCumulative(w, *shapes)))


class LognormalLifetime(Baseline):
    """log T is normal."""

    family: Literal["lognormal"] = "lognormal"
    meanlog: Location
    sdlog: Shape

    def define(self) -> Curve:
        return _log_linear(self.meanlog, self.sdlog)

    def units(self, time: Formula, score: Formula) -> Units:
        return {self.meanlog: Unit.of_log_time(time)}


class GammaLifetime(Baseline):
    """Density proportional to `t**(shape - 1) * exp(-rate * t)`."""

    family: Literal["gamma"] = "gamma"
    rate: Positive
    shape: Shape

    def define(self) -> Curve:
        skew = self.shape**-sp.S.Half
        return _log_linear(sp.log(self.shape / self.rate), skew, skew)

    def units(self, time: Formula, score: Formula) -> Units:
        return {self.rate: Unit(sp.log(time / self.shape))}


class _Prentice(Baseline):
    mu: Location
    sigma: Shape
    q: Skew

    def units(self, time: Formula, score: Formula) -> Units:
        return {self.mu: Unit.of_log_time(time)}


class GeneralisedGamma(_Prentice):
    """log T is `mu + sigma * log(q**2 G) / q`, where G is gamma with shape `1/q**2` and rate 1.

    It is lognormal at q = 0, Weibull at q = 1 and gamma at q = sigma.
    """

    family: Literal["generalised_gamma"] = "generalised_gamma"

    def define(self) -> Curve:
        return _log_linear(self.mu, self.sigma, self.q)


class GeneralisedF(_Prentice):
    """log T is `mu + sigma * log(F) / d`, with d = sqrt(q**2 + 2 p).

    F has `4 / (d (d + q))` and `4 / (d (d - q))` degrees of freedom. The law is generalised gamma
    at p = 0, and log-logistic at q = 0 and p = 1.
    """

    family: Literal["generalised_f"] = "generalised_f"
    p: Annotated[float, Domain(low=0, includes_low=True, typical=(0, 2), spread=1.5)]

    def define(self) -> Curve:
        return _log_linear(self.mu, self.sigma, self.q, self.p)
