"""Events whose likelihood, given the frailty, is not a power of it times an exponential."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...model.symbols import FRAILTY, Floats, Formula, compute
from ..gradients import Gradient, Values, derivatives
from .risk import Positions


class Rows(NamedTuple):
    formula: Formula
    columns: Mapping[str, Any]
    subject: Positions
    """In rising order."""


class Entangled:
    """The log-likelihood of a subject's events given w, as a sum of formulas over their rows."""

    def __init__(self, *sets: Rows) -> None:
        self._sets = sets

    def log(self, values: Values, subjects: Positions, u: Floats) -> Floats:
        """As (batch, subject, node). Subject -1 has no rows."""
        total = np.zeros((len(u), len(subjects), u.shape[1]))
        for rows, lengths in self._gathered(values, subjects, u):
            add_by_subject(total, compute(rows.formula, rows.columns), lengths)
        return bounded(total)

    def pull_back(
        self, values: Values, subjects: Positions, u: Floats, mass: Floats, gradient: Gradient
    ) -> Floats:
        """Add the gradient of the sum of `mass` times `log`, and return its slope by u."""
        by_u = np.zeros_like(u)
        for rows, lengths in self._gathered(values, subjects, u):
            weights = mass.repeat(lengths, axis=1)
            matters = np.abs(weights) > 1e-30
            slopes = derivatives(
                (rows.formula,), rows.columns, [weights], [*gradient, FRAILTY.name]
            )
            for name, slope in slopes.items():
                by_node = slope.sum(axis=1)
                if not np.isfinite(by_node).all():
                    by_node = slope.sum(axis=1, where=matters)
                if name == FRAILTY.name:
                    by_u += by_node * np.exp(u)
                else:
                    gradient[name] += by_node.sum(axis=1)
        return by_u

    def _gathered(
        self, values: Values, subjects: Positions, u: Floats
    ) -> Iterator[tuple[Rows, Positions]]:
        """These subjects' rows, ready to broadcast as (batch, row, node), and how many each has."""
        batch = {name: value[:, None, None] for name, value in values.items()}
        batch[FRAILTY.name] = np.exp(u)[:, None]
        for formula, columns, owner in self._sets:
            first = owner.searchsorted(subjects)
            lengths = owner.searchsorted(subjects, "right") - first
            at = np.repeat(first - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
            if len(at):
                given = batch | {name: x[at, None] for name, x in columns.items()}
                yield Rows(formula, given, owner[at]), lengths


def bounded(total: Floats) -> Floats:
    """Formulas overflow at nodes far out, where the likelihood is 0."""
    return np.where(total < np.inf, np.maximum(total, -1e300), -1e300)


def add_by_subject(total: Floats, terms: Floats, lengths: Positions) -> None:
    firsts = (lengths.cumsum() - lengths)[lengths > 0]
    sums = terms if len(firsts) == terms.shape[1] else np.add.reduceat(terms, firsts, axis=1)
    total[:, slice(None) if len(firsts) == len(lengths) else lengths > 0] += sums
