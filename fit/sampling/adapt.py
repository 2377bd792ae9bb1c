"""Warm-up: bring a proposal close to the posterior, by rounds of importance sampling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...model.errors import InputError
from ...model.symbols import Floats
from ..objective import Objective
from ..optimise import Peak, climbs
from .chain import Kernel
from .mixture import Mixture, effective_size, refit
from .tilt import Tilted, cubic_terms
from .windows import patchwork

_MAX_CUBIC_TERMS = 700
_MAX_THINNING = 25
_DIRECT = 6
"""A climb with more steps than this may have ended on a lesser mode."""
_OTHER_HUBS = (1.5, -1.5, 4.0, -4.0)
_NEGLIGIBLE = 12.0
"""A mode that is lower by this much has no mass to speak of."""


def _modes(objective: Objective, start: Floats, hubs: Sequence[int]) -> list[Peak]:
    """The highest mode found, then any others that matter."""
    steps = 0

    def is_done(_: Peak, gap: float) -> bool:
        nonlocal steps
        steps += 1
        return gap < 0.05

    (first,) = climbs(objective, [start], is_done, 100)
    if first is None:
        raise InputError("the posterior is zero where the fit starts: check the model's priors")
    peaks = [first]
    if hubs and steps > _DIRECT:
        others = np.tile(start, (len(_OTHER_HUBS), 1))
        others[:, hubs[0]] = _OTHER_HUBS
        peaks += filter(None, climbs(objective, list(others), is_done, 30))
    best, *rest = sorted(peaks, key=lambda peak: -peak.value)
    apart = (x for x in rest if (x.z - best.z) @ best.curvature @ (x.z - best.z) > 4)
    return [best, *(x for x in apart if x.value > best.value - _NEGLIGIBLE)]


@dataclass
class Warmup:
    """The pilot points seen so far, and the best proposal made from them."""

    objective: Objective
    peak: Peak
    proposal: Mixture
    rng: np.random.Generator
    rivals: Sequence[Peak] = ()
    points: list[Floats] = field(default_factory=list)
    weights: list[Floats] = field(default_factory=list)
    log_mass: float = 0.0
    tilted: Tilted | None = None
    efficiency: float = 0.0
    """The last pilot's effective size as a share of its size."""

    @classmethod
    def begin(
        cls, objective: Objective, start: Floats, hubs: Sequence[int], rng: np.random.Generator
    ) -> "Warmup":
        peak, *rivals = _modes(objective, start, hubs)
        # Coordinates are standardised, so a direction wider than this is only locally flat.
        sizes, directions = np.linalg.eigh(peak.covariance)
        covariance = directions * np.minimum(sizes, 9) @ directions.T
        return cls(
            objective,
            peak,
            Mixture.guarded(np.ones(1), peak.z[None], covariance[None]),
            rng,
            rivals,
        )

    def try_cubic(self) -> bool:
        """Take a first pilot, and say whether a cubic fitted to it makes a good enough proposal."""
        terms = cubic_terms(self.proposal.means.shape[1])
        z, log_density = self._pilot(3 * terms if terms <= _MAX_CUBIC_TERMS else 0)
        if terms <= _MAX_CUBIC_TERMS and self.efficiency > 0.6 and not self.rivals:
            tilted, efficiency = Tilted.fit(self.proposal, z, log_density)
            if efficiency > 0.88:
                self.tilted, self.efficiency = tilted, efficiency
        return self.tilted is not None

    def patch(self, hubs: Sequence[int], effort: int = 1) -> None:
        """Replace the proposal by local pieces over the hubs, and correct those by pilots."""
        peak, sd = self.peak, np.sqrt(np.diagonal(self.peak.covariance))
        chosen = list(dict.fromkeys([*hubs, *np.argsort(-sd).tolist()]))[:2]
        spacing = np.full(len(sd), np.inf)
        spacing[chosen] = np.clip(1.3 * sd[chosen], 0.5, 1.0) / effort**0.5
        # Events say little of alpha's sign when they are few, so look on the other side too.
        mirrored = peak.z.copy()
        mirrored[chosen[0]] *= -1
        starts = [
            peak.z,
            mirrored,
            *(x.z for x in self.rivals),
            *(self.starting_point() for _ in range(effort - 1)),
        ]
        self.tilted, self.proposal = None, patchwork(self.objective, np.array(starts), spacing)
        for _ in range(2):
            self._pilot(effort * 1000)
            self.proposal = refit(
                self.proposal, np.vstack(self.points), np.concatenate(self.weights)
            )
            if self.efficiency > 0.35:
                break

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
            self.tilted or self.proposal,
            self.proposal,
            thinning,
            self.log_mass + math.log(8 * thinning),
        )

    def starting_point(self) -> Floats:
        """A pilot point, picked in proportion to its weight."""
        weights = self.weights[-1]
        return self.points[-1][self.rng.choice(len(weights), p=weights / weights.sum())]
