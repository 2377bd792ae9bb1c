"""One chain of the collapsed sampler: its state and its draws."""

from copy import deepcopy
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from ...model import InputError
from ...model.symbols import Floats
from ..threads import stop_if_abandoned
from . import arrays as a
from .conditional import Conditional
from .law import Law
from .layout import Layout
from .loops.collapsed import sweep
from .loops.steps import impute, settle, sum_risks

_GOOD, _POOR = 0.45, 0.25
"""Effective shares of an importance sample from the law."""
_UPDATES_PER_CALL = 1_000_000
"""Of subjects. A compiled call hears no Ctrl-C, and this many take a fraction of a second."""


class Draws(NamedTuple):
    """A row for each draw. Increments are at the covariates' centres, and frailties by unit."""

    theta: Floats
    log_frailties: Floats
    log_events: Floats
    log_death: Floats

    @classmethod
    def empty(cls, layout: Layout, draws: int) -> Self:
        widths = [layout.state.subjects, *(o.cells.shape[1] - 1 for o in layout.outcomes)]
        wide = (np.empty((draws, width), np.float32) for width in widths)
        return cls(np.empty((draws, len(layout.state.theta))), *wide)

    def rows(self, at: slice) -> Self:
        return self._make(x[at] for x in self)


class Chain:
    """Until it is warmed up, its ellipses lie about a standard normal law."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.priors = layout, layout.parameters.priors
        self.state, self.outcomes = deepcopy((layout.state, layout.outcomes))
        self.free = layout.parameters.free
        self.sweeps = 4 if layout.is_cost else 1
        """For each draw. Where frailties hold alpha and the variance back, one moves little."""
        self.slices = 1.0 if self.state.subjects > 100 else 2.0
        """A small sample's posterior is far from normal, and its slices are cheap."""
        self.law = Law(self.state.theta[self.free], sum(o.cells.shape[1] for o in self.outcomes))
        self.state.theta[:] = self._crude()
        self._settle()

    @property
    def conditional(self) -> Conditional:
        return Conditional(self.state, self.outcomes, self.priors, self.free)

    def _crude(self) -> Floats:
        """Theta from the crude rates. The steps are set to match."""
        theta, table = self.state.theta, self.priors.table
        for o in self.outcomes:
            if o.first in self.free and not table[o.first, a.IS_OWN]:
                theta[o.first] = np.log((o.totals[a.LEVEL] or 0.5) / self.state.subjects)
            if o.precision:
                ends = np.ceil(o.intervals[a.STOP]).astype(np.int64) - 1
                seen = o.cells[a.COUNT] + np.bincount(ends, o.intervals[a.AMOUNT], o.cells.shape[1])
                shares = (seen[:-1] / (seen.sum() or 1) + 0.01 / len(seen)) / o.cells[a.WEIGHT, :-1]
                o.cells[a.LOG_STEP, :-1] = np.log(shares / (shares @ o.cells[a.WEIGHT, :-1]))
        if a.LOG_PRECISION in self.free and not table[a.LOG_PRECISION, a.IS_OWN]:
            theta[a.LOG_PRECISION] = -theta[self.outcomes[0].first]
        return theta

    def _settle(self) -> None:
        for number, o in enumerate(self.outcomes):
            if o.precision:
                settle(o, self.state.theta, self.state.is_cost and not number)

    def move_to(self, draw: Draws, rng: np.random.Generator) -> None:
        """Take the state of the first row, and draw what lies within intervals to suit it."""
        state = self.state
        state.theta[:], state.units[a.U, : state.subjects] = draw.theta[0], draw.log_frailties[0]
        for o, log_steps in zip(self.outcomes, draw[2:], strict=True):
            if o.precision:
                state.theta[o.first], o.cells[a.LOG_STEP, :-1] = 0, log_steps[0]
        self._settle()
        self._impute(rng)

    def _impute(self, rng: np.random.Generator) -> None:
        state = self.state
        for number, o in list(enumerate(self.outcomes))[state.is_cost :]:
            effects = state.theta[o.first + a.EFFECTS :][: len(o.x)]
            o.moments[a.SCORE] = state.theta[o.first] + effects @ o.x
            impute(state, o, power := state.theta[a.ALPHA] if number else 1.0, rng)
            if o.precision:
                sum_risks(o, state.units[a.U, : state.subjects], power)
        self._settle()

    def run(self, into: Draws, rng: np.random.Generator, thinning: int = 1) -> Draws:
        sweeps = self.sweeps * thinning
        rows = max(1, _UPDATES_PER_CALL // (sweeps * self.state.subjects))
        for first in range(0, len(into.theta), rows):
            stop_if_abandoned()
            self._fill(into.rows(slice(first, first + rows)), rng, sweeps)
        return into

    def _fill(self, into: Draws, rng: np.random.Generator, sweeps: int) -> None:
        freedom, (events, death) = min(max(self.state.subjects / 8, 5.0), 200.0), self.outcomes
        ellipses = self.law.ellipses(self.free, freedom, self.slices)
        if not sweep(self.state, events, death, self.priors, ellipses, sweeps, rng, *into):
            raise InputError(
                "the posterior is zero, or beyond the range of numbers, where the chain stands: "
                "check the fixed values and the priors"
            )

    def pilot(self, length: int, rng: np.random.Generator) -> Floats:
        """The next draws of theta alone."""
        nothing = [np.empty((length, 0), np.float32)] * 3
        return self.run(Draws(np.empty((length, len(self.state.theta))), *nothing), rng).theta

    def warm_up(self, rng: np.random.Generator) -> None:
        """Fit the law at the mode, then at the average baselines, then perhaps to a pilot run."""
        law, conditional, share = self.law, self.conditional, 0.0
        self.state.units[a.RESIDUAL] = rng.standard_normal(self.state.units.shape[1])
        law.fit_at_mode(conditional)
        early = self.run(Draws.empty(self.layout, 30), rng).rows(slice(6, None))
        if not self.state.is_cost:  # there the frailties go with the baseline
            steps = [np.asarray(special.logsumexp(x, 0, 1 / len(x), True)) for x in early[2:]]
            theta = early.theta.mean(axis=0, keepdims=True)
            self.move_to(Draws(theta, early.log_frailties[-1:], *steps), rng)
            law.fit_at_mode(conditional)
            if (share := law.reweigh(conditional, 400, rng)) < _GOOD:
                share = min(share, law.reweigh(conditional, 800, rng))
            law.follow_baselines(conditional)
        if share < _POOR or len(self.outcomes[1].owners[0]):
            self.tune(self.pilot(160 // self.sweeps + 20, rng)[20:], 0.3)
        if share > _GOOD and self.state.subjects > 100:
            self.slices = 0.1
        # A chain sticks where the law is too narrow. With costs, the mode's held the frailties.
        law.covariance *= 1.5 if self.state.is_cost else 1.1

    def tune(self, theta: Floats, worth: float) -> None:
        """Move the law towards these draws, each `worth` that share of a fresh one."""
        z = theta[:, self.free]
        self.law.blend(z.mean(axis=0), np.cov(z.T), worth * len(z))

    def disperse(self, rng: np.random.Generator) -> None:
        """Step away from the other chains, so that R-hat can tell whether they meet again."""
        here = self.state.theta[self.free]
        there = here + np.linalg.cholesky(self.law.covariance) @ rng.standard_normal(len(here))
        heights = self.conditional(np.array([here, there]))
        if heights[1] > heights[0] - 5 * len(here):
            self.conditional.move_to(there)
