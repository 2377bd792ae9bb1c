"""A proposal sharpened by a cubic approximation of the log posterior."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from ...model.symbols import Floats
from .mixture import Mixture

_HEADROOM = 3.0
"""How many times its mean a weight may be before the sieve stops correcting it."""
_FLOOR = 0.06
"""The least chance of passing the sieve, so that a wrong cubic cannot empty a tail."""


@cache
def _monomials(size: int, degree: int) -> NDArray[np.intp]:
    """Products of `degree` columns of [1, z], by their indices."""
    return np.array(list(combinations_with_replacement(range(size + 1), degree))).T


def cubic_terms(size: int) -> int:
    return math.comb(size + 3, 3)


def _whitened(base: Mixture, z: Floats) -> Floats:
    """Rows 1, then each coordinate about the mixture's centre in units of its spread."""
    white = np.linalg.inv(base.overall_root) @ (z - base.means[-1]).T
    return np.vstack([np.ones(len(z)), white])


@dataclass(frozen=True, eq=False)
class Tilted:
    """Draws from `base`, sieved so that those kept follow the cubic.

    A large sample's log posterior is nearly cubic, and a cubic costs far less than a likelihood.
    The chain's acceptance step uses the true posterior, so the cubic affects only efficiency.
    """

    base: Mixture
    cubic: Floats
    """As (first factor, pair of other factors), less the log of the largest weight corrected."""
    passing: float
    """The share of draws that the sieve keeps."""

    @classmethod
    def fit(cls, base: Mixture, z: Floats, log_density: Floats) -> tuple[Self, float]:
        """From draws of `base`, with its efficiency as judged by leaving each point out."""
        log_base = base.log_density(z)
        weights = np.exp(log_density - log_base - (top := (log_density - log_base).max()))
        log_mean, weights = top + math.log(weights.mean()), weights / weights.mean()
        target = np.where(weights > 0, log_density - log_mean - math.log(_HEADROOM), 0)
        first, second, third = _monomials(z.shape[1], 3)
        white, trust = _whitened(base, z), np.sqrt(np.minimum(weights, 1))
        terms = white[first] * white[second] * white[third]
        root = np.linalg.cholesky((terms * trust) @ (terms * trust).T + 1e-6 * np.eye(len(terms)))
        orthogonal = solve_triangular(root, terms * trust, lower=True, check_finite=False)
        solution = solve_triangular(root.T, orthogonal @ (target * trust), check_finite=False)
        leverage = np.einsum("kn,kn->n", orthogonal, orthogonal)
        left_out = target - (target - solution @ terms) / np.maximum(1 - leverage, 1e-9)
        chance = np.exp(np.clip(left_out - log_base, math.log(_FLOOR), 0))

        cubic = np.zeros((len(white),) * 3)
        cubic[first, second, third] = solution
        tilted = cls(base, cubic[:, *_monomials(z.shape[1], 2)], float(chance.mean()))
        return tilted, float(1 / (chance.mean() * np.mean(weights**2 / chance)))

    @property
    def overall_root(self) -> Floats:
        return self.base.overall_root

    def _log_chance(self, z: Floats, log_base: Floats) -> Floats:
        white, (second, third) = _whitened(self.base, z), _monomials(z.shape[1], 2)
        cubic = np.einsum("kn,kn->n", white, self.cubic @ (white[second] * white[third]))
        return np.clip(cubic - log_base, math.log(_FLOOR), 0)

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        kept, count = [], 0
        while count < n:
            z = self.base.draw(rng, min(2000, math.ceil((n - count) / self.passing) + 20))
            log_chance = self._log_chance(z, self.base.log_density(z))
            kept.append(z[rng.standard_exponential(len(z)) > -log_chance])
            count += len(kept[-1])
        return np.vstack(kept)[:n]

    def log_density(self, z: Floats) -> Floats:
        """Exact up to a constant, which is all that the chain needs."""
        log_base = self.base.log_density(z)
        return log_base + self._log_chance(z, log_base) - math.log(self.passing)
