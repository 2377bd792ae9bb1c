"""The transition: independence proposals, and gradient moves where those are too rare."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from ...model.symbols import Floats
from ..objective import Objective
from .mixture import Mixture
from .tilt import Tilted

_LEAPFROGS = 4
_BLOCK = 20_000


@dataclass(frozen=True)
class Kernel:
    """One draw is `thinning` independence Metropolis steps, then perhaps one Hamiltonian move.

    An independence chain sticks where the posterior exceeds the proposal. So a state whose log
    weight is above `sticky` also makes a Hamiltonian move, which is rejected if it leaves that
    region. Each part keeps the posterior invariant, and gradients are paid for only where needed.
    """

    proposal: Mixture | Tilted
    shapes: Mixture
    """Its components supply the local metric of a Hamiltonian move."""
    thinning: int
    sticky: float

    def run(self, objective: Objective, z: Floats, draws: int, rng: np.random.Generator) -> Floats:
        """The next `draws` states after z."""
        weight = float(self._log_weights(objective, z[None])[0])
        states = np.empty((draws, len(z)))
        per_block = max(1, _BLOCK // self.thinning)
        for first in range(0, draws, per_block):
            count = min(per_block, draws - first)
            # Proposals do not depend on the state, so a whole block is evaluated at once.
            offers = self.proposal.draw(rng, count * self.thinning)
            log_weights = self._log_weights(objective, offers)
            bars = (log_weights + rng.standard_exponential(len(offers))).tolist()
            weights = log_weights.tolist()
            for draw in range(count):
                for at in range(draw * self.thinning, (draw + 1) * self.thinning):
                    if bars[at] > weight:
                        z, weight = offers[at], weights[at]
                if weight > self.sticky:
                    z, weight = self._glide(objective, z, weight, rng)
                states[first + draw] = z
        return states

    def _log_weights(self, objective: Objective, z: Floats) -> Floats:
        return objective(z) - self.proposal.log_density(z)

    def _glide(
        self, objective: Objective, z: Floats, weight: float, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        # The metric is drawn by its component's share at z, so that share enters the acceptance.
        log_shares = log_softmax(self.shapes.log_parts(z[None])[:, 0])
        chosen = np.argmax(log_shares + rng.gumbel(size=len(log_shares)))
        # A random step size needs no tuning and still suits the narrow end of a funnel.
        step = math.exp(rng.uniform(-1.8, 0.2)) * len(z) ** -0.25 * self.shapes.roots[chosen]
        momentum, there = rng.standard_normal(len(z)), z
        value, slope = objective.with_gradient(z[None])
        energy = momentum @ momentum / 2 - value[0]
        with np.errstate(all="ignore"):
            for _ in range(_LEAPFROGS):
                momentum = momentum + slope[0] @ step / 2
                there = there + step @ momentum
                value, slope = objective.with_gradient(there[None])
                if not np.isfinite(value[0]):
                    return z, weight
                momentum = momentum + slope[0] @ step / 2
            moved = float(value[0] - self.proposal.log_density(there[None])[0])
            loss = momentum @ momentum / 2 - value[0] - energy
            loss += (
                log_shares[chosen] - log_softmax(self.shapes.log_parts(there[None])[:, 0])[chosen]
            )
        accepted = moved > self.sticky and loss < rng.standard_exponential()
        return (there, moved) if accepted else (z, weight)
