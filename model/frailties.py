"""Frailty laws. Each is defined by its density, and built-in ones draw by NumPy's own samplers."""

import math
from typing import Annotated, Literal, Self

import numpy as np
import sympy as sp
from pydantic import Field, model_validator

from .domains import Domain, Real
from .expressions import user_formula
from .spec import Choice, Named, dotted
from .symbols import FRAILTY, Floats, Formula, compute

Variance = Annotated[float, Domain(low=0, includes_low=True, typical=(0, 2), spread=1.5)]


class Frailty(Choice):
    """The law of the unobserved multiplier w that a subject keeps for life."""

    family: str

    @property
    def degenerate(self) -> bool:
        """Whether w is always 1."""
        return False

    def pdf(self, w: Formula) -> Formula:
        """The density at w."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, n: int) -> Floats | None:
        """n frailties, drawn without use of `pdf`; None if the law has no sampler of its own."""
        return None


class UnitMeanFrailty(Frailty):
    """A law with mean 1 that its variance fixes. Variance 0 means no frailty."""

    variance: Variance

    @property
    def degenerate(self) -> bool:
        return self.variance == 0

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        # Below this variance every draw rounds to 1, and 1/variance may overflow.
        return np.ones(n) if self.variance < 1e-40 else self._draw(rng, n)

    def _draw(self, rng: np.random.Generator, n: int) -> Floats:
        raise NotImplementedError


class GammaFrailty(UnitMeanFrailty):
    """Gamma with shape and rate eta = 1/variance."""

    family: Literal["gamma"] = "gamma"

    def pdf(self, w: Formula) -> Formula:
        eta = 1 / self.variance
        return eta**eta * w ** (eta - 1) * sp.exp(-eta * w) / sp.gamma(eta)

    def _draw(self, rng: np.random.Generator, n: int) -> Floats:
        return rng.gamma(1 / self.variance, self.variance, n)


class LognormalFrailty(UnitMeanFrailty):
    """log w is normal, with variance s = log(1 + variance) and mean -s/2."""

    family: Literal["lognormal"] = "lognormal"

    def pdf(self, w: Formula) -> Formula:
        s: Formula = sp.log(1 + self.variance)
        return sp.exp(-((sp.log(w) + s / 2) ** 2) / (2 * s)) / (w * sp.sqrt(2 * sp.pi * s))

    def _draw(self, rng: np.random.Generator, n: int) -> Floats:
        s = math.log1p(self.variance)
        return rng.lognormal(-s / 2, math.sqrt(s), n)


class InverseGaussianFrailty(UnitMeanFrailty):
    """Inverse Gaussian with mean 1 and shape 1/variance."""

    family: Literal["inverse_gaussian"] = "inverse_gaussian"

    def pdf(self, w: Formula) -> Formula:
        exponent = -((w - 1) ** 2) / (2 * self.variance * w)
        return sp.exp(exponent) / sp.sqrt(2 * sp.pi * self.variance * w**3)

    def _draw(self, rng: np.random.Generator, n: int) -> Floats:
        return rng.wald(1.0, 1 / self.variance, n)


class CustomFrailty(Frailty):
    """The user's own law: a formula in `w` for its density on (0, inf), with any mean."""

    family: Literal["custom"] = "custom"
    density: str
    parameters: Named[Real] = Field(default_factory=dict)

    def pdf(self, w: Formula) -> Formula:
        return user_formula(self.density, FRAILTY, self.parameters).subs(FRAILTY, w)

    @model_validator(mode="after")
    def _is_a_density(self) -> Self:
        # A sinh map is fine near w = 1 and still reaches tails as heavy as w**-1.05.
        x, step = np.linspace(-9.5, 9.5, 38_001, retstep=True)
        w = np.exp(0.1 * np.sinh(x))
        values = {dotted(p.path): p.value for p in self.numbers()} | {FRAILTY.name: w}
        density = compute(self.symbolic().pdf(FRAILTY), values) + np.zeros_like(w)
        if (density < 0).any():
            raise ValueError(f"the density is negative at w = {w[np.argmax(density < 0)]:.3g}")
        # Far in a tail, a power may overflow where the exponential beside it is already 0.
        density = np.where(np.isfinite(density), density, 0)
        mass = float(np.sum(density * w * 0.1 * np.cosh(x)) * step)
        if not abs(mass - 1) < 1e-9:
            raise ValueError(f"the density must integrate to 1 over w > 0, not to {mass:.12g}")
        return self


NO_FRAILTY = GammaFrailty(variance=0)
