"""Parameters on a scale that is unbounded and free of the units of time, cost and covariates.

Default priors are normal on this scale, and optimisers and samplers move on it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import Self, TypeAlias

import sympy as sp

from .base import Model
from .baselines import Baseline
from .errors import InputError
from .kinds.gmpp import Spending
from .spec import Parameter, dotted
from .symbols import Formula
from .tables import Outcome

REFERENCE_TIME: Formula = sp.Symbol("reference time", positive=True)
REFERENCE_COST: Formula = sp.Symbol("reference cost", positive=True)
_BASELINES = frozenset({"baseline", "sites", "promotion"})

Strata: TypeAlias = tuple[str, ...]
"""The labels of the groups that each have their own baselines."""


@dataclass(frozen=True)
class Reference:
    """A typical length of follow-up, and each covariate's mean and standard deviation."""

    time: float
    covariates: Mapping[str, tuple[float, float]]
    cost: float = 1.0
    """A subject's typical total, for cost data."""

    @classmethod
    def of_design(cls, model: Model) -> Self:
        """The reference that is known before any data are seen."""
        design = model.design
        ends = [design.horizon, design.dropout and design.dropout.moments[0]]
        ends.append(design.visits[-1] if design.visits else None)
        if not any(ends):
            raise InputError("[design] needs a horizon or a dropout law, to set the time scale")
        moments = {name: law.moments for name, law in design.covariates.items()}
        if flat := [name for name in model.covariates if not moments.get(name, (0, 0))[1] > 0]:
            raise InputError(f"design.covariates must give {', '.join(flat)} a law that varies")
        return cls(min(end for end in ends if end), moments)

    @property
    def values(self) -> dict[str, float]:
        """The numbers for the symbols that `Scale` formulas hold."""
        values = {REFERENCE_TIME.name: self.time, REFERENCE_COST.name: self.cost}
        for name, (mean, sd) in self.covariates.items():
            values |= {_mean(name).name: mean, _sd(name).name: sd}
        return values


def _mean(covariate: str) -> Formula:
    return sp.Symbol(f"reference mean {covariate}", real=True)


def _sd(covariate: str) -> Formula:
    return sp.Symbol(f"reference sd {covariate}", positive=True)


@dataclass(frozen=True)
class Scale:
    """The map z = (unbounded(parameter) + offset) * factor.

    `unbounded` is the identity, a log or a logit, as the limits require. An offset may hold other
    parameters, but only ones that have no offset themselves.
    """

    symbol: Formula
    low: float
    high: float
    offset: Formula = sp.S.Zero
    factor: Formula = sp.S.One

    @property
    def standardised(self) -> Formula:
        value = self.symbol
        if self.high < math.inf:
            value = sp.log(value - self.low) - sp.log(self.high - value)
        elif self.low > -math.inf:
            value = sp.log(value - self.low if self.low else value)
        return (value + self.offset) * self.factor

    def natural(self, z: Formula) -> Formula:
        value = z / self.factor - self.offset
        if self.high < math.inf:
            return self.low + (self.high - self.low) / (1 + sp.exp(-value))
        if self.low > -math.inf:
            return self.low + sp.exp(value) if self.low else sp.exp(value)
        return value

    def log_slope(self, z: Formula) -> Formula:
        """The log of d natural / d z."""
        value, slope = z / self.factor - self.offset, -sp.log(abs(self.factor))
        if self.high < math.inf:
            return slope + math.log(self.high - self.low) - 2 * sp.log(2 * sp.cosh(value / 2))
        return slope + value if self.low > -math.inf else slope


@lru_cache(maxsize=64)
def parameters_of(model: Model, strata: Strata = ()) -> dict[str, Parameter]:
    """The parameters by name. A baseline's have a copy, `name[stratum]`, for each stratum."""
    found = {}
    for name, parameter in model.parameters.items():
        copied = strata and not _BASELINES.isdisjoint(parameter.path[1:2])
        found |= dict.fromkeys([f"{name}[{x}]" for x in strata] if copied else [name], parameter)
    return found


def stratum_symbols(model: Model, stratum: str) -> dict[Formula, Formula]:
    """For the symbol of each baseline parameter, that of its copy in this stratum."""
    return {
        parameter.domain.symbol(dotted(parameter.path)): parameter.domain.symbol(name)
        for name, parameter in parameters_of(model, (stratum,)).items()
        if name != dotted(parameter.path)
    }


@lru_cache(maxsize=64)
def scales(model: Model, strata: Strata = ()) -> dict[str, Scale]:
    """Each parameter's scale.

    An effect is measured per standard deviation of its covariate. A baseline's level, such as a
    Weibull rate, becomes the log cumulative at the reference time and the mean covariates.
    """
    if strata:
        found = dict(scales(model))
        for stratum in strata:
            own = stratum_symbols(model, stratum)
            for symbol, copy in own.items():
                common = found[symbol.name]
                found[copy.name] = replace(common, symbol=copy, offset=common.offset.xreplace(own))
        return {name: found[name] for name in parameters_of(model, strata)}
    offsets: dict[Formula, Formula] = {}
    factors: dict[Formula, Formula] = {}
    recurrent_score = 0
    held = (x.values() if isinstance(x, Mapping) else [x] for _, x in model.symbolic())
    for table in chain.from_iterable(held):
        if not isinstance(table, Outcome):
            continue
        score = sum(effect * _mean(name) for name, effect in table.effects.items())
        factors |= {effect: _sd(name) for name, effect in table.effects.items()}
        shifts: dict[str, Formula] = {
            "baseline": score,
            "sites": score,
            "ratio": score - recurrent_score,
        }
        recurrent_score = score
        time = REFERENCE_TIME
        if getattr(table, "regression", None) == "accelerated":
            time, shifts = time * sp.exp(-score), {}
        if isinstance(table, Spending):
            shifts["baseline"] -= sp.log(REFERENCE_COST)
            shifts["precision"] = sp.log(REFERENCE_COST)
        for key, part in table:
            if isinstance(part, Baseline):
                for symbol, unit in part.units(time, sp.S.Zero + shifts.get(key, 0)).items():
                    offsets[symbol], factors[symbol] = sp.expand_log(unit.offset), unit.factor
            elif key in shifts:
                offsets[part] = sp.S.Zero + shifts[key]
    found = {}
    for name, (_, domain, _) in model.parameters.items():
        symbol = domain.symbol(name)
        offset, factor = offsets.get(symbol, sp.S.Zero), factors.get(symbol, sp.S.One)
        found[name] = Scale(symbol, domain.low, domain.high, offset, factor)
    return found
