"""The law about which theta moves, and the ways to fit it. It affects only efficiency."""

import numpy as np

from ...model.symbols import Floats
from ..optimise import climb
from . import arrays as a
from .conditional import Conditional


class Law:
    """The mean holds where the baselines have these `steps`, and shifts by `slopes` from there."""

    def __init__(self, mean: Floats, steps: int) -> None:
        self.mean, self.covariance = mean, np.eye(len(mean))
        self.steps, self.slopes = np.zeros(steps), np.zeros((steps, len(mean)))

    def ellipses(self, free: a.Ints, freedom: float, slices: float) -> a.Ellipses:
        mean, root = self.mean - self.steps @ self.slopes, np.linalg.cholesky(self.covariance)
        return a.Ellipses(free, mean, self.slopes, root, freedom, slices, np.empty((4, len(free))))

    def fit_at_mode(self, conditional: Conditional) -> None:
        """Laplace's approximation. The chain moves to the mode."""
        self.mean = conditional.here
        if peak := climb(conditional, self.mean, tolerance=2, steps=25):
            sizes, directions = np.linalg.eigh(peak.covariance)
            self.mean = peak.z + np.clip(peak.covariance @ peak.gradient, -1, 1) * (peak.gap < 2)
            self.covariance = directions * np.minimum(sizes, 4) @ directions.T
            conditional.move_to(peak.z)

    def reweigh(self, conditional: Conditional, size: int, rng: np.random.Generator) -> float:
        """Correct the law by importance sampling, and return the effective share of the sample."""
        white = rng.standard_normal((size // 2, len(self.mean)))
        white = np.vstack([white, -white])
        z = self.mean + 1.15 * white @ np.linalg.cholesky(self.covariance).T
        logs = conditional(z, 10.0) + (white**2).sum(axis=1) / 2
        if not np.isfinite(top := logs.max()):
            return 0.0
        weights = np.exp(logs - top)
        weights = np.minimum(weights, np.sort(weights)[-3] + 1e-300)
        weights /= weights.sum()
        apart, effective = z - (mean := weights @ z), 1 / (weights @ weights)
        self.blend(mean, (apart.T * weights) @ apart, effective, trust=4)
        return float(effective / size)

    def follow_baselines(self, conditional: Conditional) -> None:
        """Let the mean shift with the steps, by the Newton step that a change in each calls for."""
        slopes = conditional.by_steps(self.mean) @ self.covariance
        if np.isfinite(slopes).all():
            self.steps = np.concatenate([o.cells[a.STEP] for o in conditional.outcomes])
            self.slopes = np.ascontiguousarray(slopes)

    def blend(self, mean: Floats, covariance: Floats, size: float, trust: float = 1) -> None:
        """Move towards the moments of a sample of this effective size.

        `trust` multiplies the weight that the present covariance keeps.
        """
        count = len(mean)
        self.mean = self.mean + size / (size + 2 * count) * (mean - self.mean)
        share = size / (size + trust * count**2 + 10)
        self.covariance = self.covariance + share * (covariance - self.covariance)
