"""Newton's method. One batch of gradients gives the value, the slope and the curvature."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..model.symbols import Floats
from .objective import Objective
from .threads import one_blas_thread

_DIFFERENCE = 1e-4
_LONGEST_STEP = 2.0
_SHORTER = 0.4 ** np.arange(1, 14)[:, None]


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
        return _newton(self)[0]


def _newton(here: Peak) -> tuple[float, Floats]:
    """The gap, and a step that is short in flat directions without holding back the others."""
    sizes, directions = np.linalg.eigh(here.curvature)
    sizes, pull = np.abs(sizes), here.gradient @ directions
    with np.errstate(over="ignore"):
        gap = float(pull @ (pull / np.maximum(sizes, 1e-8)) / 2)
    return gap, directions @ (pull / np.maximum(sizes, np.abs(pull) / _LONGEST_STEP + 1e-8))


def surveys(objective: Objective, z: Floats, central: bool = False) -> list[Peak | None]:
    """The objective about each row, or None if not finite there. `central` doubles the digits."""
    count, size = z.shape
    steps = _DIFFERENCE * np.eye(size)
    points = z[:, None] + np.vstack([np.zeros(size), steps, *[-steps] * central])
    values, slopes = objective.with_gradient(points.reshape(-1, size))
    values, slopes = values.reshape(count, -1), slopes.reshape(points.shape)
    below = slopes[:, size + 1 :] if central else slopes[:, :1]
    with np.errstate(all="ignore"):
        curvatures = (below - slopes[:, 1 : size + 1]) / (_DIFFERENCE * (1 + central))
        curvatures = (curvatures + curvatures.mT) / 2
        usable = np.isfinite(values.sum(axis=1) + slopes[:, 0].sum(1) + curvatures.sum(axis=(1, 2)))
    return [
        Peak(z[k], float(values[k, 0]), slopes[k, 0], curvatures[k]) if usable[k] else None
        for k in range(count)
    ]


@one_blas_thread()
def climbs(
    objective: Objective,
    starts: Sequence[Floats],
    is_done: Callable[[Peak, float], bool],
    steps: int,
    central: bool = False,
) -> list[Peak | None]:
    """The highest point reached from each start, before `is_done` with a point and its gap.

    The climbs go in step, since one batch costs much less than its rows apart.
    """
    reached = surveys(objective, np.array(starts), central)
    going = {k: here for k, here in enumerate(reached) if here}
    for _ in range(steps):
        plans = {k: _newton(here) for k, here in going.items()}
        plans = {k: plan for k, plan in plans.items() if not is_done(going[k], plan[0])}
        if not plans:
            break
        targets = np.array([going[k].z + step for k, (_, step) in plans.items()])
        tried = dict(zip(plans, surveys(objective, targets, central), strict=True))
        moved = {k: there for k, there in tried.items() if there and _is_better(there, going[k])}
        if overshot := [k for k in plans if k not in moved]:
            trials = np.array([_retreats(going[k], plans[k][1], tried[k]) for k in overshot])
            heights = objective(np.vstack([*trials])).reshape(len(overshot), -1)
            targets = trials[np.arange(len(overshot)), heights.argmax(axis=1)]
            again = zip(overshot, surveys(objective, targets, central), strict=True)
            moved |= {k: there for k, there in again if there and there.value > going[k].value}
        going = moved
        reached = [moved.get(k, here) for k, here in enumerate(reached)]
    return reached


def _retreats(here: Peak, step: Floats, there: Peak | None) -> Floats:
    """After a step that lost height: shorter ones, and the way back up if it left a bent ridge."""
    shorter = here.z + _SHORTER * step
    if there is not None:
        across = np.eye(len(step)) - np.outer(step, step) / (step @ step)
        flank = Peak(
            there.z, there.value, across @ there.gradient, across @ there.curvature @ across
        )
        shorter[-1] = there.z + across @ _newton(flank)[1]
    return shorter


def _is_better(there: Peak, here: Peak) -> bool:
    # Close to the top, rounding hides the gain in value but not the fall in slope.
    level = here.value - there.value < 1e-12 * abs(here.value)
    return there.value >= here.value or (level and there.gap < here.gap)


def climb(
    objective: Objective,
    start: Floats,
    tolerance: float,
    steps: int = 100,
    given_up: Callable[[Floats], bool] = lambda z: False,
    central: bool = False,
) -> Peak | None:
    """The highest point reached, which is a maximum only if its `gap` is under `tolerance`."""

    def is_done(here: Peak, gap: float) -> bool:
        return gap < tolerance or given_up(here.z)

    return climbs(objective, [start], is_done, steps, central)[0]
