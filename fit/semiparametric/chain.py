"""One chain of the collapsed sampler: its start, its warm-up and its draws."""

from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from ...model import InputError
from ...model.symbols import Floats
from ..optimise import climb
from . import arrays as a
from . import loops
from .layout import Layout

_DIFFERENCE = 1e-4
"""That of `climb` too, so that the points for its Hessian come in equal pairs."""
_DEPTH = 28.0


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
    """Until it is tuned, its slices are taken about a standard normal law."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.priors = layout, layout.parameters.priors
        self.state, self.outcomes = deepcopy((layout.state, layout.outcomes))
        self.free = layout.parameters.free
        self.sweeps = 4 if layout.is_cost else 1
        """For each draw. Where frailties hold alpha and the variance back, one moves little."""
        self.mean, self.covariance = self.state.theta[self.free], np.eye(len(self.free))
        self.state.theta[:] = self._crude()
        self._settle()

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
            loops.settle(self.state, o, self.state.is_cost and not number)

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
            effects = state.theta[o.first + a.EFFECTS :][: o.x.shape[1]]
            o.moments[a.SCORE] = state.theta[o.first] + o.x @ effects
            loops.impute(state, o, state.theta[a.ALPHA] if number else 1.0, rng)
        self._settle()

    def __call__(self, z: Floats, depth: float = _DEPTH) -> Floats:
        """The log density of theta given the rest of the state, which `climb` needs."""
        heights, (events, death) = np.empty(len(z)), self.outcomes
        for row, point in enumerate(z):
            self.state.theta[self.free] = point
            heights[row] = loops.density(self.state, events, death, self.priors, depth, False)
        return heights

    def with_gradient(self, z: Floats) -> tuple[Floats, Floats]:
        steps = _DIFFERENCE * np.eye(z.shape[1] + 1, z.shape[1], -1)
        points, which = np.unique(np.concatenate(z[:, None] + steps), axis=0, return_inverse=True)
        heights = self(points)[which].reshape(len(z), -1)
        with np.errstate(invalid="ignore"):
            return heights[:, 0], (heights[:, 1:] - heights[:, :1]) / _DIFFERENCE

    def run(self, into: Draws, rng: np.random.Generator, thinning: int = 1) -> Draws:
        subjects, root = self.state.subjects, np.linalg.cholesky(self.covariance)
        # A small sample's posterior is far from normal, and its slices are cheap.
        freedom, slices = min(max(subjects / 8, 5.0), 200.0), 1 if subjects > 150 else 2
        events, death = self.outcomes
        if not loops.sweep(
            self.state, events, death, self.priors, self.free, self.mean, root, freedom, 1,
            slices, self.sweeps * thinning, np.empty((3, len(root))), rng, *into,
        ):  # fmt: skip
            raise InputError(
                "the posterior is zero, or beyond the range of numbers, where the chain stands: "
                "check the fixed values and the priors"
            )
        return into

    def warm_up(self, rng: np.random.Generator) -> None:
        """Fit the ellipses' law at the mode, then at the average baselines, then to a pilot run."""
        self.state.units[a.RESIDUAL] = rng.standard_normal(self.state.units.shape[1])
        self._climb()
        early, share = self.run(Draws.empty(self.layout, 30), rng).rows(slice(6, None)), 0.0
        if not self.state.is_cost:  # there the frailties go with the baseline
            steps: list[Any] = [special.logsumexp(x, 0, keepdims=True) for x in early[2:]]
            steps = [x - np.log(len(early.theta)) for x in steps]
            theta = early.theta.mean(axis=0, keepdims=True)
            self.move_to(Draws(theta, early.log_frailties[-1:], *steps), rng)
            self._climb()
            share = min(self._reweigh(size, rng) for size in (400, 800))
        if share < 0.25 or len(self.outcomes[1].owners[0]):
            self.tune(self.pilot(160 // self.sweeps + 20, rng)[20:], 0.3)
        if self.state.is_cost:  # the mode's law held the frailties, and so is too narrow
            self.covariance *= 1.5

    def _climb(self) -> None:
        self.mean = self.state.theta[self.free]
        if peak := climb(self, self.mean, tolerance=2, steps=25):
            sizes, directions = np.linalg.eigh(peak.covariance)
            self.mean = peak.z + np.clip(peak.covariance @ peak.gradient, -1, 1) * (peak.gap < 2)
            self.covariance = directions * np.minimum(sizes, 4) @ directions.T
        self((peak.z if peak else self.mean)[None])

    def _reweigh(self, size: int, rng: np.random.Generator) -> float:
        """Correct the law by importance sampling, and return the effective share of the sample."""
        here, white = self.state.theta[self.free], rng.standard_normal((size // 2, len(self.free)))
        white = np.vstack([white, -white])
        z = self.mean + 1.15 * white @ np.linalg.cholesky(self.covariance).T
        logs = self(np.vstack([z, here]), 12.0)[:-1]
        if not np.isfinite(top := (logs := logs + (white**2).sum(axis=1) / 2).max()):
            return 0.0
        weights = np.exp(logs - top)
        weights = np.minimum(weights, np.sort(weights)[-3] + 1e-300)
        weights /= weights.sum()
        # The baselines' own uncertainty widens the posterior a little.
        apart, effective = z - (mean := weights @ z), 1 / (weights @ weights)
        self._blend(mean, 1.1 * (apart.T * weights) @ apart, effective)
        return float(effective / size)

    def pilot(self, length: int, rng: np.random.Generator) -> Floats:
        """The next draws of theta alone."""
        nothing = [np.empty((length, 0), np.float32)] * 3
        return self.run(Draws(np.empty((length, len(self.state.theta))), *nothing), rng).theta

    def tune(self, theta: Floats, worth: float) -> None:
        """Move the ellipses' law towards these draws, each `worth` that share of a fresh one."""
        z = theta[:, self.free]
        self._blend(z.mean(axis=0), np.cov(z.T), worth * len(z))

    def _blend(self, mean: Floats, covariance: Floats, size: float) -> None:
        count = len(self.free)
        self.mean = self.mean + size / (size + 4 * count) * (mean - self.mean)
        self.covariance = self.covariance + size / (size + count**2 + 10) * (
            covariance - self.covariance
        )

    def disperse(self, rng: np.random.Generator) -> None:
        """Step away from the other chains, so that R-hat can tell whether they meet again."""
        here = self.state.theta[self.free]
        there = here + np.linalg.cholesky(self.covariance) @ rng.standard_normal(len(here))
        heights = self(np.array([here, there]))
        if not heights[1] > heights[0] - 5 * len(here):
            self(here[None])
