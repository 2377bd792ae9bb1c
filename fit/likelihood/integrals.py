"""The cumulative of a rate that has no closed form, for many times and a batch of parameters."""

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse

from ...model.symbols import TIME, Floats, Formula, compute
from ..gradients import Gradient, Values, crossed, pull_back

_ORDER, _EVEN_PANELS = 16, 96
_TOLERANCE = 1e-7
_POINTS = legendre.leggauss(_ORDER)[0]
_TO_SERIES = np.linalg.inv(legendre.legvander(_POINTS, _ORDER - 1))
_TO_INTEGRAL = legendre.legint(_TO_SERIES, lbnd=-1)
_WEIGHTS = _TO_INTEGRAL.sum(axis=0)


class Cumulative:
    """Gauss-Legendre panels in log t, whose number does not grow with the number of times.

    Where the panels cannot follow the rate, the result is NaN.
    """

    def __init__(self, rate: Formula, times: Floats, breaks: tuple[float, ...]) -> None:
        self._rate = rate
        first, last = np.log(times.min(initial=1.0)), times.max(initial=1e-100)
        even = np.log([*np.linspace(0, last, _EVEN_PANELS + 1)[1:], *breaks])
        first = min(first, even.min())
        # The panels double in width towards t = 0, where the rate may be infinite.
        early = first - 2.0 ** np.arange(10)
        edges = np.unique(np.concatenate([early, np.arange(first, even[0]), even]))
        middle, half = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
        self._nodes = np.exp(middle[:, None] + half[:, None] * _POINTS)
        self._stretch = self._nodes * half[:, None]
        self._panel = np.clip(edges.searchsorted(np.log(times)) - 1, 0, len(half) - 1)
        within = (np.log(times) - middle[self._panel]) / half[self._panel]
        weights = legendre.legvander(within, _ORDER) @ _TO_INTEGRAL
        columns = self._panel[:, None] * _ORDER + np.arange(_ORDER)
        self._partial = sparse.csr_array(
            (weights.ravel(), columns.ravel(), np.arange(len(times) + 1) * _ORDER),
            shape=(len(times), self._nodes.size),
        )

    def at(self, values: Values, size: int) -> Floats:
        """The cumulative, as (batch, time)."""
        rates = np.broadcast_to(compute(self._rate, self._given(values)), (size, self._nodes.size))
        heights = rates.reshape(size, -1, _ORDER) * self._stretch
        panels = heights @ _WEIGHTS
        error = np.abs(heights @ _TO_SERIES[-2:].T).sum(axis=(1, 2))
        # For a power of t, about this much lies before the first panel.
        error += panels[:, 0] ** 2 / panels.sum(axis=1)
        sound = (error <= _TOLERANCE * panels.sum(axis=1)) & (rates >= 0).all(axis=1)
        before = np.zeros_like(panels)
        before[:, 1:] = panels[:, :-1].cumsum(axis=1)
        total = before[:, self._panel] + (self._partial @ heights.reshape(size, -1).T).T
        return np.where(sound[:, None], np.maximum(total, 1e-300), np.nan)

    def pull_back(self, values: Values, weights: Floats, gradient: Gradient) -> None:
        """Add the gradient of the sum of `weights` times `at`."""
        ending = np.array([np.bincount(self._panel, x, len(self._nodes) + 1) for x in weights])
        later = ending[:, :0:-1].cumsum(axis=1)[:, ::-1]
        by_node = (self._partial.T @ weights.T).T.reshape(len(weights), -1, _ORDER)
        by_node = (by_node + later[..., None] * _WEIGHTS) * self._stretch
        pull_back((self._rate,), self._given(values), [by_node.reshape(len(weights), -1)], gradient)

    def _given(self, values: Values) -> dict[str, Floats]:
        return crossed(values) | {TIME.name: self._nodes.ravel()}
