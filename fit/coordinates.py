"""The unbounded, unit-free coordinates in which optimisers and samplers move."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
import sympy as sp

from ..events import EventTable
from ..model.scales import REFERENCE_TIME, Scale, scales
from ..model.spec import dotted
from ..model.symbols import Floats, Formula, exact
from .gradients import Gradient, Values, pull_back, stacked
from .problem import ALPHA, Problem

_PIVOT: Formula = sp.Symbol("pivot time", positive=True)


def _pivot(table: EventTable, prior_time: float) -> float:
    """The time at which the level of events is least tied to their shape.

    It is the geometric mean of exit times, weighted by events. The prior counts as one event.
    """
    counts, exits = table.counts[table.counts > 0], table.exit[table.counts > 0]
    return math.exp((counts @ np.log(exits) + math.log(prior_time)) / (counts.sum() + 1))


@lru_cache(maxsize=64)
def _maps(free: tuple[Scale, ...]) -> tuple[Formula, ...]:
    """The parameters as formulas in the coordinates, and last the log Jacobian."""
    z = [sp.Symbol(f"z {k}", real=True) for k in range(len(free))]
    natural = {scale.symbol: scale.natural(x) for scale, x in zip(free, z, strict=True)}
    log_jacobian = sp.Add(*(scale.log_slope(x) for scale, x in zip(free, z, strict=True)))
    return tuple(formula.xreplace(natural) for formula in (*natural.values(), log_jacobian))


class _Stretched(Scale):
    """For a real parameter whose order of magnitude is not known: far from 0, z is its log."""

    @property
    def standardised(self) -> Formula:
        return sp.asinh(self.symbol * self.factor)

    def natural(self, z: Formula) -> Formula:
        return sp.sinh(z) / self.factor

    def log_slope(self, z: Formula) -> Formula:
        return sp.log(sp.cosh(z) / self.factor)


class Coordinates:
    """A column for each parameter to estimate. `limits` narrows where a parameter may lie.

    With no prior to hold them, alpha and a custom family's parameters need to be `stretched`. That
    also straightens the ridge on which alpha grows as the variance vanishes.
    """

    def __init__(
        self,
        problem: Problem,
        limits: Mapping[str, tuple[float, float]] | None = None,
        stretched: bool = False,
        prior_time: float | None = None,
    ) -> None:
        self.names, self._problem = problem.names, problem
        usual = scales(problem.model, problem.strata)
        free = {name: usual[name] for name in self.names}
        for name, scale in free.items():
            value, _, path = problem.parameters[name]
            low, high = (limits or {}).get(dotted(path), (scale.low, scale.high))
            if (low, high) != (scale.low, scale.high):
                free[name] = Scale(scale.symbol, low, high)
            elif stretched and (name == ALPHA or "parameters" in path):
                size = 1 if name == ALPHA else abs(value) or 1
                free[name] = _Stretched(scale.symbol, low, high, factor=1 / exact(size))
            elif prior_time and path[0] == "recurrent":
                free[name] = replace(scale, offset=scale.offset.xreplace({REFERENCE_TIME: _PIVOT}))
        self.scales = free
        self._maps = _maps(tuple(free.values()))
        self._constants = problem.reference.values | problem.held
        if prior_time:
            self._constants[_PIVOT.name] = _pivot(problem.table, prior_time)

    def _given(self, z: Floats) -> dict[str, Floats | float]:
        return self._constants | {f"z {k}": column for k, column in enumerate(z.T)}

    def natural(self, z: Floats) -> tuple[dict[str, Floats], Floats]:
        """Every parameter's values at the rows of z, and the log Jacobian there."""
        *columns, log_jacobian = stacked(self._maps, self._given(z), len(z)).T
        held = {name: np.full(len(z), value) for name, value in self._problem.held.items()}
        return dict(zip(self.names, columns, strict=True)) | held, log_jacobian

    def standardised(self, values: Values) -> Floats:
        """The inverse of `natural`."""
        formulas = tuple(scale.standardised for scale in self.scales.values())
        return stacked(formulas, {**self._constants, **values}, len(values[self.names[0]]))

    def pull_back(self, z: Floats, gradient: Gradient, jacobian: float) -> Floats:
        """A gradient by parameter as one by coordinate, plus `jacobian` times the Jacobian's."""
        by_z: Gradient = {f"z {k}": np.zeros(len(z)) for k in range(len(self.names))}
        weights = [*(gradient[name] for name in self.names), jacobian]
        pull_back(self._maps, self._given(z), weights, by_z)
        return np.column_stack(list(by_z.values()))

    def jacobian(self, z: Floats) -> Floats:
        """At one point, the derivative of each parameter (row) by each coordinate (column)."""
        each: Gradient = dict(zip(self.names, list(np.eye(len(z))), strict=True))
        return self.pull_back(np.tile(z, (len(z), 1)), each, 0.0)

    def start(self) -> Floats:
        """A first guess from the crude rates. Only a custom family's own values are used."""
        table, parameters = self._problem.table, self._problem.parameters
        events, deaths = float(table.counts.sum()) + 0.5, float(table.died.sum()) + 0.5
        if table.amount_kind == "cost":  # the mean cost is the unit of these coordinates
            events = table.n_subjects
        levels: dict[tuple[str | int, ...], float] = {
            ("recurrent", "baseline"): events / table.n_subjects,
            ("recurrent", "sites"): 2 * events / table.n_subjects,
            ("terminal", "baseline"): deaths / table.n_subjects,
            ("terminal", "ratio"): deaths / events,
        }
        z = dict.fromkeys(self.names, 0.0)
        for name, scale in self.scales.items():
            value, _, path = parameters[name]
            if "parameters" in path and scale.low < value < scale.high:
                z[name] = float(scale.standardised.xreplace({scale.symbol: sp.Float(value)}))
            elif path[:2] in levels and (scale.offset != 0 or len(path) == 2):
                z[name] = math.log(levels[path[:2]])
        return np.array(list(z.values()))
