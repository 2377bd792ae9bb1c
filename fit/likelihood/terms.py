"""One formula over many rows of data and a batch of parameter values."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from ...model.symbols import TIME, Floats, Formula, compute, compute_all
from ..gradients import Gradient, Values, crossed, derivatives, hoisted, pull_back, stacked
from .integrals import Cumulative
from .tables import tabulated


class _Parts(NamedTuple):
    """A formula as sum(coefficients * bases) + rest, where bases hold data alone."""

    coefficients: tuple[Formula, ...]
    bases: tuple[Formula, ...]
    rest: Formula
    hoisted: Mapping[str, Formula]
    """The parts of `rest` that hold data alone, under the names that stand for them there."""


@lru_cache(maxsize=256)
def _separate(formula: Formula, columns: frozenset[str]) -> _Parts:
    data = {symbol for symbol in formula.free_symbols if symbol.name in columns}
    linear: dict[Formula, Formula] = {}
    rest: Formula = sp.S.Zero
    for term in _summands(formula, data):
        coefficient, basis = term.as_independent(*data, as_Add=False) if data else (term, sp.S.One)
        if basis.free_symbols <= data:
            linear[basis] = linear.get(basis, 0) + coefficient
        else:
            rest += term
    rest, parts = hoisted(tabulated(rest, data), data)
    return _Parts(
        tuple(linear.values()), tuple(linear), rest, {s.name: x for s, x in parts.items()}
    )


def _summands(formula: Formula, data: set[Formula]) -> list[Formula]:
    """The terms of a sum, with a choice that the data make written as indicators."""
    found = []
    for term in sp.Add.make_args(formula):
        choice: Formula = sp.piecewise_fold(term)
        if choice.is_Piecewise and all(test.free_symbols <= data for _, test in choice.args):
            for at, (value, _) in enumerate(choice.args):
                on = sp.Piecewise(*((int(k == at), x.cond) for k, x in enumerate(choice.args)))
                found += [on * part for part in sp.Add.make_args(sp.expand_log(value))]
        else:
            found.append(term)
    return found


class Terms:
    """A formula at fixed rows of data.

    What is linear in functions of the data, as the log of a Weibull rate is, costs one matrix
    product, and its sum over the rows costs nothing.
    """

    def __init__(self, formula: Formula, columns: Mapping[str, Floats], rows: int) -> None:
        parts = _separate(formula, frozenset(columns))
        self.rows, self._coefficients, self._rest = rows, parts.coefficients, parts.rest
        self._bases = np.ascontiguousarray(stacked(parts.bases, columns, rows).T)
        self._sums = self._bases.sum(axis=1)
        self._unused = np.flatnonzero(~self._bases.any(axis=1))
        found = compute_all(tuple(parts.hoisted.values()), columns)
        self._columns = dict(zip(parts.hoisted, found, strict=True))
        self._same = None
        if len(found) == 1:  # often the count, which has few values however many rows there are
            distinct, same = np.unique(found[0], return_inverse=True)
            if len(distinct) < rows / 2:
                self._columns = dict.fromkeys(parts.hoisted, distinct)
                self._same, self._repeats = same, np.bincount(same).astype(float)

    @property
    def is_linear(self) -> bool:
        return self._rest == 0

    def at(self, values: Values, size: int) -> Floats:
        """The formula, as (batch, row)."""
        linear = self._factors(values, size) @ self._bases
        if not self.is_linear:
            rest = compute(self._rest, self._crossed(values))
            linear += rest if self._same is None else rest.take(self._same, axis=-1)
        return linear

    def total(self, values: Values, size: int) -> Floats:
        """The sum over the rows."""
        if self.is_linear:
            return self._factors(values, size) @ self._sums
        if self._same is not None:
            rest = compute(self._rest, self._crossed(values))
            return self._factors(values, size) @ self._sums + rest @ self._repeats
        return self.at(values, size).sum(axis=1)

    def pull_back(self, values: Values, weights: Floats | None, gradient: Gradient) -> None:
        """Add the gradient of the sum over rows, weighted by (batch, row) `weights` if given."""
        sums = self._sums if weights is None else self._bases @ weights.T
        pull_back(self._coefficients, values, sums, gradient)
        if not self.is_linear:
            each = np.ones((1, self.rows)) if weights is None else weights
            if self._same is not None:
                each = np.array([np.bincount(self._same, x) for x in each])
            pull_back((self._rest,), self._crossed(values), [each], gradient)

    def _factors(self, values: Values, size: int) -> Floats:
        # A piece with no events may have rate 0, whose log must not meet its column of zeros.
        factors = stacked(self._coefficients, values, size)
        if len(self._unused):
            factors[:, self._unused] = 0
        return factors

    def _crossed(self, values: Values) -> dict[str, Floats]:
        return crossed(values) | self._columns


@lru_cache(maxsize=64)
def _named_integrals(formula: Formula) -> tuple[Formula, Formula, dict[str, Formula]]:
    """The terms free of integrals, the others with a name for each integral, and those rates."""
    integrals = sorted(formula.atoms(sp.Integral), key=str)
    symbols = {x: sp.Symbol(f"integral {k}", positive=True) for k, x in enumerate(integrals)}
    plain, outer = formula.xreplace(symbols).as_independent(*symbols.values(), as_Add=True)
    rates = {y.name: x.function.xreplace({x.variables[0]: TIME}) for x, y in symbols.items()}
    return plain, outer, rates


class IntegratedTerms(Terms):
    """For a formula that holds integrals from 0 to t, of rates that jump only at `breaks`."""

    def __init__(
        self, formula: Formula, columns: Mapping[str, Floats], rows: int, breaks: tuple[float, ...]
    ) -> None:
        plain, self._outer, rates = _named_integrals(formula)
        super().__init__(plain, columns, rows)
        self._data = dict(columns)
        self._integrals = {k: Cumulative(x, columns[TIME.name], breaks) for k, x in rates.items()}

    def at(self, values: Values, size: int) -> Floats:
        return super().at(values, size) + compute(self._outer, self._given(values, size))

    def total(self, values: Values, size: int) -> Floats:
        return self.at(values, size).sum(axis=1)

    def pull_back(self, values: Values, weights: Floats | None, gradient: Gradient) -> None:
        super().pull_back(values, weights, gradient)
        size = len(next(iter(values.values())))
        each = np.ones((size, self.rows)) if weights is None else weights
        names = [*gradient, *self._integrals]
        for name, x in derivatives(
            (self._outer,), self._given(values, size), [each], names
        ).items():
            if name in self._integrals:
                self._integrals[name].pull_back(values, x, gradient)
            else:
                gradient[name] += x.sum(axis=1)

    def _given(self, values: Values, size: int) -> dict[str, Floats]:
        integrals = {name: x.at(values, size) for name, x in self._integrals.items()}
        return crossed(values) | self._data | integrals
