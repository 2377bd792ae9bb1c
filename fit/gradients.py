"""Derivatives of generated formulas, by the chain rule run backwards."""

from collections.abc import Mapping, Sequence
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


def pull_back(
    formulas: tuple[Formula, ...],
    values: Mapping[str, ArrayLike],
    weights: Sequence[ArrayLike] | Floats,
    gradient: Gradient,
) -> None:
    """Add the derivatives of sum(weights * formulas) to the entries that `gradient` has.

    A second axis, over rows of data, is summed.
    """
    names, derivatives = _weighted_derivatives(formulas, frozenset(gradient))
    given = {**values, **{f"weight {k}": weight for k, weight in enumerate(weights)}}
    for name, part in zip(names, compute_all(derivatives, given), strict=True):
        gradient[name] += part.sum(axis=1) if part.ndim == 2 else part
