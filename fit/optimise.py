"""Newton's method. One batch of gradients gives the value, the slope and the curvature."""

from typing import NamedTuple

import numpy as np

from ..model.symbols import Floats
from .objective import Objective

_DIFFERENCE = 1e-4
_LONGEST_STEP = 2.0


class Peak(NamedTuple):
    z: Floats
    value: float
    gradient: Floats
    curvature: Floats
    """Minus the Hessian."""

    @property
    def covariance(self) -> Floats:
        """The inverse curvature, made positive definite where it is not."""
        sizes, directions = np.linalg.eigh(self.curvature)
        return directions / np.maximum(np.abs(sizes), 1e-8) @ directions.T

    @property
    def gap(self) -> float:
        """How far the value is below the top of the local quadratic."""
        return float(self.gradient @ self.covariance @ self.gradient / 2)


def survey(objective: Objective, z: Floats) -> Peak | None:
    """The objective about z, or None if it is not finite there."""
    values, slopes = objective.with_gradient(np.vstack([z, z + _DIFFERENCE * np.eye(len(z))]))
    if not (np.isfinite(values).all() and np.isfinite(slopes).all()):
        return None
    curvature = (slopes[0] - slopes[1:]) / _DIFFERENCE
    return Peak(z, float(values[0]), slopes[0], (curvature + curvature.T) / 2)


def climb(objective: Objective, start: Floats, tolerance: float, steps: int = 100) -> Peak | None:
    """The highest point reached, which is a maximum only if its `gap` is under `tolerance`."""
    here = survey(objective, start)
    for _ in range(steps):
        if here is None or here.gap < tolerance:
            break
        # Damping keeps the step short in flat directions without holding back the others.
        sizes, directions = np.linalg.eigh(here.curvature)
        pull = directions.T @ here.gradient
        step = directions @ (pull / np.maximum(np.abs(sizes), np.abs(pull) / _LONGEST_STEP + 1e-12))
        there = survey(objective, here.z + step)
        if there is None or there.value < here.value:
            trials = here.z + 0.4 ** np.arange(1, 13)[:, None] * step
            there = survey(objective, trials[np.argmax(objective(trials))])
            if there is None or there.value <= here.value:
                break
        here = there
    return here
