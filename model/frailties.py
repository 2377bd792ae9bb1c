"""Frailty laws. Each is defined once, by its density, its atoms or its Laplace transform.

Built-in ones are drawn by samplers that make no use of that definition.
"""

import math
from functools import lru_cache
from typing import Annotated, Literal, Self

import numpy as np
import sympy as sp
from pydantic import Field, model_validator

from .domains import Domain, Real
from .expressions import user_formula
from .power_laws import PowerDensity, draw_power, draw_stable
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

    @property
    def may_be_zero(self) -> bool:
        return False

    def pdf(self, w: Formula) -> Formula:
        """The density at w. It may hold `DiracDelta` atoms, or be a `PowerDensity`."""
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


class PowerVarianceFrailty(UnitMeanFrailty):
    """Tweedie's law, with -psi'(u) / psi(u) = (1 + variance (power - 1) u)**(-1 / (power - 1)).

    Power 2 is gamma and 3 inverse Gaussian. Under 2 it is compound Poisson, and w may be 0.
    """

    family: Literal["power_variance"] = "power_variance"
    power: Annotated[float, Domain(low=1, typical=(1.3, 4), spread=1)]

    @property
    def may_be_zero(self) -> bool:
        return self.power < 2 and self.variance > 0

    def pdf(self, w: Formula) -> Formula:
        return PowerDensity(w, 1 / (self.power - 1), 1, 1, self.variance * (self.power - 1))

    def _draw(self, rng: np.random.Generator, n: int) -> Floats:
        return draw_power(rng, 1 / (self.power - 1), self.variance, n)


class CompoundPoissonFrailty(PowerVarianceFrailty):
    """The power variance laws that leave some subjects immune, to which a fit then keeps."""

    family: Literal["compound_poisson"] = "compound_poisson"
    power: Annotated[float, Domain(1, 2, typical=(1.2, 1.8), spread=1.5)]


class PositiveStableFrailty(Frailty):
    """psi(u) = exp(-u**(1 - tau)), where tau is Kendall's. The mean is infinite unless tau is 0."""

    family: Literal["positive_stable"] = "positive_stable"
    tau: Annotated[float, Domain(0, 1, includes_low=True, typical=(0, 0.5), spread=1.5)]

    def pdf(self, w: Formula) -> Formula:
        return PowerDensity(w, self.tau, 1 - self.tau, 0, 1)

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return np.exp(np.clip(draw_stable(rng, self.tau, n), -700, 700))


class TwoPointFrailty(Frailty):
    """Mean 1, with a `share` of subjects exp(`log_ratio`) times as frail as the others."""

    family: Literal["two_point"] = "two_point"
    share: Annotated[float, Domain(0, 1, typical=(0.1, 0.9), spread=1.5)]
    log_ratio: Annotated[float, Domain(low=0, includes_low=True, typical=(0, 2.5), spread=1)]

    def pdf(self, w: Formula) -> Formula:
        ratio: Formula = sp.exp(self.log_ratio)
        low = 1 / (1 - self.share + self.share * ratio)
        frail, hardy = (sp.DiracDelta(w - place) for place in (ratio * low, low))
        return sp.Add(sp.Mul(self.share, frail), sp.Mul(1 - self.share, hardy))

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        hardy = math.exp(-self.log_ratio)
        return np.where(rng.random(n) < self.share, 1, hardy) / (hardy + self.share * (1 - hardy))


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
        with np.errstate(over="ignore"):
            mass = float(np.sum(density * w * 0.1 * np.cosh(x)) * step)
        if not abs(mass - 1) < 1e-9:
            raise ValueError(f"the density must integrate to 1 over w > 0, not to {mass:.12g}")
        return self


NO_FRAILTY = GammaFrailty(variance=0)


@lru_cache(maxsize=256)
def atoms_of(density: Formula | None) -> tuple[tuple[Formula, Formula], ...]:
    """The place and the mass of each term `mass * DiracDelta(w - place)` of a density."""
    if density is None:
        return ()
    found, mark = [], sp.Dummy()
    for spike in sorted(density.atoms(sp.DiracDelta), key=str):
        place = spike.args[0].xreplace({FRAILTY: sp.S.Zero}) / -sp.diff(spike.args[0], FRAILTY)
        found.append((place, sp.diff(density.xreplace({spike: mark}), mark)))
    return tuple(found)


def power_form(density: Formula | None) -> tuple[Formula, ...] | None:
    """The decay, level, base and spread of a law that is known by its Laplace transform."""
    return density.args[1:] if density is not None and density.func == PowerDensity else None
