"""What is fixed about subjects before their paths begin: covariates, frailty and follow-up."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from ..model import CAR, Frailty, Model, Switch
from ..model.errors import InputError
from ..model.spec import dotted
from ..model.symbols import FRAILTY, Floats, compute
from .clusters import in_clusters
from .kernels import EARLIEST, Ints


@dataclass(frozen=True)
class Subjects:
    covariates: Mapping[str, Floats]
    switches: Mapping[str, Floats]
    """For each time-dependent covariate, the time at which it turns from 0 to 1."""
    frailty: Floats
    censoring: Floats
    """The end of follow-up for one who does not die; infinite if the design sets none."""

    @classmethod
    def draw(cls, model: Model, rng: np.random.Generator, n: int) -> Self:
        design = model.design
        covariates, switches = {}, {}
        for name, law in design.covariates.items():
            (switches if isinstance(law, Switch) else covariates)[name] = law.draw(rng, n)
        if not design.covariates:
            covariates = {name: np.zeros(n) for name in model.covariates}
        draw = partial(draw_frailty, model.frailty, rng)
        frailty = np.ones(n) if isinstance(model, CAR) else in_clusters(model, draw, rng, n)
        censoring = np.full(n, design.horizon or np.inf)
        if design.dropout:
            np.minimum(design.dropout.draw(rng, n), censoring, out=censoring)
            np.maximum(censoring, EARLIEST, out=censoring)
        if design.visits:
            made = np.searchsorted(design.visits, censoring, side="right")
            censoring = np.array([0, *design.visits])[made]
        return cls(covariates, switches, frailty, censoring)

    def __len__(self) -> int:
        return len(self.frailty)

    def take(self, who: Ints) -> "Subjects":
        covariates = {name: values[who] for name, values in self.covariates.items()}
        switches = {name: times[who] for name, times in self.switches.items()}
        return Subjects(covariates, switches, self.frailty[who], self.censoring[who])

    def score(self, effects: Mapping[str, float], after: Floats | float = 0.0) -> Floats:
        """exp(sum of effects * covariates), just after the given times."""
        total = np.zeros(len(self))
        for name, effect in effects.items():
            switch = self.switches.get(name)
            total += effect * (self.covariates[name] if switch is None else switch <= after)
        return np.exp(total, out=total)


def draw_frailty(law: Frailty, rng: np.random.Generator, n: int) -> Floats:
    drawn = law.draw(rng, n)
    return np.exp(_log_quantiles(law).ppf(rng.random(n))) if drawn is None else drawn


@lru_cache(maxsize=64)
def _log_quantiles(law: Frailty) -> Any:
    """The inverse cdf of log w, checked against a plain sum so that no mode is left out."""
    from scipy.integrate import cumulative_simpson
    from scipy.stats.sampling import NumericalInversePolynomial, UNURANError

    formula = law.symbolic().pdf(FRAILTY)
    values = {dotted(p.path): p.value for p in law.numbers()}

    def density(u: Any) -> Any:
        w = np.exp(u)
        value = compute(formula, values | {FRAILTY.name: w}) * w
        return np.where(np.isfinite(value), value, 0.0)

    x = np.linspace(-9.5, 9.5, 76_001)
    u = 0.1 * np.sinh(x)
    heights = density(u)
    cdf = cumulative_simpson(heights * 0.1 * np.cosh(x), x=x, initial=0)
    inside = np.flatnonzero(heights > 1e-16)
    grid = slice(inside[0], inside[-1], 20)
    try:
        sampler = NumericalInversePolynomial(
            SimpleNamespace(pdf=lambda at: float(density(at))),  # pyright: ignore[reportArgumentType]
            center=float(u[heights.argmax()]),
            domain=(float(u[inside[0]]), float(u[inside[-1]])),
            u_resolution=1e-11,
        )
        if np.abs(sampler.cdf(u[grid]) - cdf[grid]).max() < 1e-8:
            return sampler
    except UNURANError:
        pass
    raise InputError(
        "frailty.density cannot be inverted accurately, as happens when it all but vanishes "
        "between two modes"
    )
