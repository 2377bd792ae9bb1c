"""Costs that accrue as a gamma process: given w, a row's cost is Gamma(rho w mean, rho)."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...model.compiled import compiled
from ...model.symbols import Floats, compute
from ..gradients import Gradient, Values, derivatives
from .entangled import Entangled, Rows, add_by_subject

PRECISION = "recurrent.precision"
_SMALLEST = float(np.finfo(float).smallest_subnormal)


class Costs(Entangled):
    """Its formula is a row's log mean at frailty 1, and the column "row amount" its cost.

    A cost of 0 has underflowed, so it contributes its probability in place of a density.
    """

    def log(self, values: Values, subjects: Any, u: Floats) -> Floats:
        total = np.zeros((len(u), len(subjects), u.shape[1]))
        for rows, lengths, log_shape, cost, shapes, level in self._rows(values, subjects, u):
            terms, products = np.log(shapes + 8), np.empty_like(shapes)
            _stirling(shapes, level, terms, products)
            terms -= np.log(products, out=products)
            positive = rows.columns["row amount"] > 0
            terms += positive * (log_shape - np.log(cost)) - values[PRECISION][:, None, None] * cost
            terms += positive * u[:, None]
            add_by_subject(total, terms, lengths)
        return self._bounded(total)

    def pull_back(
        self, values: Values, subjects: Any, u: Floats, mass: Floats, gradient: Gradient
    ) -> Floats:
        by_u = np.zeros_like(u)
        for rows, lengths, _, cost, shapes, level in self._rows(values, subjects, u):
            weights, slopes = mass.repeat(lengths, axis=1), np.log(shapes + 8)
            _slopes(shapes, level, weights, slopes)
            slopes += (rows.columns["row amount"] > 0) * weights
            by_u, by_log_shape = slopes.sum(axis=1), slopes.sum(axis=2, keepdims=True)
            for name, x in derivatives(
                (rows.formula,), rows.columns, [by_log_shape], gradient
            ).items():
                gradient[name] += x.sum(axis=(1, 2))
            if PRECISION in gradient:
                by_log = by_u.sum(axis=1) + np.einsum("brj,brj->b", weights, shapes)
                spent = weights.sum(axis=2) @ cost[:, 0]
                gradient[PRECISION] += by_log / values[PRECISION] - spent
        return by_u

    def _rows(
        self, values: Values, subjects: Any, u: Floats
    ) -> Iterator[tuple[Rows, Any, Floats, Floats, Floats, Floats]]:
        """With the log shape at w = 1, the cost, the shape at each node, and log(rho cost)."""
        log_precision = np.log(values[PRECISION])[:, None, None]
        for rows, lengths in self._gathered(values, subjects, u):
            log_shape = log_precision + compute(rows.formula, rows.columns)
            cost = np.maximum(rows.columns["row amount"], _SMALLEST)
            shapes = np.exp(log_shape) * np.exp(np.minimum(u, 60))[:, None]
            yield rows, lengths, log_shape, cost, shapes, log_precision + np.log(cost)


# SciPy's log-gamma and digamma would take most of the time. These shift the argument by 7, which
# makes Stirling's series right to 2e-13, and leave the logs to NumPy, which vectorises them.


@compiled(fastmath={"contract"})
def _stirling(shapes: Floats, level: Floats, logs: Floats, products: Floats) -> None:
    """Turn log(a + 8) into a level - log Gamma(a + 8), and give 1 / ((a + 1) ... (a + 7))."""
    for b in range(shapes.shape[0]):
        for r in range(shapes.shape[1]):
            own = level[b, r, 0]
            for j in range(shapes.shape[2]):
                a = shapes[b, r, j]
                z = a + 8
                s, x = a * z, 1 / (z * z)
                series = 1 / 12 - x * (1 / 360 - x * (1 / 1260 - x * (1 / 1680 - x / 1188)))
                main = (z - 0.5) * logs[b, r, j] - z + math.log(2 * math.pi) / 2
                logs[b, r, j] = a * own - main - series * x * z
                products[b, r, j] = 1 / ((s + 7) * (s + 12) * (s + 15) * (a + 4))


@compiled(fastmath={"contract"})
def _slopes(shapes: Floats, level: Floats, weights: Floats, logs: Floats) -> None:
    """Turn log(a + 8) into weight a (level - digamma(a + 1))."""
    for b in range(shapes.shape[0]):
        for r in range(shapes.shape[1]):
            own = level[b, r, 0]
            for j in range(shapes.shape[2]):
                a = shapes[b, r, j]
                z = a + 8
                s, x = a * z, 1 / (z * z)
                series = 1 / 12 - x * (1 / 120 - x * (1 / 252 - x * (1 / 240 - x / 132)))
                pairs = (3 * s * s + 68 * s + 369) / ((s + 7) * (s + 12) * (s + 15))
                digamma = logs[b, r, j] - x * (z / 2 + series) - (a + z) * pairs - 1 / (a + 4)
                logs[b, r, j] = weights[b, r, j] * a * (own - digamma)
