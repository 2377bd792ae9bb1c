"""Warm-up: bring a proposal close to the posterior, by rounds of importance sampling."""

import math
from dataclasses import dataclass, field

import numpy as np

from ...model.errors import InputError
from ...model.symbols import Floats
from ..objective import Objective
from ..optimise import climb
from .chain import Kernel
from .mixture import Mixture, effective_size, refit
from .tilt import Tilted, cubic_terms

_MAX_COMPONENTS = 6
_MAX_CUBIC_TERMS = 700
_MAX_THINNING = 25


@dataclass
class Warmup:
    """The pilot points seen so far, and the best proposal made from them."""

    objective: Objective
    proposal: Mixture
    rng: np.random.Generator
    points: list[Floats] = field(default_factory=list)
    weights: list[Floats] = field(default_factory=list)
    log_mass: float = 0.0
    tilted: Tilted | None = None
    efficiency: float = 0.0
    """The last pilot's effective size as a share of its size."""

    @classmethod
    def begin(cls, objective: Objective, start: Floats, rng: np.random.Generator) -> "Warmup":
        peak = climb(objective, start, tolerance=0.05)
        if peak is None:
            raise InputError("the posterior is zero where the fit starts: check the model's priors")
        # Coordinates are standardised, so a direction wider than this is only locally flat.
        sizes, directions = np.linalg.eigh(peak.covariance)
        covariance = directions * np.minimum(sizes, 9) @ directions.T
        return cls(objective, Mixture.guarded(np.ones(1), peak.z[None], covariance[None]), rng)

    def try_cubic(self) -> bool:
        """Take a first pilot, and say whether a cubic fitted to it makes a good enough proposal."""
        terms = cubic_terms(self.proposal.means.shape[1])
        z, log_density = self._pilot(3 * terms if terms <= _MAX_CUBIC_TERMS else 0)
        if terms <= _MAX_CUBIC_TERMS and self.efficiency > 0.45:
            tilted, efficiency = Tilted.fit(self.proposal, z, log_density)
            if efficiency > 0.8:
                self.tilted, self.efficiency = tilted, efficiency
        return self.tilted is not None

    def improve(self, rounds: int, wanted: float, effort: int = 1) -> None:
        """Refit the mixture until a pilot drawn from it is as efficient as `wanted`."""
        self.tilted = None
        for _ in range(rounds):
            self._refit()
            self._pilot(effort * 1500)
            if self.efficiency > wanted:
                break
        self._refit()

    def _refit(self) -> None:
        weights, size = np.concatenate(self.weights), self.proposal.means.shape[1]
        components = int(np.clip(effective_size(weights) / (size * (size + 3)), 1, _MAX_COMPONENTS))
        self.proposal = refit(self.proposal, np.vstack(self.points), weights, components)

    def _pilot(self, least: int) -> tuple[Floats, Floats]:
        z = self.proposal.draw(self.rng, max(least, 500, 60 * self.proposal.means.shape[1]))
        log_density = self.objective(z)
        self._absorb(z, log_density - self.proposal.log_density(z))
        return z, log_density

    def _absorb(self, z: Floats, log_weights: Floats) -> None:
        if not np.isfinite(top := log_weights.max()):
            raise InputError("the posterior is zero all around its mode: check the model's priors")
        weights = np.exp(log_weights - top)
        self.efficiency = effective_size(weights) / len(z)
        self.log_mass = top + math.log(weights.mean())
        # A few huge weights would collapse the next proposal on to their points.
        weights = np.minimum(weights, np.partition(weights, -5)[-5] + 1e-300)
        weights /= weights.max()
        self.points.append(z)
        self.weights.append(weights * (effective_size(weights) / weights.sum()))

    def kernel(self, effort: int = 1) -> Kernel:
        """The frozen transition that the chains then use."""
        thinning = effort * min(math.ceil(0.85 / self.efficiency), _MAX_THINNING)
        return Kernel(
            self.tilted or self.proposal, thinning, self.log_mass + math.log(8 * thinning)
        )

    def starting_point(self) -> Floats:
        """A pilot point, picked in proportion to its weight."""
        weights = self.weights[-1]
        return self.points[-1][self.rng.choice(len(weights), p=weights / weights.sum())]
