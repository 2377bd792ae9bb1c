"""Derivatives of generated formulas, by the chain rule run backwards."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ..model.symbols import Floats, Formula, compute_all

Values: TypeAlias = Mapping[str, Floats]
"""For each parameter, a batch of values."""
Gradient: TypeAlias = dict[str, Floats]


def stacked(formulas: tuple[Formula, ...], values: Mapping[str, ArrayLike], size: int) -> Floats:
    """A row for each member of the batch and a column for each formula."""
    out = np.empty((size, len(formulas)))
    for column, result in enumerate(compute_all(formulas, values)):
        out[:, column] = result
    return out


@lru_cache(maxsize=512)
def _weighted_derivatives(
    formulas: tuple[Formula, ...], names: frozenset[str]
) -> tuple[list[str], tuple[Formula, ...]]:
    total = sp.Add(*(sp.Symbol(f"weight {k}") * formula for k, formula in enumerate(formulas)))
    symbols: list[Formula] = sorted(total.free_symbols, key=str)
    symbols = [symbol for symbol in symbols if symbol.name in names]
    return [symbol.name for symbol in symbols], tuple(sp.diff(total, x) for x in symbols)


def derivatives(
    formulas: tuple[Formula, ...],
    values: Mapping[str, ArrayLike],
    weights: Sequence[ArrayLike] | Floats,
    by: Iterable[str],
) -> Gradient:
    """The derivatives of sum(weights * formulas), cell by cell, by those names that it holds."""
    names, slopes = _weighted_derivatives(formulas, frozenset(by))
    given = {**values, **{f"weight {k}": weight for k, weight in enumerate(weights)}}
    return dict(zip(names, compute_all(slopes, given), strict=True))


def pull_back(
    formulas: tuple[Formula, ...],
    values: Mapping[str, ArrayLike],
    weights: Sequence[ArrayLike] | Floats,
    gradient: Gradient,
) -> None:
    """Add the `derivatives` to the entries that `gradient` has, summed over any second axis."""
    for name, part in derivatives(formulas, values, weights, gradient).items():
        gradient[name] += part.sum(axis=1) if part.ndim == 2 else part


def hoisted(formula: Formula, among: set[Formula]) -> tuple[Formula, dict[Formula, Formula]]:
    """The formula with a symbol for each part that holds only symbols `among` these, and the parts.

    Such factors of a product make one part, and so do such terms of a sum.
    """
    symbols: dict[Formula, Formula] = {}

    def is_part(x: Formula) -> bool:
        return isinstance(x, sp.Expr) and bool(x.free_symbols) and x.free_symbols <= among

    def hoist(x: Formula) -> Formula:
        if is_part(x):
            return symbols.setdefault(x, sp.Symbol(f"part {len(symbols)}", real=True))
        if (x.is_Add or x.is_Mul) and any(map(is_part, x.args)):
            inner, outer = sp.sift(x.args, lambda y: y.free_symbols <= among, binary=True)
            return x.func(hoist(x.func(*inner)), *map(hoist, outer))
        return x.func(*map(hoist, x.args)) if x.args else x

    return hoist(formula), {symbol: part for part, symbol in symbols.items()}


def crossed(values: Values) -> dict[str, Floats]:
    """The batch as columns, to broadcast against rows of data."""
    return {name: value[:, None] for name, value in values.items()}
