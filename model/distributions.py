"""Plain distributions, for covariates, dropout times and priors."""

import math
from typing import Literal, Self

import numpy as np
import sympy as sp
from pydantic import model_validator

from .domains import Positive, Probability, Real
from .spec import Choice
from .symbols import Floats, Formula


class Distribution(Choice):
    """The law of one number."""

    family: str

    @property
    def support(self) -> tuple[float, float]:
        return 0, math.inf

    @property
    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        raise NotImplementedError


class Continuous(Distribution):
    """A law with a density, as a prior must be."""

    def log_pdf(self, x: Formula) -> Formula:
        """The log density within the support."""
        raise NotImplementedError


class Constant(Distribution):
    family: Literal["constant"] = "constant"
    value: Real

    @property
    def support(self) -> tuple[float, float]:
        return self.value, self.value

    @property
    def moments(self) -> tuple[float, float]:
        return self.value, 0

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return np.full(n, self.value)


class Bernoulli(Distribution):
    family: Literal["bernoulli"] = "bernoulli"
    p: Probability

    @property
    def support(self) -> tuple[float, float]:
        return 0, 1

    @property
    def moments(self) -> tuple[float, float]:
        return self.p, math.sqrt(self.p * (1 - self.p))

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return (rng.random(n) < self.p).astype(float)


class Switch(Distribution):
    """A time-dependent covariate: 0 up to a random `time` and 1 after it. Draws are that time."""

    family: Literal["switch"] = "switch"
    time: Distribution

    @model_validator(mode="after")
    def _is_a_time(self) -> Self:
        check_time(self.time)
        return self

    @property
    def moments(self) -> tuple[float, float]:
        """Those of an indicator that is on half the time, which set the scale of its effect."""
        return 0.5, 0.5

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return self.time.draw(rng, n)


class Uniform(Continuous):
    family: Literal["uniform"] = "uniform"
    low: Real
    high: Real

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low = {self.low:g} must be below high = {self.high:g}")
        return self

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def moments(self) -> tuple[float, float]:
        return (self.low + self.high) / 2, (self.high - self.low) / math.sqrt(12)

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return rng.uniform(self.low, self.high, n)

    def log_pdf(self, x: Formula) -> Formula:
        return -sp.log(self.high - self.low)


class Normal(Continuous):
    family: Literal["normal"] = "normal"
    mean: Real
    sd: Positive

    @property
    def support(self) -> tuple[float, float]:
        return -math.inf, math.inf

    @property
    def moments(self) -> tuple[float, float]:
        return self.mean, self.sd

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return rng.normal(self.mean, self.sd, n)

    def log_pdf(self, x: Formula) -> Formula:
        return _normal_log_pdf(x, self.mean, self.sd)


class HalfNormal(Continuous):
    """The absolute value of a normal with mean 0 and this `sd`."""

    family: Literal["half_normal"] = "half_normal"
    sd: Positive

    @property
    def moments(self) -> tuple[float, float]:
        return self.sd * math.sqrt(2 / math.pi), self.sd * math.sqrt(1 - 2 / math.pi)

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return np.abs(rng.normal(0, self.sd, n))

    def log_pdf(self, x: Formula) -> Formula:
        return _normal_log_pdf(x, 0, self.sd) + sp.log(2)


class Lognormal(Continuous):
    family: Literal["lognormal"] = "lognormal"
    meanlog: Real
    sdlog: Positive

    @property
    def moments(self) -> tuple[float, float]:
        with np.errstate(over="ignore"):
            mean = np.exp(self.meanlog + self.sdlog**2 / 2)
            return float(mean), float(mean * np.sqrt(np.expm1(self.sdlog**2)))

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return rng.lognormal(self.meanlog, self.sdlog, n)

    def log_pdf(self, x: Formula) -> Formula:
        return _normal_log_pdf(sp.log(x), self.meanlog, self.sdlog) - sp.log(x)


class Gamma(Continuous):
    """Mean `shape / rate`."""

    family: Literal["gamma"] = "gamma"
    shape: Positive
    rate: Positive

    @property
    def moments(self) -> tuple[float, float]:
        return self.shape / self.rate, math.sqrt(self.shape) / self.rate

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return rng.gamma(self.shape, 1 / self.rate, n)

    def log_pdf(self, x: Formula) -> Formula:
        constant = self.shape * sp.log(self.rate) - sp.loggamma(self.shape)
        return constant + (self.shape - 1) * sp.log(x) - self.rate * x


class ExponentialTime(Continuous):
    """Mean `1 / rate`."""

    family: Literal["exponential"] = "exponential"
    rate: Positive

    @property
    def moments(self) -> tuple[float, float]:
        return 1 / self.rate, 1 / self.rate

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return rng.exponential(1 / self.rate, n)

    def log_pdf(self, x: Formula) -> Formula:
        return sp.log(self.rate) - self.rate * x


def _normal_log_pdf(x: Formula, mean: Formula, sd: Formula) -> Formula:
    return -(((x - mean) / sd) ** 2) / 2 - sp.log(sd * sp.sqrt(2 * sp.pi))


def check_time(law: Distribution) -> Distribution:
    """Refuse a law that cannot be that of a positive time."""
    low, high = law.support
    if low < 0 or high <= 0 or isinstance(law, Bernoulli | Switch):
        raise ValueError(f"must give positive times, which this {law.family} law does not")
    return law
