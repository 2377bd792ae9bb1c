"""The joint prior of a model's parameters: the user's where given, else a unit-free default."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy as sp

from .base import Model
from .distributions import Normal
from .errors import InputError, suggestion
from .scales import REFERENCE_TIME, Reference, scales
from .symbols import Floats, Formula, compute

_DRAW: Formula = sp.Symbol("standardised draw", real=True)


def _default(model: Model, name: str) -> Normal:
    """The law of the parameter's standardised value."""
    parameter = model.parameters[name]
    if "parameters" in parameter.path:
        raise InputError(f"{name} belongs to a custom family, so it needs an entry in [priors]")
    return Normal(mean=0, sd=parameter.domain.spread)


@lru_cache(maxsize=64)
def log_prior(model: Model, names: tuple[str, ...]) -> Formula:
    """The log density of these parameters, in their symbols and those of a `Reference`."""
    for name in model.priors:
        if name not in model.parameters:
            known = suggestion(name, model.parameters)
            raise InputError(f"priors.{name}: no such parameter; {known}")
    total: Formula = sp.S.Zero
    for name in names:
        scale = scales(model)[name]
        if name in model.priors:
            total += model.priors[name].log_pdf(scale.symbol)
        else:
            z = scale.standardised
            total += _default(model, name).log_pdf(z) - sp.expand_mul(scale.log_slope(z))
    return total


@dataclass(frozen=True)
class Prior:
    """A model's prior against one reference. Only the model's structure and [priors] matter."""

    model: Model
    reference: Reference

    def draw(
        self, rng: np.random.Generator, n: int, fixed: Mapping[str, float] | None = None
    ) -> dict[str, Floats]:
        """n draws of every parameter."""
        drawn = {name: np.full(n, value) for name, value in (fixed or {}).items()}
        by_name = scales(self.model)
        for name in sorted(
            by_name.keys() - drawn.keys(), key=lambda x: (by_name[x].offset != 0, x)
        ):
            if name in self.model.priors:
                drawn[name] = self.model.priors[name].draw(rng, n)
            else:
                z = {_DRAW.name: _default(self.model, name).draw(rng, n)}
                drawn[name] = compute(
                    by_name[name].natural(_DRAW), self.reference.values | drawn | z
                )
        return {name: drawn[name] for name in by_name}

    def describe(self, names: Collection[str] | None = None) -> dict[str, str]:
        """Each parameter's prior in words."""
        return {name: self._describe(name) for name in names or self.model.parameters}

    def _describe(self, name: str) -> str:
        if name in self.model.priors:
            law = self.model.priors[name].to_mapping()
            family = law.pop("family")
            return f"{family}({', '.join(f'{key} {value:g}' for key, value in law.items())})"
        scale = scales(self.model)[name]
        sd = _default(self.model, name).sd / float(compute(scale.factor, self.reference.values))
        if scale.offset.has(REFERENCE_TIME):
            of = f" on the log cumulative at t = {self.reference.time:.4g} and mean covariates"
        elif scale.offset != 0:
            of = " on its log at the mean covariates"
        else:
            of = " on its logit" if scale.high < np.inf else " on its log" if scale.low == 0 else ""
        return f"normal(mean 0, sd {sd:.3g}){of}"
