"""Newton's method. One batch of gradients gives the value, the slope and the curvature."""

from collections.abc import Callable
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


def survey(objective: Objective, z: Floats, central: bool = False) -> Peak | None:
    """The objective about z, or None if it is not finite there. `central` doubles the digits."""
    steps = _DIFFERENCE * np.eye(len(z))
    values, slopes = objective.with_gradient(np.vstack([z, z + steps, *[z - steps] * central]))
    if not (np.isfinite(values).all() and np.isfinite(slopes).all()):
        return None
    below = slopes[len(z) + 1 :] if central else slopes[0]
    curvature = (below - slopes[1 : len(z) + 1]) / (_DIFFERENCE * (1 + central))
    return Peak(z, float(values[0]), slopes[0], (curvature + curvature.T) / 2)


def climb(
    objective: Objective,
    start: Floats,
    tolerance: float,
    steps: int = 100,
    given_up: Callable[[Floats], bool] = lambda z: False,
    central: bool = False,
) -> Peak | None:
    """The highest point reached, which is a maximum only if its `gap` is under `tolerance`."""
    here = survey(objective, start, central)
    for _ in range(steps):
        if here is None or (gap := here.gap) < tolerance or given_up(here.z):
            break
        # Damping keeps the step short in flat directions without holding back the others.
        sizes, directions = np.linalg.eigh(here.curvature)
        pull = directions.T @ here.gradient
        step = directions @ (pull / np.maximum(np.abs(sizes), np.abs(pull) / _LONGEST_STEP + 1e-8))
        there = survey(objective, here.z + step, central)
        # Close to the top, rounding hides the gain in value but not the fall in slope.
        level = there is not None and abs(there.value - here.value) < 1e-12 * abs(here.value)
        if there is None or (there.value < here.value and not (level and there.gap < gap)):
            trials = here.z + 0.4 ** np.arange(1, 13)[:, None] * step
            there = survey(objective, trials[np.argmax(objective(trials))], central)
            if there is None or there.value <= here.value:
                break
        here = there
    return here
