"""Events whose likelihood, given the frailty, is not a power of it times an exponential."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...model.symbols import FRAILTY, Floats, Formula, compute, compute_all
from ..gradients import Gradient, Values, derivatives, hoisted
from .node_loops import add_by_unit
from .risk import Positions


class Rows(NamedTuple):
    formula: Formula
    columns: Mapping[str, Any]
    subject: Positions
    """In rising order."""


class Entangled:
    """The log-likelihood of a subject's events given w, as a sum of formulas over their rows.

    What is free of w is computed once for a row, so that only the rest is for each of its nodes.
    """

    def __init__(self, *sets: Rows) -> None:
        self._sets = sets

    def log(self, values: Values, subjects: Any, u: Floats) -> Floats:
        """As (batch, subject, node). Subject -1 has no rows."""
        total = np.zeros((len(u), len(subjects), u.shape[1]))
        for core, _, given, unit in self._gathered(values, subjects, u):
            add_by_unit(total, _whole(compute(core, given), u, unit), unit)
        return bounded(total)

    def pull_back(
        self, values: Values, subjects: Any, u: Floats, mass: Floats, gradient: Gradient,
        by_place: bool = False,
    ) -> Floats:  # fmt: skip
        """Add the gradient of the sum of `mass` times `log`. Return its slope by u, if asked."""
        by_u = np.zeros_like(u)
        for core, parts, given, unit in self._gathered(values, subjects, u):
            weights = mass.take(unit, axis=1)
            free = _with_any(parts, frozenset(gradient))
            slopes = compute_all(_slopes(core, (*free, *[FRAILTY] * by_place)), given)
            by_part = [
                _weighted(_whole(x, u, unit), weights)[..., None] for x in slopes[: len(free)]
            ]
            formulas = tuple(dict(parts)[symbol] for symbol in free)
            for name, slope in derivatives(formulas, given, by_part, gradient).items():
                gradient[name] += slope.sum(axis=(1, 2))
            if by_place:
                by_w = _weighted(_whole(slopes[-1], u, unit).mT, weights.mT)
                by_u += by_w * np.exp(u)
        return by_u

    def _gathered(
        self, values: Values, subjects: Positions, u: Floats
    ) -> Iterator[tuple[Formula, tuple[tuple[Formula, Formula], ...], dict[str, Any], Positions]]:
        """Each core and its parts, values to broadcast as (batch, row, node), and rows' units."""
        batch = {name: value[:, None, None] for name, value in values.items()}
        batch[FRAILTY.name] = np.exp(u)[:, None]
        for formula, columns, owner in self._sets:
            first = owner.searchsorted(subjects)
            lengths = owner.searchsorted(subjects, "right") - first
            if len(unit := np.arange(len(subjects)).repeat(lengths)):
                at = (first - lengths.cumsum() + lengths)[unit] + np.arange(len(unit))
                given = batch | {name: x[at, None] for name, x in columns.items()}
                core, parts = _core(formula)
                found = compute_all(tuple(part for _, part in parts), given)
                given |= {symbol.name: x for (symbol, _), x in zip(parts, found, strict=True)}
                yield core, parts, given, unit


@lru_cache(maxsize=64)
def _core(formula: Formula) -> tuple[Formula, tuple[tuple[Formula, Formula], ...]]:
    core, parts = hoisted(formula, formula.free_symbols - {FRAILTY})
    return core, tuple(parts.items())


@lru_cache(maxsize=64)
def _with_any(parts: tuple[tuple[Formula, Formula], ...], names: frozenset[str]) -> list[Formula]:
    return [x for x, part in parts if any(symbol.name in names for symbol in part.free_symbols)]


@lru_cache(maxsize=64)
def _slopes(core: Formula, by: tuple[Formula, ...]) -> tuple[Formula, ...]:
    return tuple(sp.diff(core, symbol) for symbol in by)


def _whole(cells: Floats, u: Floats, unit: Positions) -> Floats:
    return np.broadcast_to(cells, (len(u), len(unit), u.shape[1]))


def _weighted(slopes: Floats, weights: Floats) -> Floats:
    """The sum over the last axis. Slopes may overflow far out, where no weight falls."""
    total = np.vecdot(slopes, weights)
    if np.isfinite(total).all():
        return total
    return np.sum(slopes * weights, axis=-1, where=np.abs(weights) > 1e-30)


def bounded(total: Floats) -> Floats:
    """Formulas overflow at nodes far out, where the likelihood is 0."""
    if np.isfinite(total.sum()):
        return total
    return np.where(total < np.inf, np.maximum(total, -1e300), -1e300)
