"""The law of theta given the rest of a chain's state, as warm-up explores it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...model.symbols import Floats
from ...theory.kernel_loops import BY_LOG_H, BY_LOG_MU
from . import arrays as a
from .loops.density import density
from .loops.priors import prior_rate
from .loops.steps import sum_risks

_DIFFERENCE = 1e-4
"""That of `climb` too, so that the points for its Hessian come in equal pairs."""
_DEPTH = 24.0


def _about(z: Floats) -> Floats:
    """Each point, and then a small step from it along each axis."""
    return z[..., None, :] + _DIFFERENCE * np.eye(z.shape[-1] + 1, z.shape[-1], -1)


class Conditional(NamedTuple):
    """An objective for `climb`. Only `move_to` leaves the chain in a new place."""

    state: a.State
    outcomes: list[a.Outcome]
    priors: a.Priors
    free: a.Ints

    @property
    def here(self) -> Floats:
        return self.state.theta[self.free]

    def move_to(self, z: Floats, depth: float = _DEPTH, moments: bool = False) -> float:
        """Move theta, with any frailties that it carries, and give the log density there."""
        self.state.theta[self.free], (events, death) = z, self.outcomes
        return density(self.state, events, death, self.priors, depth, moments)

    def _visit(self, z: Floats, depth: float, moments: bool = False) -> Iterator[float]:
        here = self.here
        yield from (self.move_to(point, depth, moments) for point in z)
        self.move_to(here)

    def __call__(self, z: Floats, depth: float = _DEPTH) -> Floats:
        return np.array(list(self._visit(z, depth)))

    def with_gradient(self, z: Floats) -> tuple[Floats, Floats]:
        points = np.concatenate(_about(z))
        keys = points.view(f"V{points[0].nbytes}")[:, 0]  # far quicker than unique by rows
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        heights = self(points[firsts])[which].reshape(len(z), -1)
        with np.errstate(invalid="ignore"):
            return heights[:, 0], (heights[:, 1:] - heights[:, :1]) / _DIFFERENCE

    @np.errstate(all="ignore")
    def by_steps(self, z: Floats) -> Floats:
        """The derivative of the gradient at z by each step of each baseline, as (step, slot).

        Of the slope in a step, all that depends on theta is minus the step's expected risk.
        """
        risks = np.array([self._risks() for _ in self._visit(_about(z), _DEPTH, moments=True)])
        return (risks[0] - risks[1:]).T / _DIFFERENCE

    def _risks(self) -> Floats:
        state, found = self.state, []
        for o, by, logs in zip(self.outcomes, (BY_LOG_MU, BY_LOG_H), state.logs[1:], strict=True):
            if o.precision:
                log_means = np.nan_to_num(np.log(-state.out[by, 0]) - logs[0])
                sum_risks(o, log_means[: state.subjects], 1.0)
            found.append(o.cells[a.RISK] + prior_rate(self.priors, state.theta, o))
        return np.concatenate(found)
