"""Costs that accrue as a gamma process: given w, a row's cost is Gamma(rho w mean, rho)."""

import numpy as np

from ...events import Covariates, EventTable
from ...model.process import Process
from ...model.symbols import Floats
from ...theory.kernel_costs import Spending, at_nodes, scratch
from ..gradients import Gradient, Values
from ..problem import cost_limit
from .entangled import Entangled, bounded
from .risk import Positions, row_means

PRECISION = "recurrent.precision"


class Costs(Entangled):
    """A cost of 0 contributes its chance of being under `cost_limit`, in place of a density."""

    def __init__(self, table: EventTable, process: Process, covariates: Covariates) -> None:
        assert table.amount is not None
        rows = np.flatnonzero(~np.isnan(table.amount) & (table.stop > table.start))
        self._means = row_means(table, rows, process, covariates)
        self._cost, self._limit = table.amount[rows].astype(float), cost_limit(table)
        self._count = np.bincount(table.subject[rows], minlength=table.n_subjects + 1)
        self._first = self._count.cumsum() - self._count

    def spending(self, values: Values, subjects: Positions, weights: Floats) -> Spending:
        """These subjects' costs as the compiled loops take them. Subject -1 has none."""
        precision = np.array(values[PRECISION], float)
        log_shape = self._means.log(values, len(precision)) + np.log(precision)[:, None]
        return Spending(
            self._first[subjects],
            self._count[subjects],
            self._cost,
            self._limit,
            np.ascontiguousarray(log_shape),
            precision,
            weights + np.zeros((len(precision), len(subjects))),
            np.zeros(log_shape.shape),
            np.zeros(len(precision)),
        )

    def collect(self, values: Values, spending: Spending, gradient: Gradient) -> None:
        """Add the slopes that the loops left in `spending`."""
        self._means.pull_back(values, spending.by_log_shape, gradient)
        if PRECISION in gradient:
            by_log = spending.by_log_precision + spending.by_log_shape.sum(axis=1)
            gradient[PRECISION] += by_log / spending.precision

    def log(self, values: Values, subjects: Positions, u: Floats) -> Floats:
        total = np.empty((len(u), len(subjects), u.shape[1]))
        spending = self.spending(values, subjects, np.zeros(1))
        at_nodes(scratch(spending), spending, np.ascontiguousarray(u), None, total)
        return bounded(total)

    def pull_back(
        self, values: Values, subjects: Positions, u: Floats, mass: Floats, gradient: Gradient,
        by_place: bool = False,
    ) -> Floats:  # fmt: skip
        weights, by_u = mass.sum(axis=2, keepdims=True), np.empty(mass.shape)
        spending = self.spending(values, subjects, weights[..., 0])
        shares = np.ascontiguousarray(mass / np.where(weights == 0, 1, weights))
        at_nodes(scratch(spending), spending, np.ascontiguousarray(u), shares, by_u)
        self.collect(values, spending, gradient)
        return (by_u * mass).sum(axis=1)
