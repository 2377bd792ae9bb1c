"""Proposals: mixtures of Student-t laws, fitted to weighted points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import gammaln

from ...model.symbols import Floats

_BODY_FREEDOM = 14.0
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
        return np.linalg.inv(self.roots)

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        component = np.searchsorted(np.cumsum(self.shares[:-1]), rng.random(n))
        freedom = self.freedom[component]
        z = rng.standard_normal((n, self.means.shape[1]))
        z *= np.sqrt(freedom / rng.chisquare(freedom))[:, None]
        for k, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            rows = np.flatnonzero(component == k)
            z[rows] = z[rows] @ root.T + mean
        return z

    def log_parts(self, z: Floats) -> Floats:
        """Each component's log share and density, as (component, point)."""
        size, freedom = z.shape[1], self.freedom[:, None]
        white = self._whiteners @ z.T - self._whiteners @ self.means[:, :, None]
        distance = np.einsum("kdn,kdn->kn", white, white)
        log_volume = np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)
        constant = gammaln((freedom + size) / 2) - gammaln(freedom / 2)
        constant += (np.log(self.shares) - log_volume)[:, None] - size / 2 * np.log(freedom * np.pi)
        return constant - (freedom + size) / 2 * np.log(1 + distance / freedom)

    def log_density(self, z: Floats) -> Floats:
        parts = self.log_parts(z)
        top = parts.max(axis=0)
        return top + np.log(np.exp(parts - top).sum(axis=0))


def effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def refit(previous: Mixture, z: Floats, weights: Floats, components: int) -> Mixture:
    """Weighted EM. Components are shrunk to a common shape, so that few points do no harm."""
    size = z.shape[1]
    weights = weights * (effective_size(weights) / weights.sum())
    kept = weights > 1e-3 * weights.mean()
    z, weights = z[kept], weights[kept]
    known = previous.overall_root @ previous.overall_root.T
    mixture = _maximise(z, weights[None], known, size + 2)
    if components == 1:
        return mixture
    overall = mixture.overall_root @ mixture.overall_root.T
    membership = _split(z, weights, mixture, components)
    for _ in range(5):
        mixture = _maximise(z, membership * weights, overall, size / 2)
        parts = mixture.log_parts(z)[:-1]
        membership = np.exp(parts - parts.max(axis=0))
        membership /= membership.sum(axis=0)
    return _maximise(z, membership * weights, overall, size / 2)


def _maximise(z: Floats, weights: Floats, anchor: Floats, pull: float) -> Mixture:
    totals = weights.sum(axis=1)
    weights, totals = weights[totals > 0.1], totals[totals > 0.1]
    means = weights @ z / totals[:, None]
    apart = z.T - means[:, :, None]
    scatter = (apart * weights[:, None]) @ apart.transpose(0, 2, 1)
    covariances = (scatter + pull * anchor) / (totals + pull)[:, None, None]
    return Mixture.guarded(totals / totals.sum(), means, covariances)


def _split(z: Floats, weights: Floats, single: Mixture, components: int) -> Floats:
    """Starting memberships: slices across the direction of most departure from normal."""
    white = np.linalg.solve(single.overall_root, (z - single.means[0]).T).T
    # The leading direction of the third moments is where the posterior bends or funnels.
    third = (white.T * weights) @ (white[:, :, None] * white[:, None, :]).reshape(len(z), -1)
    order = np.argsort(white @ np.linalg.eigh(third @ third.T)[1][:, -1])
    slices = np.empty(len(z), dtype=int)
    slices[order] = np.cumsum(weights[order]) / weights.sum() * (components - 1e-9)
    return (slices == np.arange(components)[:, None]).astype(float)
