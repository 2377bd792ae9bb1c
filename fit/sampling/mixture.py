"""Proposals: mixtures of Student-t laws, fitted to weighted points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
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
    def _whiteners(self) -> Floats:
        inverses = np.linalg.inv(self.roots)
        affine = np.concatenate([inverses, -inverses @ self.means[:, :, None]], axis=2)
        return affine.reshape(self.means.size, -1)

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        component = np.searchsorted(np.cumsum(self.shares[:-1]), rng.random(n))
        freedom = self.freedom[component]
        z = rng.standard_normal((n, self.means.shape[1]))
        z *= np.sqrt(freedom / rng.chisquare(freedom))[:, None]
        return self.means[component] + np.einsum("nij,nj->ni", self.roots[component], z)

    def whitened(self, z: Floats) -> Floats:
        """The points in each component's own axes, as (component, axis, point)."""
        white = self._whiteners @ np.vstack([z.T, np.ones(len(z))])
        return white.reshape(*self.means.shape, len(z))

    def log_parts(self, z: Floats) -> Floats:
        """Each component's log share and density, as (component, point)."""
        white = self.whitened(z)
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
        density, block = np.empty(len(z)), max(64, 100_000 // self.means.size)
        for first in range(0, len(z), block):
            parts = self.log_parts(z[first : first + block])
            top = parts.max(axis=0)
            density[first : first + block] = top + np.log(np.exp(parts - top).sum(axis=0))
        return density


def effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def refit(previous: Mixture, z: Floats, weights: Floats) -> Mixture:
    """A step of weighted EM. Each component moves only as far as its own points justify."""
    size = z.shape[1]
    weights = weights * (effective_size(weights) / weights.sum())
    kept = weights > 0.02 * weights.mean()
    z, parts = z[kept], previous.log_parts(z[kept])[:-1]
    membership = np.exp(parts - parts.max(axis=0))
    membership *= weights[kept] / membership.sum(axis=0)
    totals, means, roots = membership.sum(axis=1), previous.means[:-1], previous.roots[:-1]

    # Skewness moves every component alike in its own axes, so that part is pooled.
    white = previous.whitened(z)[:-1]
    weighted = white * membership[:, None]
    sums, squares = weighted.sum(axis=2), weighted @ white.transpose(0, 2, 1)
    common_shift = sums.sum(axis=0) / (totals.sum() + 1)
    common_square = (squares.sum(axis=0) + size * np.eye(size)) / (totals.sum() + size)
    pull = 3 * size
    shifts = (sums + pull * common_shift) / (totals + pull)[:, None]
    spreads = (squares + pull * common_square) / (totals + pull)[:, None, None]
    spreads -= shifts[:, :, None] * shifts[:, None]

    shares = totals + 3 * len(totals) * previous.shares[:-1]
    means = means + np.einsum("kij,kj->ki", roots, shifts)
    return Mixture.guarded(shares / shares.sum(), means, roots @ spreads @ roots.transpose(0, 2, 1))
