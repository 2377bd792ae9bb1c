"""The unbounded, unit-free coordinates in which optimisers and samplers move."""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import sympy as sp

from ..model.scales import Scale, scales
from ..model.symbols import Floats, Formula
from .gradients import Gradient, Values, pull_back, stacked
from .problem import Problem


@lru_cache(maxsize=64)
def _maps(free: tuple[Scale, ...]) -> tuple[Formula, ...]:
    """The parameters as formulas in the coordinates, and last the log Jacobian."""
    z = [sp.Symbol(f"z {k}", real=True) for k in range(len(free))]
    natural = {scale.symbol: scale.natural(x) for scale, x in zip(free, z, strict=True)}
    log_jacobian = sp.Add(*(scale.log_slope(x) for scale, x in zip(free, z, strict=True)))
    return tuple(formula.xreplace(natural) for formula in (*natural.values(), log_jacobian))


class Coordinates:
    """A column for each parameter to estimate. `limits` narrows where a parameter may lie."""

    def __init__(
        self, problem: Problem, limits: Mapping[str, tuple[float, float]] | None = None
    ) -> None:
        self.names, self._problem = problem.names, problem
        free = {name: scales(problem.model)[name] for name in self.names}
        for name, (low, high) in (limits or {}).items():
            if name in free and (low, high) != (free[name].low, free[name].high):
                free[name] = Scale(free[name].symbol, low, high)
        self.scales = free
        self._maps = _maps(tuple(free.values()))
        self._constants = problem.reference.values | problem.held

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

    def start(self) -> Floats:
        """A first guess from the crude rates. Only a custom family's own values are used."""
        table, parameters = self._problem.table, self._problem.model.parameters
        events, deaths = table.counts.sum() + 0.5, table.died.sum() + 0.5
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
