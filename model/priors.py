"""The joint prior of a model's parameters: the user's where given, else a unit-free default."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from .base import Model
from .distributions import Normal
from .errors import InputError, suggestion
from .scales import REFERENCE_COST, REFERENCE_TIME, Reference, Strata, parameters_of, scales
from .spec import Parameter, dotted
from .symbols import Floats, Formula, compute

_DRAW: Formula = sp.Symbol("standardised draw", real=True)
_LEVELS = {"gamma": "log(t / mean lifetime)", "gompertz": "log(rate * t)"}
"""What the prior of a rate is on, where that is not the cumulative."""


def _default(parameter: Parameter) -> Normal:
    """The law of the parameter's standardised value."""
    if "parameters" in parameter.path:
        name = dotted(parameter.path)
        raise InputError(f"{name} belongs to a custom family, so it needs an entry in [priors]")
    return Normal(mean=0, sd=parameter.domain.spread)


def check_names(model: Model) -> None:
    """Refuse a prior on an effect that the formula turned out not to have."""
    for name in model.priors:
        if name not in model.parameters:
            known = suggestion(name, model.parameters)
            raise InputError(f"priors.{name}: no such parameter; {known}")


@lru_cache(maxsize=64)
def log_prior(model: Model, names: tuple[str, ...], strata: Strata = ()) -> Formula:
    """The log density of these parameters, in their symbols and those of a `Reference`."""
    check_names(model)
    total: Formula = sp.S.Zero
    for name in names:
        scale, parameter = scales(model, strata)[name], parameters_of(model, strata)[name]
        if own := model.priors.get(dotted(parameter.path)):
            total += own.log_pdf(scale.symbol)
        else:
            z = scale.standardised
            total += _default(parameter).log_pdf(z) - sp.expand_mul(scale.log_slope(z))
    return total


@dataclass(frozen=True)
class Prior:
    """A model's prior against one reference. Only the model's structure and [priors] matter."""

    model: Model
    reference: Reference
    strata: Strata = ()
    """Each stratum's copy of a parameter has that parameter's prior, independently."""

    def draw(
        self, rng: np.random.Generator, n: int, fixed: Mapping[str, float] | None = None
    ) -> dict[str, Floats]:
        """n draws of every parameter."""
        drawn = {name: np.full(n, value) for name, value in (fixed or {}).items()}
        by_name = scales(self.model, self.strata)
        last = {name: x.offset != 0 or x.factor.has(REFERENCE_TIME) for name, x in by_name.items()}
        for name in sorted(by_name.keys() - drawn.keys(), key=lambda x: (last[x], x)):
            parameter = self._parameters[name]
            if own := self.model.priors.get(dotted(parameter.path)):
                drawn[name] = own.draw(rng, n)
            else:
                z = {_DRAW.name: _default(parameter).draw(rng, n)}
                drawn[name] = compute(
                    by_name[name].natural(_DRAW), self.reference.values | drawn | z
                )
        return {name: drawn[name] for name in by_name}

    def describe(self, names: Collection[str] | None = None) -> dict[str, str]:
        """Each parameter's prior in words."""
        return {name: self._describe(name) for name in names or self._parameters}

    @property
    def _parameters(self) -> dict[str, Parameter]:
        return parameters_of(self.model, self.strata)

    def _family_of(self, parameter: Parameter) -> str:
        table: Any = self.model.to_mapping()
        for key in parameter.path[:-1]:
            table = table[key]
        return table.get("family", "") if isinstance(table, dict) else ""

    def _describe(self, name: str) -> str:
        parameter = self._parameters[name]
        if own := self.model.priors.get(dotted(parameter.path)):
            law = own.to_mapping()
            family = law.pop("family")
            return f"{family}({', '.join(f'{key} {value:g}' for key, value in law.items())})"
        scale = scales(self.model, self.strata)[name]
        no_effects = dict.fromkeys(self._parameters, 0.0) | self.reference.values
        sd = _default(parameter).sd / abs(float(compute(scale.factor, no_effects)))
        if scale.factor == -1:
            of = f" on the log of this time over {self.reference.time:.4g}"
        elif scale.offset.has(REFERENCE_TIME):
            level = _LEVELS.get(self._family_of(parameter), "the log cumulative")
            of = f" on {level} at t = {self.reference.time:.4g} and mean covariates"
        elif scale.offset.free_symbols - {REFERENCE_COST}:
            of = " on its log at the mean covariates"
        else:
            of = " on its logit" if scale.high < np.inf else " on its log" if scale.low == 0 else ""
        if "components" in parameter.path and scale.offset.has(REFERENCE_TIME):
            of += ", with that time quartered for each later component of the mixture"
        if scale.offset.has(REFERENCE_COST):
            of += f", with costs in units of {self.reference.cost:.4g}"
        return f"normal(mean 0, sd {sd:.3g}){of}"
