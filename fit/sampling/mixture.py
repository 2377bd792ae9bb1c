"""Proposals: mixtures of Student-t laws, fitted to weighted points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from ...model.symbols import Floats

_BODY_FREEDOM = 10.0
_TAIL_FREEDOM = 4.0
_TAIL_SHARE = 0.06
_TAIL_WIDENING = 1.6


@dataclass(frozen=True, eq=False)
class Mixture:
    shares: Floats
    means: Floats
    roots: Floats
    """The Cholesky factor of each component's scale matrix."""
    freedom: Floats

    @classmethod
    def guarded(cls, shares: Floats, means: Floats, covariances: Floats) -> Self:
        """These components, and last a wide heavy-tailed one that bounds the weights far out."""
        centre = shares @ means
        apart = means - centre
        overall = np.tensordot(shares, covariances, 1) + (apart.T * shares) @ apart
        return cls(
            np.append(shares * (1 - _TAIL_SHARE), _TAIL_SHARE),
            np.vstack([means, centre]),
            np.linalg.cholesky(np.vstack([covariances, [overall * _TAIL_WIDENING]])),
            np.append(np.full(len(shares), _BODY_FREEDOM), _TAIL_FREEDOM),
        )

    @property
    def overall_root(self) -> Floats:
        """The Cholesky factor of the overall covariance."""
        return self.roots[-1] / _TAIL_WIDENING**0.5

    @cached_property
    def whiteners(self) -> Floats:
        """For each component, the map from (z, 1) to its own axes."""
        inverses = np.linalg.inv(self.roots)
        return np.concatenate([inverses, -inverses @ self.means[:, :, None]], axis=2)

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        component = np.searchsorted(np.cumsum(self.shares[:-1]), rng.random(n))
        freedom = self.freedom[component]
        z = rng.standard_normal((n, self.means.shape[1]))
        z *= np.sqrt(freedom / rng.chisquare(freedom))[:, None]
        return self.means[component] + np.einsum("nij,nj->ni", self.roots[component], z)

    def blocks(self, rows: NDArray[np.intp]) -> list[NDArray[np.intp]]:
        """The rows in groups small enough for `log_parts` to stay in the processor's cache."""
        return np.array_split(rows, 1 + len(rows) * self.means.size // 60_000)

    def log_parts(self, z: Floats) -> Floats:
        """Each component's log share and density, as (component, point)."""
        white = self.whiteners.reshape(self.means.size, -1) @ np.vstack([z.T, np.ones(len(z))])
        white = white.reshape(*self.means.shape, len(z))
        distance = np.einsum("kdn,kdn->kn", white, white)
        freedom = self.freedom[:, None]
        return self._log_peaks[:, None] - (freedom + z.shape[1]) / 2 * np.log(
            1 + distance / freedom
        )

    @cached_property
    def _log_peaks(self) -> Floats:
        size, freedom = self.means.shape[1], self.freedom
        log_volume = np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)
        log_volume += size / 2 * np.log(freedom * np.pi)
        return (
            np.log(self.shares) + gammaln((freedom + size) / 2) - gammaln(freedom / 2) - log_volume
        )

    def log_density(self, z: Floats) -> Floats:
        density = np.empty(len(z))
        for rows in self.blocks(np.arange(len(z))):
            parts = self.log_parts(z[rows])
            top = parts.max(axis=0)
            density[rows] = top + np.log(np.exp(np.maximum(parts - top, -40)).sum(axis=0))
        return density


def effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def refit(previous: Mixture, z: Floats, weights: Floats) -> Mixture:
    """A step of weighted EM. Each component moves only as far as its own points justify."""
    size = z.shape[1]
    weights = weights * (effective_size(weights) / weights.sum())
    kept = weights > 0.02 * weights.mean()
    means, roots = previous.means[:-1], previous.roots[:-1]
    moments = np.zeros((len(means), (size + 1) ** 2))
    for rows in previous.blocks(np.flatnonzero(kept)):
        parts = previous.log_parts(z[rows])[:-1]
        membership = np.exp(np.maximum(parts - parts.max(axis=0), -40))
        points = np.column_stack([z[rows], np.ones(len(rows))])
        products = (points[:, :, None] * points[:, None]).reshape(len(rows), -1)
        moments += membership * (weights[rows] / membership.sum(axis=0)) @ products
    moments, whiteners = moments.reshape(-1, size + 1, size + 1), previous.whiteners[:-1]
    white = whiteners @ moments
    totals, sums, squares = moments[:, -1, -1], white[:, :, -1], white @ whiteners.mT

    # Skewness moves every component alike in its own axes, so that part is pooled.
    common_shift = sums.sum(axis=0) / (totals.sum() + 1)
    common_square = (squares.sum(axis=0) + size * np.eye(size)) / (totals.sum() + size)
    pull = 3 * size
    shifts = (sums + pull * common_shift) / (totals + pull)[:, None]
    spreads = (squares + pull * common_square) / (totals + pull)[:, None, None]
    spreads -= shifts[:, :, None] * shifts[:, None]

    shares = totals + 3 * len(totals) * previous.shares[:-1]
    means = means + np.einsum("kij,kj->ki", roots, shifts)
    return Mixture.guarded(shares / shares.sum(), means, roots @ spreads @ roots.mT)
